package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/slowmode/slowmode"
)

// metrics has a registry of its own, so that it neither shows nor clashes with
// the metrics of an app that mounts it.
func metrics(c *slowmode.Control) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(c, out) }),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("slowmode_"+name, help, labels, nil)
}

var (
	decisionsDesc    = describe("decisions_total", "Requests by rule and outcome: admitted, refused or would_refuse.", "rule", "outcome")
	refundsDesc      = describe("refunds_total", "Hits given back, by rule.", "rule")
	overriddenDesc   = describe("rule_overridden", "1 while an operator's override replaces the rule's configuration.", "rule")
	blockedDesc      = describe("blocked_requests_total", "Requests refused by a block or a ban.")
	blocksDesc       = describe("blocks", "Blocks and bans in force.")
	storeUpDesc      = describe("store_up", "1 while the store answers.")
	storeErrorsDesc  = describe("store_errors_total", "Calls to the store that failed.")
	storeLatencyDesc = describe("store_latency_seconds", "Time that the store took for a batch of decisions.")
	evictionsDesc    = describe("evictions_total", "Keys dropped to stay within max_memory.")
	memoryDesc       = describe("memory_bytes", "Memory in use for hits.")
	maxMemoryDesc    = describe("max_memory_bytes", "The cap on memory for hits.")
)

// collect reads the guard's own counters when it is scraped, so that metrics
// add nothing to a request.
func collect(c *slowmode.Control, out chan<- prometheus.Metric) {
	counter := func(d *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	for _, n := range c.Counts() {
		counter(decisionsDesc, n.Admitted, n.Rule, "admitted")
		counter(decisionsDesc, n.Refused, n.Rule, "refused")
		counter(decisionsDesc, n.WouldRefuse, n.Rule, "would_refuse")
		counter(refundsDesc, n.Refunded, n.Rule)
	}
	for _, r := range c.Rules() {
		gauge(overriddenDesc, oneIf(r.Overridden), r.Name)
	}
	h := c.Health()
	counter(blockedDesc, h.Blocked)
	gauge(blocksDesc, float64(len(c.Blocks())))
	gauge(storeUpDesc, oneIf(h.Up))
	counter(storeErrorsDesc, h.StoreErrors)
	out <- prometheus.MustNewConstHistogram(storeLatencyDesc, h.Latency.Count, h.Latency.Sum, h.Latency.Buckets)
	counter(evictionsDesc, h.Evictions)
	gauge(memoryDesc, float64(h.Memory))
	gauge(maxMemoryDesc, float64(h.MaxMemory))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
