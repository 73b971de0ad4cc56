package core_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestAnOverrideChangesOneCallersLimitUntilItEnds(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r, ann := newRig(t, everywhere(quotaOf(2)), fresh()), request{user: "ann"}
		r.expect(ann, 200, 200, 429)
		until := start.Add(time.Hour)
		must(0, r.annBudget().Override(5, until))
		equal(t, "the header", r.expect(ann, 200).header("X-RateLimit-Limit"), "5")
		r.expect(request{user: "bob"}, 200, 200, 429)

		r.reload(everywhere(quotaOf(3)))
		stats := must(r.annBudget().Stats())
		equal(t, "stats", stats, core.Stats{Limit: 5, Used: 3, Available: 2, ResetAt: stats.ResetAt, OverrideUntil: until})
		r.expect(ann, 200)
		r.clock.Advance(time.Hour)
		equal(t, "the header at the end", r.expect(ann, 429).header("X-RateLimit-Limit"), "3")

		must(0, r.annBudget().Override(100, start.AddDate(9000, 0, 0)))
		r.expect(ann, 200)
		must(0, r.annBudget().ClearOverride())
		must(0, r.annBudget().ClearOverride())
		r.expect(ann, 429)
		equal(t, "no override", must(r.annBudget().Stats()).OverrideUntil, time.Time{})
	})
}

func TestAnOverrideOfALimitersKey(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.IP()}), fresh())
		must(0, must(r.Budget("p", core.Caller{LimiterKey: "job"})).Override(3, start.Add(time.Hour)))
		lease := r.limiter().Try(ctx, "job", 3)
		defer lease.Release()
		equal(t, "allowed", lease.Allowed(), true)
		equal(t, "another key", r.limiter().Try(ctx, "other", 3).Allowed(), false)
	})
}

func TestAnOverrideScalesABucket(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		open := func() (*rig, *core.Budget, func(int64) *core.Lease) {
			r := newRig(t, everywhere(core.Policy{Algorithm: core.TokenBucket{Limit: 10, Refill: 1, Period: time.Minute}}), fresh())
			return r, must(r.Budget("p", core.Caller{LimiterKey: "k"})), func(n int64) *core.Lease { return r.limiter().Try(ctx, "k", n) }
		}
		for limit, perToken := range map[int64]time.Duration{1000: 600 * time.Millisecond, 15: 40 * time.Second, 2: 5 * time.Minute} {
			r, budget, try := open()
			equal(t, "the ordinary burst", try(10).Allowed(), true)
			must(0, budget.Override(limit, start.Add(time.Hour)))
			if limit < 10 {
				equal(t, "a lower limit locks nobody out", try(1).RetryAfter(), perToken)
			}
			r.clock.Advance(10 * time.Minute)
			equal(t, "the whole new limit", try(limit).Allowed(), true)
			for range 4 {
				r.clock.Advance(perToken / 5) // sweeps must not take the bucket for full
			}
			equal(t, "the wait for a token", try(1).RetryAfter(), perToken/5)
		}

		for name, end := range map[string]func(*rig, *core.Budget){
			"it runs out":   func(r *rig, _ *core.Budget) { r.clock.Advance(time.Millisecond) },
			"it is cleared": func(_ *rig, b *core.Budget) { must(0, b.ClearOverride()) },
		} {
			for _, idle := range []time.Duration{0, time.Hour} {
				r, budget, try := open()
				must(0, budget.Override(1000, start.Add(time.Millisecond)))
				equal(t, "the burst", try(1000).Allowed(), true)
				end(r, budget)
				r.clock.Advance(idle)
				equal(t, name+": the wait is at most one token's", try(1).RetryAfter() <= time.Minute, true)
				r.clock.Advance(10 * time.Minute)
				equal(t, name+": the ordinary burst is back", try(10).Allowed(), true)
				equal(t, name+": the ordinary wait", try(1).RetryAfter(), time.Minute)
			}
		}
	})
}

func TestAnOverrideLetsAWaiterIn(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1, Timeout: time.Hour}}))
	waiter := r.expect(request{user: "ann"}, 200, 0)
	must(0, r.annBudget().Override(2, start.Add(time.Hour)))
	redistest.Eventually(t, "the waiter is admitted", func() bool { return waiter.status() == 200 })
}

