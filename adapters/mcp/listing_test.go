package mcp

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/server"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/agent"
)

func TestAFailedListingCutsOffNoCall(t *testing.T) {
	var failing atomic.Bool
	hooks := new(server.Hooks)
	hooks.AddOnRequestInitialization(func(context.Context, any, any) error {
		if failing.Swap(false) {
			return errors.New("the database is busy")
		}
		return nil
	})
	release := make(chan struct{})
	write := answering("write", func() string { <-release; return "done" })
	tools := mcptest.New(write)
	server.WithHooks(hooks)(tools.MCP)
	r := connected(t, ServerConfig{URL: serveHTTP(t, legacyOnly(server.NewSSEServer(tools.MCP))).URL + "/sse"})
	ended := make(chan error, 1)
	go func() { _, err := r.run(t.Context(), "write", ""); ended <- err }()
	if _, err := tools.Wait(t.Context(), "write", 1); err != nil {
		t.Fatal(err)
	}
	failing.Store(true)
	tools.SetTools(write, mcptest.Tool{Name: "grown"})
	r.awaitLog("cannot list its tools", 1)
	close(release)
	if err := receive(t, ended); err != nil {
		t.Error(err)
	}
	r.await(func(c *agent.Catalog) bool { return c.Tool("s__grown") != nil })
}

func TestAnEndlessListingIsNotKeptInMemory(t *testing.T) {
	t.Parallel()
	page := `{"tools":[{"name":"a","description":"` + strings.Repeat("x", 1<<20) + `"}],"nextCursor":"again"}`
	if problem := newRig(t, quick, startScripted(t, page, answerOK).config()).settled("s").Problem; !strings.Contains(problem, "over the limit of 32 MiB") {
		t.Errorf("the problem is %q", problem)
	}
}
