package wire

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// Doer is the HTTP client of the providers' libraries, and makes up for what they cannot do: it sends
// a body with fields that they lack or drop, keeps the headers of a failure, and ends silent streams.
type Doer struct {
	client *http.Client
	// query is the base URL's, which the library would put in the middle of the path.
	query       string
	idleTimeout time.Duration
}

func newDoer(query string, idleTimeout time.Duration) *Doer {
	const idleConnections = 1024
	return &Doer{query: query, idleTimeout: idleTimeout, client: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, every retry would go down the same dead connection.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
			// A decompressor costs each open stream about 40 kB.
			DisableCompression: true,
			// Each open stream has a pair of these, and a chunk is a few hundred bytes.
			ReadBufferSize: 2 << 10, WriteBufferSize: 1 << 10,
		},
		// A redirect would send the conversation to an address that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type bodyKey struct{}

// WithBody makes the Doer send what encode returns in place of the library's body.
func WithBody(ctx context.Context, encode func() []byte) context.Context {
	return context.WithValue(ctx, bodyKey{}, encode)
}

// Do returns a response with a *Body or an error, never a failed response.
func (d *Doer) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	request = request.WithContext(ctx)
	request.URL.RawQuery = d.query
	encode := ctx.Value(bodyKey{}).(func() []byte)
	body := encode()
	request.Body, request.ContentLength = bodyReader(body), int64(len(body))
	request.GetBody = func() (io.ReadCloser, error) { return bodyReader(encode()), nil }

	watched := &Body{ctx: ctx, cancel: cancel, patience: d.idleTimeout}
	watched.timer = time.AfterFunc(d.idleTimeout, func() {
		cancel(&Failure{Kind: Stalled, Detail: "the endpoint sent nothing for " + d.idleTimeout.String()})
	})
	response, err := d.client.Do(request) //nolint:gosec // the operator chose the address
	if err != nil {
		err = watched.explain(err)
		watched.timer.Stop()
		cancel(nil)
		return nil, err
	}
	watched.body = response.Body

	if response.StatusCode >= http.StatusMultipleChoices {
		defer watched.Close()
		const maxErrorBytes = 64 << 10
		document, _ := io.ReadAll(io.LimitReader(watched, maxErrorBytes)) // the status says enough
		return nil, ProviderFailure(response.StatusCode, response.Header, string(document))
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		defer watched.Close()
		return nil, &Failure{Kind: WrongURL, Detail: "the endpoint answered with a web page"}
	}
	response.Body = watched
	return response, nil
}

// bodyReader lets go of a large body as it is sent, so that an open stream does not hold a second
// copy of its history. net/http sends a small one in the same write as the headers, but only from
// the reader types it knows.
func bodyReader(body []byte) io.ReadCloser {
	const writeBufferBytes = 4 << 10
	if len(body) <= writeBufferBytes {
		return io.NopCloser(bytes.NewReader(body))
	}
	return io.NopCloser(&net.Buffers{body})
}

// Body fails a read that waits for longer than patience. Time between reads does not count.
type Body struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

func (w *Body) Read(p []byte) (int, error) {
	w.timer.Reset(w.patience)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader returns EOF bare
		err = w.explain(err)
	}
	return n, err
}

func (w *Body) explain(err error) error {
	if cause := context.Cause(w.ctx); cause != nil {
		return cause
	}
	return err
}

// Drain waits briefly for the end of the response, without which the connection is not reused.
func (w *Body) Drain() {
	const grace, maxBytes = 250 * time.Millisecond, 4 << 10
	w.timer.Reset(grace)
	_, _ = io.CopyN(io.Discard, w.body, maxBytes)
}

// Close ends the request.
func (w *Body) Close() error {
	w.timer.Stop()
	defer w.cancel(nil)
	return w.body.Close()
}
