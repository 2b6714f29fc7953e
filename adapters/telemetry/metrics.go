package telemetry

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

const prefix = "countersign_"

// unfinished stands for the model of a request that failed, as it does in usage reports.
const unfinished = "unfinished"

type metrics struct {
	registry *prometheus.Registry

	messages, modelCalls, tokens, cost, toolCalls, auditEvents, platformCalls *prometheus.CounterVec

	messageWait         prometheus.Observer
	modelTime, toolTime *prometheus.HistogramVec
	approvalWait        map[bot.Event]prometheus.Observer
	toolNames           toolNames
}

func newMetrics(version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registered := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return registered.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return registered.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	}
	machineTime := []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 20, 40, 90, 300}
	const minute, hour = 60, 3600
	humanTime := []float64{5, 15, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 4 * hour, 12 * hour, 24 * hour, 72 * hour}

	m := &metrics{
		registry:      registry,
		messages:      counter("messages_total", "Messages admitted for the agent.", "platform"),
		messageWait:   histogram("message_wait_seconds", "Time from receiving a message to admitting it.", machineTime).WithLabelValues(),
		modelCalls:    counter("model_calls_total", "Model requests. Retries are part of one request.", "model", "outcome"),
		modelTime:     histogram("model_call_seconds", "Time to the end of a model's reply.", machineTime, "model"),
		tokens:        counter("model_tokens_total", "Tokens, in kinds that do not overlap.", "model", "kind"),
		cost:          counter("model_cost_total", "Cost, in the currency of the configured prices.", "model"),
		toolCalls:     counter("tool_calls_total", "Tool calls that were started.", "server", "tool", "outcome"),
		toolTime:      histogram("tool_call_seconds", "Time that a tool call ran.", machineTime, "server"),
		auditEvents:   counter("audit_events_total", "Rows for the audit log.", "event"),
		platformCalls: counter("platform_calls_total", "Calls that deliver messages to a chat platform.", "platform", "operation", "outcome"),
		approvalWait:  map[bot.Event]prometheus.Observer{},
		toolNames:     toolNames{known: map[agent.ToolID]bool{}},
	}
	registered.NewGauge(prometheus.GaugeOpts{
		Name: prefix + "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)

	// increase() misses the first event of a series that did not start at zero, and for these one event matters.
	waits := histogram("approval_wait_seconds", "Time from a request to each approving vote, its denial or its expiry.", humanTime, "decision")
	for _, decision := range []bot.Event{bot.EventApproved, bot.Event(approval.Denied), bot.Event(approval.Expired)} {
		m.approvalWait[decision] = waits.WithLabelValues(string(decision))
		m.auditEvents.WithLabelValues(string(decision))
	}
	m.auditEvents.WithLabelValues(string(approval.Unknown))
	m.modelCalls.WithLabelValues(unfinished, string(failed))
	return m
}

// Handler serves the metrics, and calls health for each scrape.
func (m *metrics) Handler(health func() bot.Health) http.Handler {
	gauges := prometheus.NewRegistry()
	gauges.MustRegister(healthCollector(health))
	// A compressor would hold about a megabyte, to save a few kilobytes a scrape.
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, gauges}, promhttp.HandlerOpts{DisableCompression: true})
}

// maxToolNames bounds the one label whose values come from outside: a server may list any tools it likes.
const maxToolNames = 200

type toolNames struct {
	mu    sync.Mutex
	known map[agent.ToolID]bool
}

func (n *toolNames) label(tool *agent.Tool) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.known[tool.ID] && len(n.known) >= maxToolNames {
		return "(other)"
	}
	n.known[tool.ID] = true
	return agent.CutText(tool.Name, 128)
}
