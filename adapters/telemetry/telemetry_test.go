package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestMain(m *testing.M) {
	// The developer's own collector must not get these spans.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

func options(log io.Writer) Options {
	return Options{Version: "v1.2.3", Provider: "openai", Log: slog.New(slog.NewTextHandler(log, nil))}
}

func open(t testing.TB, log io.Writer) *Observer {
	observer, err := New(t.Context(), options(log))
	if err != nil {
		t.Fatal(err)
	}
	return observer
}

func tool(server, name string) *agent.Tool {
	return &agent.Tool{ToolSpec: agent.ToolSpec{Name: name}, Server: server, ID: agent.ToolID(server + "." + name)}
}

func scrape(observer *Observer, health bot.Health) string {
	response := httptest.NewRecorder()
	observer.Handler(func() bot.Health { return health }).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

var (
	errQuoting = errors.New("cannot process PRIVATE words")
	refund     = tool("shop", "refund")
	spent      = agent.Spent{Model: "small", Usage: agent.Usage{Input: 100, CachedInput: 60, CacheWrite: 10, Output: 7}, Cost: 250_000, Time: 2 * time.Second}
)

// work is a good and a failed model request, and a call to each kind of tool.
func work(ctx context.Context, observer *Observer) {
	ctx, released := observer.Holding(ctx, "slack:C1:1")
	defer released()
	_, replied := observer.ModelCall(ctx)
	replied(spent, nil)
	_, ran := observer.ToolCall(ctx, refund, "call1")
	ran(true, nil)
	_, ran = observer.ToolCall(ctx, tool(agent.BuiltinServer, "contact"), "call2")
	ran(false, nil)
	_, replied = observer.ModelCall(ctx)
	replied(agent.Spent{}, errQuoting)
}

func TestMetricsCountTheWorkAndQuoteNothing(t *testing.T) {
	observer := open(t, io.Discard)
	work(t.Context(), observer)
	observer.Heard("slack", time.Millisecond)
	observer.Sent("slack", "edit", fmt.Errorf("wrapped: %w", &bot.RateLimitError{}))
	observer.Sent("slack", "post", &bot.RefusedError{Reason: "PRIVATE"})
	observer.Audited(bot.AuditEntry{Event: bot.EventRequested, Detail: "PRIVATE"}, 0)
	observer.Audited(bot.AuditEntry{Event: bot.EventApproved}, 90*time.Second)
	observer.Audited(bot.AuditEntry{Event: bot.EventStarted}, 91*time.Second)
	served := scrape(observer, bot.Health{
		Threads: 3, Busy: 2, Workers: 8, Store: true, Platforms: map[string]bool{"slack": true, "discord": false},
		Servers: []bot.ServerHealth{{Name: "shop", Status: agent.ServerDown, Problem: "PRIVATE", Tools: 4}},
	})
	for want := range strings.FieldsFuncSeq(`build_info{version="v1.2.3"} 1
messages_total{platform="slack"} 1
model_calls_total{model="small",outcome="ok"} 1
model_calls_total{model="unfinished",outcome="error"} 1
model_call_seconds_sum{model="small"} 2
model_tokens_total{kind="input",model="small"} 30
model_tokens_total{kind="cached_input",model="small"} 60
model_tokens_total{kind="cache_write",model="small"} 10
model_tokens_total{kind="output",model="small"} 7
model_cost_total{model="small"} 0.25
tool_calls_total{outcome="tool_error",server="shop",tool="refund"} 1
platform_calls_total{operation="edit",outcome="rate_limited",platform="slack"} 1
platform_calls_total{operation="post",outcome="refused",platform="slack"} 1
audit_events_total{event="started"} 1
audit_events_total{event="unknown"} 0
approval_wait_seconds_sum{decision="approved"} 90
threads_held 3
workers_busy 2
workers 8
store_up 1
platform_up{platform="discord"} 0
server_up{server="shop"} 0
server_tools{server="shop"} 4`, func(r rune) bool { return r == '\n' }) {
		if !strings.Contains(served, "\n"+prefix+want+"\n") {
			t.Errorf("%s is missing", want)
		}
	}
	if strings.Contains(served, "PRIVATE") || !strings.Contains(served, "go_goroutines") {
		t.Errorf("served:\n%s", served)
	}
}

func TestAServerCannotAddSeriesWithoutEnd(t *testing.T) {
	observer := open(t, io.Discard)
	for i := range 1000 {
		_, ran := observer.ToolCall(t.Context(), tool("shop", fmt.Sprint("t", i%500)), "")
		ran(false, nil)
	}
	served := scrape(observer, bot.Health{})
	if series := strings.Count(served, prefix+"tool_calls_total{"); series != maxToolNames+1 || !strings.Contains(served, `tool="(other)"} 600`) {
		t.Errorf("there are %d series", series)
	}
}

func TestAProvidersImpossibleCountsDoNotCrashTheBot(t *testing.T) {
	observer := open(t, io.Discard)
	_, replied := observer.ModelCall(t.Context())
	replied(agent.Spent{Model: "odd", Usage: agent.Usage{Input: 5, CachedInput: 9, Output: -1}, Cost: -4}, nil)
	if served := scrape(observer, bot.Health{}); !strings.Contains(served, `{kind="input",model="odd"} 0`) {
		t.Errorf("served:\n%s", served)
	}
}

func BenchmarkTurn(b *testing.B) {
	for _, mode := range []string{"metrics", "traces"} {
		b.Run(mode, func(b *testing.B) {
			if mode == "traces" {
				collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
				defer collector.Close()
				b.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			}
			observer := open(b, io.Discard)
			defer observer.Close()
			b.ReportAllocs()
			for b.Loop() {
				work(b.Context(), observer)
			}
		})
	}
}
