package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// healthCollector reads gauges when they are asked for, so a server that is removed leaves no series.
type healthCollector func() bot.Health

// Describe says nothing, which tells the registry that the set of series varies.
func (healthCollector) Describe(chan<- *prometheus.Desc) {}

func (read healthCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	health := read()
	gauge("threads_held", "Threads that this replica is working on.", health.Threads, nil)
	gauge("workers_busy", "Model and tool calls in flight.", health.Busy, nil)
	gauge("workers", "The most model and tool calls that may be in flight.", health.Workers, nil)
	gauge("store_up", "1 if the store answers.", oneIf(health.Store), nil)
	for name, connected := range health.Platforms {
		gauge("platform_up", "1 if the platform's events are arriving.", oneIf(connected), prometheus.Labels{"platform": name})
	}
	for _, server := range health.Servers {
		labels := prometheus.Labels{"server": server.Name}
		gauge("server_up", "1 if the tool server can take calls.", oneIf(server.Status == agent.ServerUp), labels)
		gauge("server_tools", "Tools that the server last listed.", server.Tools, labels)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
