package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/internal/sendonce"
)

func newPool() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		Protocols:           sendonce.Protocols(),
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     50 * time.Second, // load balancers commonly drop theirs at 60 s
		ReadBufferSize:      2 << 10,
		WriteBufferSize:     2 << 10,
	}
}

// roundTripper stands between mcp-go and the network.
type roundTripper struct {
	pool http.RoundTripper
	// headers are set here because mcp-go leaves them off the request that ends a session.
	headers  map[string]string
	afterGet func()
}

// linger is how long a streamed answer gets to reach its end once mcp-go has lost interest.
const linger = 250 * time.Millisecond

// RoundTrip saves the connections of streamed answers. mcp-go cancels a request as soon as it has
// the result, just before the stream ends, and net/http would close the connection for that.
func (t *roundTripper) RoundTrip(original *http.Request) (*http.Response, error) {
	if isReply(original) {
		late, release := context.WithTimeout(context.WithoutCancel(original.Context()), replyTime)
		time.AfterFunc(replyTime, release)
		original = original.WithContext(late)
	}
	ctx, abort := context.WithCancel(context.WithoutCancel(original.Context()))
	detach := context.AfterFunc(original.Context(), abort)
	request := original.WithContext(ctx)
	if len(t.headers) > 0 {
		request.Header = request.Header.Clone()
		for name, value := range t.headers {
			request.Header.Set(name, value)
		}
	}
	response, err := t.pool.RoundTrip(request)
	if request.Method == http.MethodGet && t.afterGet != nil {
		t.afterGet()
	}
	if err == nil && !meaningful(response.StatusCode) {
		if err = statusError(response.StatusCode); response.StatusCode == http.StatusUnauthorized {
			err = challengeError{err, oauth.ParseChallenge(response.Header)}
		}
		_ = response.Body.Close()
	}
	if err != nil {
		detach()
		abort()
		return nil, err
	}
	if request.Method == http.MethodPost && response.ContentLength < 0 && detach() {
		context.AfterFunc(original.Context(), func() { time.AfterFunc(linger, abort) })
		response.Body = &drainedBody{body: response.Body}
	}
	return response, nil
}

// replyTime is what mcp-go allows for answering a server's request, a person's thinking included.
// It then posts the reply with a context that has ended, and the server waits for ever.
const replyTime = 30 * time.Second

// isReply looks into a request only if it has such a deadline.
func isReply(request *http.Request) bool {
	deadline, limited := request.Context().Deadline()
	if !limited || time.Until(deadline) > replyTime || request.GetBody == nil {
		return false
	}
	var message struct{ Method string }
	body, err := request.GetBody()
	return err == nil && json.NewDecoder(body).Decode(&message) == nil && message.Method == ""
}

// meaningful lists the statuses that mean something in MCP. Any other is an error at once: mcp-go
// would take a 403 for a sign of an SSE server, and net/http would post a call again after a 307.
func meaningful(status int) bool {
	return status/100 == 2 || status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// challengeError is a 401 to a request that had no OAuth token.
type challengeError struct {
	error
	challenge oauth.Challenge
}

func (e challengeError) Unwrap() error { return e.error }

type statusError int

func (e statusError) wantsCredentials() bool {
	return e == http.StatusUnauthorized || e == http.StatusForbidden
}

func (e statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", int(e), http.StatusText(int(e)))
	switch {
	case e.wantsCredentials():
		return text + "; check the credentials in its headers, or its auth setting"
	case e/100 == 3:
		return text + "; redirects are not followed, so configure the final url, which may only differ in a last slash"
	}
	return text
}

// drainedBody reads to the end before it closes. mcp-go closes it while another goroutine reads.
type drainedBody struct {
	mu      sync.Mutex
	body    io.ReadCloser
	closing sync.Once
}

func (b *drainedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.body.Read(p)
}

func (b *drainedBody) Close() error {
	b.closing.Do(func() {
		go func() {
			_, _ = io.Copy(io.Discard, b) // ends after linger at the latest
			_ = b.body.Close()
		}()
	})
	return nil
}
