package e2e

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign/countersign/adapters/telemetry/otlptest"
)

func TestMetricsAndTracesShowAnApprovalButNotItsWords(t *testing.T) {
	w := newWorld(t, setup{})
	collector := otlptest.Start(t)
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	process := w.serve()
	thread := w.ask(`call write_note {"text":"confidential"}`)
	w.click(thread, w.ana, w.card(thread, "Approve", "confidential"), "Approve")
	w.see(thread, "Results:")

	address, err := process.WaitOutput(w.ctx, `msg=listening address=(\S+)`)
	w.must(err)
	response, err := http.Get("http://" + address[1] + "/metrics")
	w.must(err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	w.must(err)
	w.expectIn(string(metrics),
		`countersign_messages_total{platform="slack"} 1`, `countersign_model_calls_total{model="fake",outcome="ok"}`,
		`countersign_tool_calls_total{outcome="ok",server="shop",tool="write_note"} 1`, `countersign_approval_wait_seconds_count{decision="approved"} 1`,
		`countersign_platform_calls_total{operation="post",outcome="ok",platform="slack"}`, `countersign_audit_events_total{event="succeeded"} 1`,
		`countersign_platform_up{platform="slack"} 1`, `countersign_server_up{server="shop"} 1`, "countersign_store_up 1")

	// Spans leave in batches, and the last one at exit.
	w.must(process.Stop(syscall.SIGTERM))
	threads := map[string]bool{}
	for _, span := range collector.Named("invoke_agent countersign") {
		threads[string(span.GetSpanId())] = true
	}
	for name, count := range map[string]int{"chat fake": 2, "tools/call write_note": 1} {
		spans := collector.Named(name)
		if len(spans) != count || !threads[string(spans[0].GetParentSpanId())] {
			t.Errorf("want %d spans named %q under a thread's, got %v", count, name, spans)
		}
	}
	if all := string(metrics) + collector.Raw(); strings.Contains(all, "confidential") || strings.Contains(all, apiKey) {
		t.Error("the metrics or the traces hold a message or a secret")
	}
}
