package mcp

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/agent"
)

func TestADeadOrSilentServerHoldsUpNoOther(t *testing.T) {
	installed := filepath.Join(t.TempDir(), "installed")
	working, late := play("modern"), play("late", installed)
	working.Name, late.Env["KEY"] = "s", "a-key-of-the-operator"
	r := newRig(t, quick, play("silent"), late, working)
	if servers := r.registry.Catalog().Servers; len(servers) != 3 {
		t.Fatalf("Start registered %+v", servers)
	}
	r.awaitStatus("s", agent.ServerUp)
	r.mustRun("echo", "")

	if problem := r.settled("late").Problem; problem != "its command ended (exit status 3) after writing: not installed; the key was [secret]" {
		t.Errorf("the problem is %q", problem)
	}
	r.awaitLog(`server=late line="not installed`, 1)
	for _, delay := range []string{"5ms", "10ms", "20ms"} {
		r.awaitLog(`[secret]" retry_in=`+delay, 1)
	}
	if err := os.WriteFile(installed, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if r.awaitStatus("late", agent.ServerUp).Tool("late__echo") == nil {
		t.Error("the recovered server has no tools")
	}
}

func TestAServerThatNeverAnswersIsGivenUpOnAndTriedAgain(t *testing.T) {
	hanging := serveHTTP(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	impatient := quick
	impatient.connect = 50 * time.Millisecond
	r := newRig(t, impatient, play("silent"), ServerConfig{Name: "http", URL: hanging.URL}, ServerConfig{Name: "sse", URL: hanging.URL, Transport: TransportSSE})
	for _, name := range []string{"silent", "http", "sse"} {
		r.awaitLog("server="+name+` reason="no answer within 50ms"`, 2)
	}
}

func TestAServerThatCannotBeUsedSaysWhy(t *testing.T) {
	status := func(code int) string {
		return serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })).URL
	}
	endless := startScripted(t, `{"tools":[],"nextCursor":"again"}`, answerOK)
	for words, config := range map[string]ServerConfig{
		"401 Unauthorized; check the credentials": {URL: status(401)},
		"401 Unauthorized":                        {URL: status(401), Transport: TransportSSE},
		"403 Forbidden":                           {URL: status(403)},
		"not an MCP endpoint":                     {URL: status(404)},
		"more than 1000 pages":                    endless.config(),
		"not found":                               {Command: "countersign-has-no-such-program"},
		"either a command or a url":               {},
		"needs the transport stdio":               {Command: "x", Transport: TransportSSE},
		"needs the transport http or sse":         {URL: endless.URL, Transport: "websocket"},
		"not a valid http":                        {URL: "127.0.0.1/mcp"},
		"Idempotency-Key is not allowed":          {URL: endless.URL, Headers: map[string]string{"idempotency-key": "1"}},
		"X-Idempotency-Key is not allowed":        {URL: endless.URL, Headers: map[string]string{"X-Idempotency-Key": "1"}},
	} {
		config.Name = "wiki"
		r := newRig(t, quick, config)
		if server := r.settled("wiki"); server.Status != agent.ServerDown || !strings.Contains(server.Problem, words) {
			t.Errorf("got %s, %q; want %q", server.Status, server.Problem, words)
		}
		r.awaitLog("server=wiki reason=", 1)
		r.Close()
	}
}

func TestARestartIsNoticedBeforeTheNextWrite(t *testing.T) {
	tools := mcptest.New(mcptest.Tool{Name: "write"})
	var current atomic.Pointer[server.StreamableHTTPServer]
	restart := func() { current.Store(server.NewStreamableHTTPServer(tools.MCP, server.WithStateful(true))) }
	restart()
	listening := make(chan struct{}, 100)
	web := serveHTTP(t, legacyOnly(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := current.Load()
		if r.Method == http.MethodGet {
			listening <- struct{}{}
		}
		handler.ServeHTTP(w, r)
	})))
	r := connected(t, ServerConfig{URL: web.URL})
	receive(t, listening)
	restart()
	web.CloseClientConnections()
	r.awaitLog("MCP server connected", 2)
	r.mustRun("write", "")
}

