package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"github.com/countersign/countersign/agent"
)

// legacyOnly makes a server answer as one that predates server/discover.
func legacyOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(`"server/discover"`)) {
			http.Error(w, "no session", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func TestEveryTransportInBothRevisions(t *testing.T) {
	const legacy, modern = "2025-11-25", "2026-07-28"
	type serve func(*server.MCPServer) http.Handler
	for name, test := range map[string]struct {
		version string
		config  ServerConfig
		serve   serve
	}{
		"modern stdio": {modern, play("modern"), nil},
		"legacy stdio": {legacy, play("legacy"), nil},
		"modern http":  {modern, ServerConfig{}, func(s *server.MCPServer) http.Handler { return server.NewStreamableHTTPServer(s) }},
		"legacy http":  {legacy, ServerConfig{Transport: TransportHTTP}, func(s *server.MCPServer) http.Handler { return legacyOnly(server.NewStreamableHTTPServer(s)) }},
		"http that lists only legacy versions": {legacy, ServerConfig{}, func(s *server.MCPServer) http.Handler {
			return server.NewStreamableHTTPServer(s, server.WithStreamableHTTPProtocolVersions(legacy))
		}},
		"modern sse":            {modern, ServerConfig{Transport: TransportSSE}, func(s *server.MCPServer) http.Handler { return server.NewSSEServer(s) }},
		"legacy sse, not named": {legacy, ServerConfig{}, func(s *server.MCPServer) http.Handler { return legacyOnly(server.NewSSEServer(s)) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var started atomic.Pointer[rig]
			if test.serve != nil {
				tools := standardServer(func(event string) { fmt.Fprintln(started.Load(), event) })
				test.config.URL = serveHTTP(t, test.serve(tools.MCP)).URL + "/sse"
			}
			r := connected(t, test.config)
			started.Store(r)
			r.awaitLog("protocol="+test.version, 1)

			if echo := r.registry.Catalog().Tool("s__echo"); string(echo.Schema) != echoSchema || !echo.ReadOnly {
				t.Errorf("echo is listed as %s, read-only %t", echo.Schema, echo.ReadOnly)
			}
			const arguments = `{"z":9007199254740993,"a":1.10}`
			if got := r.mustRun("echo", arguments).Text; got != arguments {
				t.Errorf("the server got %s", got)
			}
			if result, err := r.run(t.Context(), "fail", ""); err != nil || !result.IsError {
				t.Errorf("a tool's failure became %+v, %v", result, err)
			}

			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { _, err := r.run(ctx, "hang", ""); ended <- err }()
			r.awaitLog("hang began", 1)
			cancel()
			if err := receive(t, ended); !errors.Is(err, context.Canceled) || errors.Is(err, agent.ErrNotSent) {
				t.Errorf("a cancelled call gave %v", err)
			}
			r.awaitLog("hang was cancelled", 1)
			if _, err := r.run(ctx, "echo", ""); !errors.Is(err, agent.ErrNotSent) {
				t.Errorf("a call cancelled beforehand gave %v", err)
			}

			r.mustRun("grow", "")
			r.await(func(c *agent.Catalog) bool { return c.Tool("s__grown") != nil })
			r.mustRun("grown", "")

			r.Close()
			if _, err := r.run(t.Context(), "echo", ""); !errors.Is(err, agent.ErrNotSent) {
				t.Errorf("a call after Close gave %v", err)
			}
		})
	}
}

func TestACallThatHangsTimesOut(t *testing.T) {
	config := play("modern")
	config.Timeout = 100 * time.Millisecond
	r := connected(t, config)
	r.expectUnknown("hang", "", "no answer within 100ms")
}
