package mcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// attachRemote gives the connection a Streamable HTTP or SSE transport.
func (d *dialer) attachRemote(c *connection) error {
	pool := newPool()
	trips := &roundTripper{pool: pool, headers: d.config.Headers}
	closeBearer := func() {}
	if d.account != nil {
		bearer := d.account.Bearer(pool)
		trips.pool, closeBearer = bearer, bearer.Close
	}
	c.release = func(reason error) error {
		pool.CloseIdleConnections()
		time.AfterFunc(d.timing.exit, closeBearer) // its last results have yet to be scrubbed
		return reason
	}
	if c.kind == TransportSSE {
		return c.attachSSE(trips)
	}

	// While the event stream was closed, the server may have changed its tools or restarted.
	trips.afterGet = c.stale.raise
	//nolint:staticcheck // continuous listening is deprecated, yet the only way to hear a legacy server
	streamable, err := transport.NewStreamableHTTP(d.config.URL, transport.WithHTTPBasicClient(&http.Client{Transport: trips}),
		transport.WithHTTPLogger(quiet), transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(4*d.timing.firstDelay, d.timing.poll))
	c.transport = &streamableTransport{StreamableHTTP: streamable}
	return err
}

type streamableTransport struct {
	*transport.StreamableHTTP
	// unauthorized is set if that is why the modern handshake failed. mcp-go goes on to the older
	// one, and reports only what a modern server thinks of that.
	unauthorized error
}

// RequiresLegacyProtocol overrules mcp-go, which will not try the modern protocol once it is asked
// to listen, though it listens only if the server turns out to be a legacy one.
func (*streamableTransport) RequiresLegacyProtocol() bool { return false }

func (t *streamableTransport) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	response, err := sendTraced(ctx, t.StreamableHTTP, request)
	switch {
	case err == nil:
	case request.Method == string(mcp.MethodServerDiscover) && (isRefused(err) || errors.As(err, new(challengeError))):
		t.unauthorized = err
	case request.Method == string(mcp.MethodInitialize):
		err = cmp.Or(t.unauthorized, err)
	}
	return response, err
}

// sendTraced marks a failure as unsent if the request never had a connection. The error alone
// cannot tell: a failed dial may belong to an attempt to resume the answer.
func sendTraced(ctx context.Context, via transport.Interface, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	response, err := via.SendRequest(ctx, request)
	if errors.Is(err, transport.ErrSessionTerminated) {
		err = errForgotten
	}
	if err != nil && (!connected.Load() || isRefused(err)) {
		err = unsentError{err}
	}
	return response, err
}

var errForgotten = errors.New("it answered 404 Not Found, as it does once it has forgotten our session")
