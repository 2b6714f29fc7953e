package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// connection is one session with a server. mcp-go's client makes the handshake. After that we
// go straight to its transport, because the client rewrites schemas, rounds large integers, fails a
// whole reply for one odd part, and repeats calls.
type connection struct {
	kind      Transport
	dialer    *dialer
	transport transport.Interface
	// release frees what the transport does not own. It may know better why the connection ended.
	release func(reason error) error
	// close ends a lost connection and says why it was lost.
	close func() error
	// unclosed ends when close begins.
	unclosed context.Context

	// alive ends, with the reason as its cause, when the connection should take no more calls.
	alive context.Context
	lose  context.CancelCauseFunc
	// stale asks for the tools to be listed again.
	stale signal
	// calls is held for reading by each call under way.
	calls  sync.RWMutex
	lastID atomic.Int64
	roster roster
	// questions counts those that wait for a person.
	questions atomic.Int32

	// The handshake sets the rest.
	version                          string
	modern, hasResources, hasPrompts bool
	// changes are those that the server announces.
	changes mcp.SubscriptionFilter
	// meta goes with every request to a modern server.
	meta json.RawMessage
}

// quiet is mcp-go's logger. Its lines quote URLs, and what matters in them reaches us as errors.
var quiet = slog.New(slog.DiscardHandler)

func newConnection(ctx context.Context, kind Transport, d *dialer) *connection {
	const handshakeIDs = 100 // the client numbers its own few requests from 1
	c := &connection{kind: kind, dialer: d, stale: newSignal()}
	c.alive, c.lose = context.WithCancelCause(ctx)
	c.lastID.Store(handshakeIDs)
	var markClosed context.CancelFunc
	c.unclosed, markClosed = context.WithCancel(context.WithoutCancel(ctx))
	c.close = sync.OnceValue(func() error {
		markClosed()
		_ = c.transport.Close() // nothing more can be done about a connection that will not close
		return c.release(context.Cause(c.alive))
	})
	return c
}

func (c *connection) handshake(legacyOnly bool) error {
	capabilities := mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapability{Form: &struct{}{}, URL: &struct{}{}}}
	options := []client.ClientOption{client.WithClientCapabilities(capabilities)}
	if legacyOnly {
		options = append(options, client.WithProtocolVersion(mcp.ProtocolVersion20251125))
	}
	session := client.NewClient(c.transport, options...)
	session.OnNotification(c.onNotification)
	if err := session.Start(c.alive); err != nil {
		return err
	}
	if both, ok := c.transport.(transport.BidirectionalInterface); ok {
		both.SetRequestHandler(c.onRequest)
	}
	self := mcp.Implementation{Name: "countersign", Version: "(devel)"}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		self.Version = build.Main.Version
	}
	server, err := session.Initialize(c.alive, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: self}})
	if err != nil {
		return err
	}
	c.version, c.modern = server.ProtocolVersion, mcp.IsModernProtocol(server.ProtocolVersion)
	offered := server.Capabilities
	c.hasResources, c.hasPrompts = offered.Resources != nil, offered.Prompts != nil
	c.changes.ToolsListChanged = offered.Tools != nil && offered.Tools.ListChanged
	c.changes.PromptsListChanged = c.hasPrompts && offered.Prompts.ListChanged
	if c.modern {
		c.meta, err = json.Marshal(map[string]any{
			mcp.MetaKeyProtocolVersion:    c.version,
			mcp.MetaKeyClientCapabilities: capabilities,
			mcp.MetaKeyClientInfo:         self,
		})
	}
	return err
}

func (c *connection) onNotification(notification mcp.JSONRPCNotification) {
	switch notification.Method {
	// A change made just before a subscription begins is never announced.
	case mcp.MethodNotificationToolsListChanged, mcp.MethodNotificationPromptsListChanged, mcp.MethodNotificationSubscriptionsAcknowledged:
		c.stale.raise()
	case string(mcp.MethodNotificationProgress):
		c.onProgress(notification.Params.AdditionalFields)
	}
}

