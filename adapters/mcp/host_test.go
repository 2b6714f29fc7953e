package mcp

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/internal/testtools"
)

// serveSlowTool has a tool that reports progress and then waits to be released.
func serveSlowTool(t *testing.T) (server *mcptest.Server, release chan struct{}) {
	release = make(chan struct{})
	server = mcptest.Start(mcptest.Tool{Name: "other"}, mcptest.Tool{Name: "slow", Handler: func(ctx context.Context, call mcptest.Call) (string, error) {
		call.Progress("waiting")
		pause(ctx, patience, release)
		return "done", ctx.Err()
	}})
	t.Cleanup(server.Close)
	return server, release
}

// beginSlow returns once the call has reached the server.
func (r *rig) beginSlow() <-chan string {
	progress, ended := make(chan string, 1), make(chan string, 1)
	go func() {
		result, _ := r.invoke(r.Context(), agent.Invocation{Tool: "slow", Progress: func(text string) { progress <- text }}, "")
		ended <- result.Text
	}()
	if text := receive(r, progress); text != "waiting" {
		r.Errorf("the progress is %q", text)
	}
	return ended
}

func TestReloadKeepsWhatIsUnchangedAndLetsCallsFinish(t *testing.T) {
	for _, change := range []string{"changed", "removed"} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			server, release := serveSlowTool(t)
			config, kept := ServerConfig{Name: "s", URL: server.URL}, play("modern")
			r := newRig(t, quick, config, kept)
			r.awaitStatus("modern", agent.ServerUp)
			old := r.awaitStatus("s", agent.ServerUp).Server("s").Runner.(*service)
			child := r.service("modern")
			ended := r.beginSlow()

			if config.DenyTools = []string{"slow"}; change == "changed" {
				r.Reload([]ServerConfig{config, play("modern")})
				r.awaitStatus("s", agent.ServerUp)
				r.mustRun("other", "")
			} else {
				r.Reload([]ServerConfig{play("modern")})
			}
			// The old server takes calls for a moment longer, and then only waits for its last.
			for err := error(nil); !errors.Is(err, agent.ErrNotSent); {
				_, err = old.Run(t.Context(), agent.Invocation{Tool: "other"})
			}
			close(release)
			if got := receive(t, ended); got != "done" {
				t.Errorf("the call under way gave %q", got)
			}
			states := &old.backend.(*supervisor).state
			for current := states.Load(); !current.final; current = states.Load() {
				receive(t, current.replaced)
			}
			if r.registry.Catalog().Tool("s__slow") != nil || r.service("modern") != child || r.registry.Catalog().Server("modern").Status != agent.ServerUp {
				t.Errorf("the catalog is %+v", r.registry.Catalog().Servers)
			}
		})
	}
}

func TestACallBeyondTheCapWaitsAndIsNotSent(t *testing.T) {
	server, release := serveSlowTool(t)
	r := connected(t, ServerConfig{URL: server.URL, MaxConcurrent: 1})
	ended := r.beginSlow()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.run(brief, "other", ""); !errors.Is(err, agent.ErrNotSent) || len(server.Calls("other")) != 0 {
		t.Errorf("got %v", err)
	}
	close(release)
	receive(t, ended)
	r.mustRun("other", "")
}

func TestAllowAndDenyListsCoverResourcesToo(t *testing.T) {
	server := mcptest.Start(mcptest.Tool{Name: "read_a"}, mcptest.Tool{Name: "read_keys/all"}, mcptest.Tool{Name: "write"})
	t.Cleanup(server.Close)
	server.MCP.AddResource(mcp.NewResource("doc://a", "a"), func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: "doc://a", Text: "hello"}}, nil
	})
	r := newRig(t, quick, ServerConfig{Name: "s", URL: server.URL, AllowTools: []string{"read_*"}, DenyTools: []string{"*keys*"}})
	catalog := r.awaitStatus("s", agent.ServerUp)
	if names := r.toolNames(); names != "read_a read_resource" || catalog.Tool("s__read_resource").ReadOnly {
		t.Errorf("the tools are %s", names)
	}
	if _, err := catalog.Server("s").Runner.Run(t.Context(), agent.Invocation{Tool: "write"}); !errors.Is(err, agent.ErrNotSent) {
		t.Errorf("a hidden tool gave %v", err)
	}
	if got := r.mustRun("read_resource", `{"uri":"doc://a"}`).Text; got != "[resource doc://a]\nhello" {
		t.Errorf("read %q", got)
	}
}

func TestAResultThatBreaksItsSchemaIsFlaggedAndStillCounts(t *testing.T) {
	const tools = `{"tools":[{"name":"write","outputSchema":{"properties":{"id":{"type":"integer"}}}}]}`
	for result, want := range map[string]string{
		`{"structuredContent":{"id":1}}`:            `{"id":1}`,
		`{"structuredContent":{"id":"x"}}`:          "[The call ran, but take care: the result does not fit",
		`{"content":[{"type":"text","text":"ok"}]}`: "[The call ran, but take care: the result lacks",
	} {
		if got := connected(t, startScripted(t, tools, answerWith(`"result":`+result)).config()).mustRun("write", "").Text; !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %q", result, got)
		}
	}
}

func TestLimitsHoldForAChild(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("memory is limited only on Linux")
	}
	r := connected(t, ServerConfig{
		Command: "sh", Args: []string{"-c", `echo limits $(ulimit -d) $(ulimit -t) $(ulimit -n) >&2; exec "$0"`, testtools.NPMBin(t, "mcp-server-everything")},
		Limits: Limits{MemoryBytes: 512 << 20, CPUTime: time.Minute, OpenFiles: 200},
	})
	r.awaitLog("limits 524288 60 200", 1)
	r.mustRun("echo", `{"message":"hi"}`)
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	const address = "https://shop.example/mcp"
	for words, config := range map[string]ServerConfig{
		"user or shared":       {URL: address, Auth: "oauth"},
		"auth needs a url":     {Command: "x", Auth: AuthUser},
		"need auth":            {URL: address, OAuth: OAuth{ClientID: "x"}},
		"needs a client_id":    {URL: address, Auth: AuthUser, OAuth: OAuth{ClientSecret: "x"}},
		"Authorization header": {URL: address, Auth: AuthUser, Headers: map[string]string{"authorization": "x"}},
		"only to a command":    {URL: address, Limits: Limits{OpenFiles: 1}},
		"limits is negative":   {Command: "x", Limits: Limits{OpenFiles: -1}},
		"max_concurrent":       {Command: "x", MaxConcurrent: -1},
		"malformed":            {Command: "x", DenyTools: []string{"a["}},
	} {
		expectError(t, config.Validate(), words)
	}
}