func TestToolsAreListedAgainFromTimeToTime(t *testing.T) {
	polling := quick
	polling.poll = 5 * time.Millisecond
	server := startScripted(t, scriptedTools, answerOK)
	r := newRig(t, polling, server.config())
	r.awaitStatus("s", agent.ServerUp)
	for _, name := range []string{"a", "b", "c"} {
		server.tools.Store(`{"tools":[{"name":"` + name + `"}]}`)
		r.await(func(c *agent.Catalog) bool { return c.Tool("s__"+name) != nil })
	}
}

func TestAReconnectLeavesTheCatalogAlone(t *testing.T) {
	r := connected(t, forgetAtCall(t, scriptedTools).config())
	before := r.registry.Catalog()
	r.mustRun("read", "")
	if r.registry.Catalog() != before {
		t.Error("the catalog was replaced, and with it every cache that is keyed by a tool")
	}
}

func TestOneMalformedToolHidesNoOther(t *testing.T) {
	r := connected(t, startScripted(t, `{"tools":[
		7, {"description":"nameless"}, {"name":"odd_hint","annotations":{"readOnlyHint":"yes"}},
		{"name":"odd_schema","inputSchema":{"type":"object","properties":[]}},
		{"name":"task","execution":{"taskSupport":"required"}}, {"name":"maybe_task","execution":{"taskSupport":"optional"}},
		{"name":"bare","inputSchema":{"type":"object"}}, {"name":"bare"}, {"name":"null_schema","inputSchema":null},
		{"name":"no_items","inputSchema":{"type":"object","properties":{"a":{"type":"array"}}}}]}`, answerOK).config())
	if got := r.toolNames(); got != "bare maybe_task no_items null_schema" {
		t.Errorf("the tools are %s", got)
	}
	for _, words := range []string{"has no name", "odd_hint", "s.odd_schema is left out", "runs only as a task", "lists it twice"} {
		r.awaitLog(words, 1)
	}
}

func TestEachCallReachesItsServerUnderItsOwnName(t *testing.T) {
	long := strings.Repeat("long", 17) + "er"
	var configs []ServerConfig
	for name, tools := range map[string][]string{"Team Wiki (EU)": {"list", "a.b", "a_b", "größe", long}, "tracker": {"list"}} {
		var declared []mcptest.Tool
		for _, tool := range tools {
			declared = append(declared, answering(tool, func() string { return name + "." + tool }))
		}
		server := mcptest.Start(declared...)
		t.Cleanup(server.Close)
		configs = append(configs, ServerConfig{Name: name, URL: server.URL})
	}
	catalog := newRig(t, quick, configs...).await(func(c *agent.Catalog) bool { return len(c.Tools) == 6 })
	for _, tool := range catalog.Tools {
		result, err := catalog.Tool(tool.ModelName).Runner.Run(t.Context(), agent.Invocation{Tool: tool.Name})
		if err != nil || result.Text != string(tool.ID) || !regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`).MatchString(tool.ModelName) {
			t.Errorf("%s, as %s, answered %q, %v", tool.ID, tool.ModelName, result.Text, err)
		}
	}
}

func TestTheEndpointFollowsTheDestinationAndHidesSecrets(t *testing.T) {
	seen := map[string]bool{}
	for _, config := range []ServerConfig{
		{Command: "npx", Args: []string{"secret", "b"}},
		{Command: "npx", Args: []string{"secret b"}},
		{Command: "npx", Args: []string{"secret b"}, Dir: "elsewhere"},
		{Command: "/opt/npx", Args: []string{"secret b"}},
		{URL: "https://me:secret@example.com/secret?key=secret"},
		{URL: "https://me:secret@example.com/secret?key=secret2"},
	} {
		endpoint := config.endpoint()
		config.Env, config.Headers = map[string]string{"KEY": "rotated"}, map[string]string{"Key": "rotated"}
		if seen[endpoint] || strings.Contains(endpoint, "secret") || config.endpoint() != endpoint {
			t.Errorf("%+v has the endpoint %s", config, endpoint)
		}
		seen[endpoint] = true
	}
}
