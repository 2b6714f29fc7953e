package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/mark3labs/mcp-go/client/transport"
)

// sseTransport adds the server's own requests, which mcp-go drops, to its SSE transport.
type sseTransport struct {
	*transport.SSE
	connection *connection
	trips      http.RoundTripper
}

func (c *connection) attachSSE(trips http.RoundTripper) (err error) {
	t := &sseTransport{connection: c, trips: trips}
	t.SSE, err = transport.NewSSE(c.dialer.config.URL, transport.WithHTTPClient(&http.Client{Transport: t}), transport.WithSSELogger(quiet),
		transport.WithResponseTimeout(math.MaxInt64)) // each request brings its own limit
	if err != nil {
		return err
	}
	t.SetConnectionLostHandler(func(err error) { c.lose(fmt.Errorf("its event stream ended: %w", err)) })
	c.transport = t
	return nil
}

func (t *sseTransport) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	return sendTraced(ctx, t.SSE, request)
}

// RoundTrip listens in on the event stream.
func (t *sseTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.trips.RoundTrip(request)
	if err == nil && request.Method == http.MethodGet {
		response.Body = &eventTap{ReadCloser: response.Body, onData: t.onData}
	}
	return response, err
}

func (t *sseTransport) onData(data []byte) {
	var request transport.JSONRPCRequest
	if bytes.Contains(data, []byte(`"method"`)) && json.Unmarshal(data, &request) == nil && request.Method != "" && !request.ID.IsNil() {
		go func() {
			if err := t.answer(request); err != nil && t.connection.alive.Err() == nil {
				t.connection.dialer.log.Warn("Cannot answer an MCP server's request", "reason", t.connection.dialer.describe(err))
			}
		}()
	}
}

func (t *sseTransport) answer(request transport.JSONRPCRequest) error {
	alive := t.connection.alive
	answer, err := t.connection.onRequest(alive, request)
	endpoint := t.GetEndpoint()
	if err != nil || endpoint == nil {
		return err
	}
	body, _ := json.Marshal(answer) // its parts are JSON already
	ctx, cancel := withLimit(alive, replyTime)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := t.trips.RoundTrip(post)
	if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode/100 != 2 {
		return statusError(response.StatusCode)
	}
	return nil
}

// eventTap passes on the data of each event that is read through it. It needs no limit of its own,
// since mcp-go stops reading at an event that is too long.
type eventTap struct {
	io.ReadCloser
	onData     func([]byte)
	line, data []byte
}

func (t *eventTap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	for piece := range bytes.Lines(p[:n]) {
		if t.line = append(t.line, piece...); piece[len(piece)-1] != '\n' {
			break
		}
		line := bytes.TrimRight(t.line, "\r\n")
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			t.data = append(t.data, bytes.TrimSpace(data)...) // JSON needs no line break between its tokens
		} else if len(line) == 0 {
			t.onData(t.data)
			t.data = nil
		}
		t.line = nil
	}
	return n, err
}
