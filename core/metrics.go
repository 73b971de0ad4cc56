package core

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Result is what became of a request, as one policy saw it. A policy that had
// room for a request which another refused has no result for it.
type Result uint8

const (
	// ResultAdmitted is a request that was let through.
	ResultAdmitted Result = iota
	// ResultRefused is one that the policy refused.
	ResultRefused
	// ResultShadowRefused is one that a shadow policy had no room for.
	ResultShadowRefused
	// ResultCancelled is one that left the policy's queue.
	ResultCancelled
	// ResultUnavailable is one answered with 503, as the store failed.
	ResultUnavailable

	resultCount = iota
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
}

// TierMetrics counts the requests of one tier, from the call of CountRequests.
type TierMetrics struct {
	Name string
	// Requests is indexed by Result.
	Requests [resultCount]int64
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
	e.metered.Store(true)
	e.watched.Store(true)
}

func (e *Engine) tally(c *claim, stripe uint64, r Result) {
	if e.metered.Load() {
		c.tier.tally.add(stripe, r)
	}
}

// Metrics returns the state of the engine.
func (e *Engine) Metrics() Metrics {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := Metrics{Store: e.health.metrics(e.store != nil), Reloads: e.reloads}
	for _, p := range e.plan.Load().policies {
		a := p.ledger.accounts
		pm := PolicyMetrics{
			Name: p.name, PermitsOut: a.permitsOut.Load(), Waiters: e.room.Waiters(&p.ledger.gate), Keys: p.ledger.table.Keys(),
			Evictions: p.ledger.table.Evictions(), Overflows: a.overflows.Load(), Bans: a.bans.Load(),
		}
		for _, name := range slices.Sorted(maps.Keys(a.tallies)) {
			pm.Tiers = append(pm.Tiers, TierMetrics{name, a.tallies[name].sum()})
		}
		m.Policies = append(m.Policies, pm)
	}
	return m
}

// accounts is the totals of the policy of one name.
type accounts struct {
	name                        string
	tallies                     map[string]*tally // by tier; guarded by Engine.mu
	permitsOut, overflows, bans atomic.Int64
}

func (a *accounts) tally(tier string) *tally {
	if a.tallies == nil {
		a.tallies = make(map[string]*tally)
	}
	if a.tallies[tier] == nil {
		a.tallies[tier] = new(tally)
	}
	return a.tallies[tier]
}

// tally counts results in stripes of a cache line each, so that cores seldom share one.
type tally [8]struct {
	results [resultCount]atomic.Int64
	_       [64 - 8*resultCount]byte
}

func (t *tally) add(stripe uint64, r Result) { t[stripe%uint64(len(t))].results[r].Add(1) }

func (t *tally) sum() (total [resultCount]int64) {
	for i := range t {
		for r := range total {
			total[r] += t[i].results[r].Load()
		}
	}
	return total
}

// storeHealth follows the answers of the store.
type storeHealth struct {
	failing atomic.Bool

	mu      sync.Mutex
	errors  int64
	lastErr error
}

// record reports whether the store has just begun to fail, or stopped.
func (h *storeHealth) record(err error) (changed bool) {
	if err != nil {
		h.mu.Lock()
		h.errors, h.lastErr = h.errors+1, err
		h.mu.Unlock()
	}
	return h.failing.Load() != (err != nil) && h.failing.CompareAndSwap(err == nil, err != nil)
}

func (h *storeHealth) metrics(configured bool) StoreMetrics {
	h.mu.Lock()
	defer h.mu.Unlock()
	return StoreMetrics{configured, h.failing.Load(), h.errors, h.lastErr}
}
