// Package otelmetrics reports an engine's metrics through OpenTelemetry.
//
//	stop, err := otelmetrics.Register(engine, otel.GetMeterProvider())
//
// Attributes hold the names of policies and tiers, never anything that a caller sent.
package otelmetrics

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/penstock-go/penstock/core"
)

const scope = "github.com/penstock-go/penstock/core/otelmetrics"

const (
	policyKey = attribute.Key("penstock.policy")
	tierKey   = attribute.Key("penstock.tier")
	resultKey = attribute.Key("penstock.result")
)

var (
	success = metric.WithAttributes(resultKey.String("success"))
	failure = metric.WithAttributes(resultKey.String("failure"))
)

// Register reports engine's metrics to provider until stop is called. Requests
// are counted from this call on. The attributes go on every measurement, to tell
// apart the engines of one process.
func Register(engine *core.Engine, provider metric.MeterProvider, attributes ...attribute.KeyValue) (stop func() error, err error) {
	b := builder{meter: provider.Meter(scope)}
	in := newInstruments(&b, attributes)
	if b.err != nil {
		return nil, fmt.Errorf("otelmetrics: %w", b.err)
	}
	registration, err := b.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		in.observe(o, engine.Metrics())
		return nil
	}, b.observables...)
	if err != nil {
		return nil, fmt.Errorf("otelmetrics: %w", err)
	}
	engine.CountRequests()
	stopObserving := engine.Observe(core.Observer{Waited: in.waited, StoreCalled: in.storeCalled})
	return func() error {
		stopObserving()
		return registration.Unregister()
	}, nil
}

type instruments struct {
	requests, permits, waiters, keys, evictions, overflows, bans     metric.Int64Observable
	storeErrors, storeFailing, reloads, lastReloadOK, lastReloadTime metric.Int64Observable
	adaptiveLimit                                                    metric.Int64Observable
	queueWait, storeCall                                             metric.Float64Histogram

	common metric.MeasurementOption
	// These are made once, as the store is called on the request's path.
	storeSuccess, storeFailure []metric.RecordOption
}

func newInstruments(b *builder, attributes []attribute.KeyValue) *instruments {
	with := func(result string) []metric.RecordOption {
		return []metric.RecordOption{metric.WithAttributes(append([]attribute.KeyValue{resultKey.String(result)}, attributes...)...)}
	}
	return &instruments{
		requests:      b.counter("penstock.requests", "{request}", "Requests, as each policy saw them."),
		permits:       b.level("penstock.permit.count", "{permit}", "Concurrency permits that this process holds."),
		waiters:       b.level("penstock.queue.size", "{request}", "Requests that wait in the policy's queues."),
		adaptiveLimit: b.level("penstock.adaptive.limit", "{permit}", "The present limit of an adaptive policy in this process."),
		keys:          b.level("penstock.key.count", "{key}", "Keys held in this process."),
		evictions:     b.counter("penstock.key.evictions", "{key}", "Keys that lost their use because max_keys was reached."),
		overflows:     b.counter("penstock.overflow.requests", "{request}", "Requests counted in an overflow budget, as no key could be evicted."),
		bans:          b.counter("penstock.bans", "{ban}", "Bans started."),
		queueWait: b.seconds("penstock.queue.wait.duration", "Time that requests spent in queues, whatever became of them.",
			.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300),

		storeErrors:  b.counter("penstock.store.errors", "{error}", "Calls of the store that failed."),
		storeFailing: b.gauge("penstock.store.failing", "", "1 if the latest call of the store failed, so that on_store_error is in force."),
		storeCall: b.seconds("penstock.store.call.duration", "Time that calls of the store took.",
			.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1),

		reloads:        b.counter("penstock.reloads", "{reload}", "Reloads of the policies."),
		lastReloadOK:   b.gauge("penstock.reload.last.successful", "", "0 if the latest reload failed, so that older policies are in force."),
		lastReloadTime: b.gauge("penstock.reload.last.time", "s", "When the latest reload was tried, since the Unix epoch."),

		common: metric.WithAttributes(attributes...), storeSuccess: with("success"), storeFailure: with("failure"),
	}
}

func (in *instruments) waited(d core.Decision) {
	in.queueWait.Record(context.Background(), d.Waited.Seconds(), in.common, metric.WithAttributes(policyKey.String(d.Policy)))
}

func (in *instruments) storeCalled(took time.Duration, err error) {
	options := in.storeSuccess
	if err != nil {
		options = in.storeFailure
	}
	in.storeCall.Record(context.Background(), took.Seconds(), options...)
}

func (in *instruments) observe(o metric.Observer, m core.Metrics) {
	put := func(instrument metric.Int64Observable, n int64, options ...metric.ObserveOption) {
		o.ObserveInt64(instrument, n, append(options, in.common)...)
	}
	for _, p := range m.Policies {
		policy := metric.WithAttributes(policyKey.String(p.Name))
		for _, tier := range p.Tiers {
			for result, n := range tier.Requests {
				attributes := []attribute.KeyValue{resultKey.String(core.Result(result).String())}
				if tier.Name != "" {
					attributes = append(attributes, tierKey.String(tier.Name))
				}
				put(in.requests, n, policy, metric.WithAttributes(attributes...))
			}
		}
		put(in.permits, p.PermitsOut, policy)
		put(in.waiters, p.Waiters, policy)
		if p.AdaptiveLimit > 0 {
			put(in.adaptiveLimit, p.AdaptiveLimit, policy)
		}
		put(in.keys, p.Keys, policy)
		put(in.evictions, p.Evictions, policy)
		put(in.overflows, p.Overflows, policy)
		put(in.bans, p.Bans, policy)
	}
	if m.Store.Configured {
		put(in.storeErrors, m.Store.Errors)
		put(in.storeFailing, oneIf(m.Store.Failing))
	}
	put(in.reloads, m.Reloads.Succeeded, success)
	put(in.reloads, m.Reloads.Failed, failure)
	put(in.lastReloadOK, oneIf(m.Reloads.LastErr == nil))
	if !m.Reloads.Last.IsZero() {
		put(in.lastReloadTime, m.Reloads.Last.Unix())
	}
}

func oneIf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// builder makes instruments, and keeps their errors and what the callback must be registered for.
type builder struct {
	meter       metric.Meter
	observables []metric.Observable
	err         error
}

func (b *builder) keep(instrument metric.Int64Observable, err error) metric.Int64Observable {
	b.observables, b.err = append(b.observables, instrument), errors.Join(b.err, err)
	return instrument
}

func (b *builder) counter(name, unit, description string) metric.Int64Observable {
	return b.keep(b.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description)))
}

// level is a value that may be summed over processes, as a gauge may not.
func (b *builder) level(name, unit, description string) metric.Int64Observable {
	return b.keep(b.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description)))
}

func (b *builder) gauge(name, unit, description string) metric.Int64Observable {
	return b.keep(b.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description)))
}

func (b *builder) seconds(name, description string, bounds ...float64) metric.Float64Histogram {
	histogram, err := b.meter.Float64Histogram(name,
		metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
	b.err = errors.Join(b.err, err)
	return histogram
}