// params has the members of every request that we make.
type params struct {
	Name           string                  `json:"name,omitempty"`
	Arguments      json.RawMessage         `json:"arguments,omitempty"`
	URI            string                  `json:"uri,omitempty"`
	InputResponses map[string]reply        `json:"inputResponses,omitempty"`
	RequestState   json.RawMessage         `json:"requestState,omitempty"`
	Cursor         string                  `json:"cursor,omitempty"`
	Notifications  *mcp.SubscriptionFilter `json:"notifications,omitempty"`
	Meta           json.RawMessage         `json:"_meta,omitempty"`
}

// rpcError is an error that the server answered with.
type rpcError struct {
	code    int
	message string
	// links are pages that the person has to visit before the call can work.
	links []elicitation
}

func (e rpcError) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.message, e.code) }

// usesHeaders reports whether requests repeat their method and name in HTTP headers.
func (c *connection) usesHeaders() bool { return c.modern && c.kind != TransportStdio }

// request sends one request, once. If ctx ends first, the server is told to stop.
func (c *connection) request(ctx context.Context, method mcp.MCPMethod, p params, header http.Header) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, unsentError{context.Cause(ctx)}
	}
	if c.usesHeaders() && header == nil {
		header = methodHeader(method, cmp.Or(p.Name, p.URI))
	}
	if p.Meta == nil {
		p.Meta = c.meta
	}
	id := mcp.NewRequestId(c.lastID.Add(1))
	response, err := c.transport.SendRequest(ctx, transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: id, Method: string(method), Params: &p, Header: header,
	})
	switch {
	case err != nil && ctx.Err() != nil:
		if isUnsent(err) {
			return nil, unsentError{context.Cause(ctx)}
		}
		// Modern Streamable HTTP cancels by closing the request, which has just happened.
		if !c.modern || c.kind != TransportHTTP {
			go c.cancel(context.WithoutCancel(ctx), id)
		}
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case response.Error != nil:
		return nil, rpcError{response.Error.Code, response.Error.Message, requiredLinks(response.Error)}
	}
	return response.Result, nil
}

func methodHeader(method mcp.MCPMethod, name string) http.Header {
	header := http.Header{}
	header.Set(mcp.HeaderMethod, string(method))
	if name != "" {
		encoded, _ := mcp.EncodeHeaderValue(name) // a string always encodes
		header.Set(mcp.HeaderName, encoded)
	}
	return header
}

func (c *connection) cancel(ctx context.Context, id mcp.RequestId) {
	ctx, stop := context.WithTimeout(ctx, 10*time.Second)
	defer stop()
	notification := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION}
	notification.Method = string(mcp.MethodNotificationCancelled)
	notification.Params.AdditionalFields = map[string]any{"requestId": id}
	_ = c.transport.SendNotification(ctx, notification) // the outcome is reported as unknown either way
}

// subscribe returns when the subscription ends. The listing that follows finds out if that matters.
func (c *connection) subscribe() {
	_, _ = c.request(c.alive, mcp.MethodSubscriptionsListen, params{Notifications: &c.changes}, nil)
}

// closeWhenIdle closes a lost connection once its calls have ended, or at once when ctx ends.
func (c *connection) closeWhenIdle(ctx context.Context) {
	stop := context.AfterFunc(ctx, func() { _ = c.close() })
	defer stop()
	c.calls.Lock() // for good: no call may start after this
	_ = c.close()
}

// loseWhenIdle lets the calls under way finish first, unless the connection is lost meanwhile.
func (c *connection) loseWhenIdle(reason error) {
	stop := context.AfterFunc(c.alive, func() { _ = c.close() })
	defer stop()
	c.calls.Lock() // for good: no call may start after this
	c.lose(reason)
}

// unsentError is a failure from before any byte of the request could leave this process.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

func isUnsent(err error) bool {
	_, unsent := errors.AsType[unsentError](err)
	return unsent
}
