package deploy_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/telemetry"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/testtools"
)

// exposition is /metrics after one of everything.
func exposition(t *testing.T) string {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	observer, err := telemetry.New(t.Context(), telemetry.Options{Version: "v1", Provider: "openai", Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	observer.Heard("slack", 0)
	observer.Sent("slack", "post", nil)
	_, replied := observer.ModelCall(t.Context())
	replied(agent.Spent{Model: "m"}, nil)
	_, ran := observer.ToolCall(t.Context(), &agent.Tool{Server: "shop"}, "")
	ran(false, nil)
	response := httptest.NewRecorder()
	observer.Handler(func() bot.Health {
		return bot.Health{Platforms: map[string]bool{"slack": true}, Servers: []bot.ServerHealth{{Name: "shop"}}}
	}).ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
	return response.Body.String()
}

var metricName = regexp.MustCompile(`\b(countersign|go|process)_[a-z_]+`)

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a process's memory is not reported on every system")
	}
	served := exposition(t)
	for _, path := range []string{"monitoring/alerts.yaml", "monitoring/grafana-dashboard.json", "../docs/observability.md"} {
		names := metricName.FindAllString(read(t, path), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(served) {
				t.Errorf("%s names %s, which is not served", path, name)
			}
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual := read(t, "../docs/observability.md")
	for _, match := range regexp.MustCompile(`# TYPE (countersign_\w+)`).FindAllStringSubmatch(exposition(t), -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("%s is not in the manual", match[1])
		}
	}
}

func TestPrometheusAcceptsTheMetrics(t *testing.T) {
	command := exec.Command(testtools.Program(t, "promtool"), "check", "metrics")
	command.Stdin = strings.NewReader(exposition(t))
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestAlertsFireOnlyWhenTheyShould(t *testing.T) {
	run(t, "promtool", "check", "rules", "monitoring/alerts.yaml")
	run(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(read(t, "monitoring/grafana-dashboard.json")), &dashboard))
	rules, variables := "groups:\n- name: dashboard\n  rules:\n", strings.NewReplacer("$__rate_interval", "1m", "$__range", "6h")
	var all []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, fmt.Sprintf("  - {record: query%d, expr: %q}\n", len(all), variables.Replace(target.Expr)))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, []byte(rules+strings.Join(all, "")), 0o600))
	if output := run(t, "promtool", "check", "rules", path); len(all) == 0 {
		t.Errorf("the dashboard has no queries: %s", output)
	}
}
