package core

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
)

// Result is what became of a request, as one policy saw it. A policy that had
// room for a request which another refused has no result for it.
type Result uint8

const (
	// ResultAdmitted is a request that was let through.
	ResultAdmitted = Result(decide.ResultAdmitted)
	// ResultRefused is one that the policy refused.
	ResultRefused = Result(decide.ResultRefused)
	// ResultShadowRefused is one that a shadow policy had no room for.
	ResultShadowRefused = Result(decide.ResultShadowRefused)
	// ResultCancelled is one that left the policy's queue.
	ResultCancelled = Result(decide.ResultCancelled)
	// ResultUnavailable is one answered with 503, as the store failed.
	ResultUnavailable = Result(decide.ResultUnavailable)
)

func (r Result) String() string {
	return [...]string{"admitted", "refused", "shadow_refused", "cancelled", "unavailable"}[r]
}

// Metrics is the state of an engine. Totals run from its start, across reloads.
type Metrics struct {
	// Policies are in the order of the config.
	Policies []PolicyMetrics
	Store    StoreMetrics
	Reloads  ReloadMetrics
}

// PolicyMetrics is the state of one policy in this process.
type PolicyMetrics struct {
	Name string
	// Tiers is sorted by name; "" stands for the policy's own numbers.
	Tiers []TierMetrics
	// PermitsOut is concurrency permits, Waiters is requests, and Keys is keys in memory: all as of now.
	PermitsOut, Waiters, Keys int64
	// Evictions counts keys that lost their use at max_keys, Overflows requests
	// counted in an overflow budget, and Bans the bans started.
	Evictions, Overflows, Bans int64
	// AdaptiveLimit is an adaptive policy's present limit, and 0 for any other
	// policy. If it has several keys, it is the lowest of their limits.
	AdaptiveLimit int64
}

// TierMetrics counts the requests of one tier, from the call of CountRequests.
type TierMetrics struct {
	Name string
	// Requests is indexed by Result.
	Requests [decide.Results]int64
}

// StoreMetrics is the state of the engine's store.
type StoreMetrics struct {
	Configured bool
	// Failing says that the latest call failed, so that on_store_error is in force.
	Failing bool
	Errors  int64
	LastErr error
}

// ReloadMetrics is the history of reloads. Last is zero before the first.
type ReloadMetrics struct {
	Succeeded, Failed int64
	Last              time.Time
	LastErr           error
}

// CountRequests starts the counts in TierMetrics. They are off until asked for,
// as they cost every request a write to shared memory.
func (e *Engine) CountRequests() {
	e.watchers.counting.Store(true)
	e.watchers.any.Store(true)
}

// Metrics returns the state of the engine.
func (e *Engine) Metrics() Metrics {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := Metrics{Store: StoreMetrics(e.decider.StoreStatus()), Reloads: e.reloads}
	version := e.decider.Version()
	for _, compiled := range version.Plan.Policies {
		totals := e.decider.Totals(version.Policy(compiled))
		policy := PolicyMetrics{
			Name: compiled.Name, PermitsOut: totals.PermitsOut, Waiters: totals.Waiters, Keys: totals.Keys,
			Evictions: totals.Evictions, Overflows: totals.Overflows, Bans: totals.Bans, AdaptiveLimit: totals.AdaptiveLimit,
		}
		for _, tier := range totals.Tiers {
			policy.Tiers = append(policy.Tiers, TierMetrics(tier))
		}
		m.Policies = append(m.Policies, policy)
	}
	return m
}
