// Package prommetrics shows an engine's metrics to Prometheus.
//
//	prometheus.MustRegister(prommetrics.New(engine))
//
// Labels hold the names of policies and tiers, never anything that a caller sent.
// Beside this file, alerts.yml has alert rules over these metrics, and dashboard.json is for Grafana.
package prommetrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-go/penstock/core"
)

var (
	requests = describe("requests_total", "Requests, as each policy saw them.", "policy", "tier", "result")

	permits       = describe("permits_in_use", "Concurrency permits that this process holds.", "policy")
	waiters       = describe("queue_waiters", "Requests that wait in the policy's queues.", "policy")
	adaptiveLimit = describe("adaptive_limit", "The present limit of an adaptive policy in this process.", "policy")
	keys          = describe("keys", "Keys held in this process.", "policy")
	evictions     = describe("key_evictions_total", "Keys that lost their use because max_keys was reached.", "policy")
	overflows     = describe("overflow_requests_total", "Requests counted in an overflow budget, as no key could be evicted.", "policy")
	bans          = describe("bans_total", "Bans started.", "policy")

	storeErrors  = describe("store_errors_total", "Calls of the store that failed.")
	storeFailing = describe("store_failing", "1 if the latest call of the store failed, so that on_store_error is in force.")

	reloads        = describe("reloads_total", "Reloads of the policies.", "result")
	lastReloadOK   = describe("last_reload_successful", "0 if the latest reload failed, so that older policies are in force.")
	lastReloadTime = describe("last_reload_timestamp_seconds", "When the latest reload was tried.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("penstock_"+name, help, labels, nil)
}

type collector struct {
	engine                *core.Engine
	queueWait, storeCalls *prometheus.HistogramVec
}

// New returns a collector for engine. Requests are counted from this call on.
//
// To register two engines, give each a label with [prometheus.WrapRegistererWith].
func New(engine *core.Engine) prometheus.Collector {
	c := &collector{
		engine: engine,
		queueWait: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "penstock_queue_wait_seconds", Help: "Time that requests spent in queues, whatever became of them.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
		}, []string{"policy"}),
		storeCalls: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "penstock_store_call_duration_seconds", Help: "Time that calls of the store took.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1},
		}, []string{"result"}),
	}
	succeeded, failed := c.storeCalls.WithLabelValues("success"), c.storeCalls.WithLabelValues("failure")
	engine.CountRequests()
	engine.Observe(core.Observer{
		Waited: func(d core.Decision) { c.queueWait.WithLabelValues(d.Policy).Observe(d.Waited.Seconds()) },
		StoreCalled: func(took time.Duration, err error) {
			if err != nil {
				failed.Observe(took.Seconds())
			} else {
				succeeded.Observe(took.Seconds())
			}
		},
	})
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		requests, permits, waiters, adaptiveLimit, keys, evictions, overflows, bans,
		storeErrors, storeFailing, reloads, lastReloadOK, lastReloadTime,
	} {
		out <- desc
	}
	c.queueWait.Describe(out)
	c.storeCalls.Describe(out)
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	m, s := c.engine.Metrics(), scrape(out)
	for _, p := range m.Policies {
		s.policy(p)
	}
	// By the config rather than by the vector, so that a series starts at zero and ends with its queue.
	for _, p := range c.engine.Config().Policies {
		if p.Queue.Limit > 0 {
			out <- c.queueWait.WithLabelValues(p.Name).(prometheus.Histogram)
		}
	}
	if m.Store.Configured {
		s.counter(storeErrors, m.Store.Errors)
		s.flag(storeFailing, m.Store.Failing)
		c.storeCalls.Collect(out)
	}
	s.counter(reloads, m.Reloads.Succeeded, "success")
	s.counter(reloads, m.Reloads.Failed, "failure")
	s.flag(lastReloadOK, m.Reloads.LastErr == nil)
	if !m.Reloads.Last.IsZero() {
		s.gauge(lastReloadTime, m.Reloads.Last.Unix())
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) policy(p core.PolicyMetrics) {
	for _, tier := range p.Tiers {
		for result, n := range tier.Requests {
			s.counter(requests, n, p.Name, tier.Name, core.Result(result).String())
		}
	}
	s.gauge(permits, p.PermitsOut, p.Name)
	s.gauge(waiters, p.Waiters, p.Name)
	if p.AdaptiveLimit > 0 {
		s.gauge(adaptiveLimit, p.AdaptiveLimit, p.Name)
	}
	s.gauge(keys, p.Keys, p.Name)
	s.counter(evictions, p.Evictions, p.Name)
	s.counter(overflows, p.Overflows, p.Name)
	s.counter(bans, p.Bans, p.Name)
}

func (s scrape) counter(desc *prometheus.Desc, n int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func (s scrape) gauge(desc *prometheus.Desc, n int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
}

func (s scrape) flag(desc *prometheus.Desc, set bool) {
	if set {
		s.gauge(desc, 1)
	} else {
		s.gauge(desc, 0)
	}
}