func TestOverridesThatAreRefused(t *testing.T) {
	r, later := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1)})), start.Add(time.Hour)
	wantErr := func(err error, text string) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	wantErr(r.annBudget().Override(-1, later), "from 0 to")
	wantErr(r.annBudget().Override(1, start), "in the future")
	wantErr(r.annBudget().Override(1, time.Time{}), "in the future")
	for i := range 10_000 {
		must(0, must(r.Budget("p", core.Caller{User: fmt.Sprint(i)})).Override(5, later))
	}
	wantErr(r.annBudget().Override(5, later), "at most 10000")
	r.clock.Advance(time.Hour)
	must(0, r.annBudget().Override(5, later.Add(time.Hour)))

	plain := newRig(t, everywhere(quotaOf(1)), core.WithStore(struct{ store.Store }{redisStores(t)()}))
	wantErr(plain.annBudget().Override(5, later), "store.Lists")
}

func TestOverridesReachTheFleetAndSurviveItsStore(t *testing.T) {
	server := redistest.Start(t)
	proxy, cfg, later := server.Proxy(), everywhere(quotaOf(2)), start.Add(time.Hour)
	join := func() *rig { return fleetOn(t, proxy, 1, cfg, patience)[0] }
	awaitLimit := func(r *rig, want int64) {
		t.Helper()
		redistest.Eventually(t, fmt.Sprint("the limit is ", want), func() bool {
			stats, err := r.annBudget().Stats()
			return err == nil && stats.Limit == want
		})
	}
	a, b := join(), join()
	must(0, a.annBudget().Override(7, later))
	awaitLimit(b, 7)

	calls := 0
	stop := b.Observe(core.Observer{StoreCalled: func(time.Duration, error) { calls++ }})
	b.expect(request{user: "ann"}, 200, 200, 200)
	equal(t, "calls of the store", calls, 3)
	stop()

	must(0, server.Do("flushall").Err())
	awaitLimit(join(), 7)

	proxy.Down()
	equal(t, "the error", errors.Is(a.annBudget().Override(9, later), core.ErrStoreUnavailable), true)
	equal(t, "its own instance", a.send(request{user: "ann"}).header("X-RateLimit-Limit"), "9")
	proxy.Up()
	awaitLimit(b, 9)

	must(0, b.annBudget().ClearOverride())
	awaitLimit(a, 2)
	for _, key := range must(server.Do("keys", "*").StringSlice()) {
		equal(t, key+" expires", must(server.Do("pttl", key).Int64()) != -1, true)
	}
}

func TestTheLatestOverrideHoldsWhicheverInstanceMadeIt(t *testing.T) {
	fleet, later := fleetOn(t, redistest.Start(t).Proxy(), 2, everywhere(quotaOf(2)), patience), start.Add(time.Hour)
	agreeOn := func(want int64) {
		t.Helper()
		redistest.Eventually(t, fmt.Sprint("both have the limit ", want), func() bool {
			return must(fleet[0].annBudget().Stats()).Limit == want && must(fleet[1].annBudget().Stats()).Limit == want
		})
	}
	for limit := range int64(3) {
		must(0, fleet[0].annBudget().Override(10+limit, later))
	}
	must(0, fleet[1].annBudget().ClearOverride())
	agreeOn(2)
	must(0, fleet[0].annBudget().Override(5, later))
	must(0, fleet[1].annBudget().Override(6, later))
	agreeOn(6)
}

// With no manual clock, Redis's own clock picks the period.
func TestAPlanOnAClusterByTheSystemsClock(t *testing.T) {
	var events ledger
	cluster, policy := redistest.StartCluster(t), billed(2, 1, 100)
	renews := time.Now().UTC().AddDate(0, 0, 3).Truncate(time.Second)
	policy.Anchor = core.Claim("since")
	ann := core.Caller{User: "ann", Claims: map[string]any{"since": renews}}
	var fleet []*core.Engine
	for range 2 {
		shared := redisstore.New(cluster.Client(), "fleet", redisstore.WithTimeout(patience))
		engine := must(core.New(everywhere(policy), events.options(core.WithStore(shared))...))
		defer engine.Close()
		fleet = append(fleet, engine)
	}
	for i := range 4 {
		_, err := fleet[i%2].Acquire(ctx, ann, 1, "p")
		equal(t, "admitted", err == nil, i < 3)
	}
	equal(t, "events", events.drain(), "1/0 1/0 100% 1/1")
	equal(t, "the reset", must(fleet[1].Budgets(ann))[0].ResetAt.UTC(), renews)

	must(0, must(fleet[0].Budget("p", ann)).Override(10, renews))
	redistest.Eventually(t, "the other instance follows", func() bool { return must(fleet[1].Budgets(ann))[0].Available == 7 })
}
