package core_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
)

var fairQueue = core.Queue{
	Limit: 200, Timeout: time.Hour, ShareBy: core.User(),
	Weight: core.Number(core.Claim("weight"), core.Int(1)), Priority: core.Number(core.Claim("priority"), core.Int(0)),
}

// tenant sends requests at random times, however its earlier ones have fared.
type tenant struct {
	share      core.Share
	perSecond  float64
	cost       int64
	holds      time.Duration
	sent, won  int
	permitTime time.Duration
}

// compete has tenants call one key for a while, in virtual time.
func compete(t *testing.T, algorithm core.Algorithm, length time.Duration, tenants ...*tenant) {
	synctest.Test(t, func(*testing.T) {
		l := must(core.NewLimiter(core.Policy{Algorithm: algorithm, Queue: fairQueue}))
		defer l.Close()
		end := time.Now().Add(length)
		var mu sync.Mutex
		var all sync.WaitGroup
		call := func(c *tenant) {
			lease, err := l.WaitAs(ctx, "key", max(c.cost, 1), c.share)
			mu.Lock()
			c.sent++
			if err == nil {
				c.won++
			}
			if err == nil && time.Now().Before(end) {
				c.permitTime += c.holds
			}
			mu.Unlock()
			if err == nil {
				time.Sleep(c.holds)
				lease.Release()
			}
		}
		for i, c := range tenants {
			c.share.Tenant = fmt.Sprint(i)
			all.Go(func() {
				for random := rand.New(rand.NewPCG(uint64(i), 1)); time.Now().Before(end); {
					all.Go(func() { call(c) })
					time.Sleep(time.Duration(random.ExpFloat64() / c.perSecond * float64(time.Second)))
				}
			})
		}
		all.Wait()
	})
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got/want-1) > 0.1 {
		t.Errorf("%s: got %.2f, want about %.2f", what, got, want)
	}
}

func TestAFloodFromOneTenantCostsTheOthersNothing(t *testing.T) {
	for _, algorithm := range []core.Algorithm{core.Concurrency{Limit: 4}, core.TokenBucket{Limit: 4, Refill: 40, Period: time.Second}} {
		tenants := []*tenant{{perSecond: 50, holds: 100 * time.Millisecond}}
		for range 19 {
			tenants = append(tenants, &tenant{perSecond: 1, holds: 100 * time.Millisecond})
		}
		compete(t, algorithm, time.Minute, tenants...)
		for _, c := range tenants[1:] {
			equal(t, "calls granted to a modest tenant", c.won, c.sent)
		}
		near(t, "what is left for the flood", float64(tenants[0].won), (40-19)*60+200)
	}
}

func TestSlowRequestsBuyNoLargerShare(t *testing.T) {
	for _, limit := range []int64{1, 2, 10} {
		rate := float64(20 * limit)
		slow := &tenant{perSecond: rate, holds: 500 * time.Millisecond}
		quick := &tenant{perSecond: rate, holds: 100 * time.Millisecond, share: core.Share{Weight: 3}}
		compete(t, core.Concurrency{Limit: limit}, 40*time.Second, slow, quick)
		near(t, fmt.Sprint("permits held at weight 3, over those at 1, of ", limit), quick.permitTime.Seconds()/slow.permitTime.Seconds(), 3)
	}
}

func TestARateIsSharedByCost(t *testing.T) {
	dear := &tenant{perSecond: 40, cost: 5, holds: 5, share: core.Share{Weight: 2}}
	cheap := &tenant{perSecond: 100, cost: 1, holds: 1}
	compete(t, core.TokenBucket{Limit: 5, Refill: 60, Period: time.Second}, 30*time.Second, dear, cheap)
	near(t, "cost granted at weight 2, over that at 1", float64(dear.permitTime)/float64(cheap.permitTime), 2)
}

func atPriority(user string, priority int) request {
	return request{user: user, claims: map[string]any{"priority": priority}}
}

func TestAFullQueueRefusesTheLowestPriorityAndThenTheLargestTenant(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		queue := fairQueue
		queue.Limit = 4
		r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: queue}), fresh())
		running := r.expect(atPriority("ann", 0), 200)
		older, newer := r.expect(atPriority("ann", 0), 0), r.expect(atPriority("ann", 0), 0)
		bob, low := r.expect(atPriority("bob", 0), 0), r.expect(atPriority("cat", -1), 0)
		r.expect(atPriority("dan", -1), 429)

		urgent := r.expect(atPriority("ann", 1), 0)
		equal(t, "the lowest priority", low.status(), 429)
		equal(t, "its reason", low.Rejection().Reason, core.QueueFull)
		r.expect(atPriority("ann", 0), 429)
		r.expect(atPriority("eve", 0), 0)
		equal(t, "the newest of the largest tenant", newer.status(), 429)

		running.finish(200)
		equal(t, "the highest priority", urgent.status(), 200)
		equal(t, "the others", older.status()+bob.status(), 0)
	})
}

func TestOneKeyCannotTakeEveryPlace(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.User(), Queue: core.Queue{Limit: 10_000}}))
	var last *call
	for range 10_001 {
		last = r.send(request{user: "flood"})
	}
	r.expect(request{user: "ann"}, 200, 0, 0)
	equal(t, "the flood's newest waiter", last.status(), 429)
	r.expect(request{user: "flood"}, 429)
	equal(t, "waiters", r.metrics("p").Waiters, 10_000)
}

func TestOneTenantCannotTakeEveryPlace(t *testing.T) {
	for name, keyOf := range map[string]func(i int) int{"on one key": func(int) int { return 0 }, "on many keys": func(i int) int { return i }} {
		t.Run(name, func(t *testing.T) {
			queue := core.Queue{Limit: 10_000, ShareBy: core.User()}
			r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.Claim("job"), Queue: queue}))
			job := func(user string, i int) request {
				return request{user: user, claims: map[string]any{"job": fmt.Sprint(keyOf(i))}}
			}
			var last *call
			for i := 0; r.metrics("p").Waiters < 10_000; i++ {
				last = r.send(job("flood", i/2))
			}
			r.send(job("ann", -1))
			r.expect(job("ann", -1), 0)
			equal(t, "the flood's newest waiter", last.status(), 429)
			r.expect(job("flood", 0), 429)
			equal(t, "waiters", r.metrics("p").Waiters, 10_000)
		})
	}
}

func TestALowerTiersWaiterHoldsUpNoHigherTierUnderARate(t *testing.T) {
	for _, algorithm := range []core.Algorithm{perMinute(1), core.SlidingWindow{Limit: 1, Window: time.Minute}} {
		onEachStore(t, func(t *testing.T, fresh func() core.Option) {
			r := newRig(t, everywhere(core.Policy{
				Algorithm: algorithm, Key: core.Everyone(), Queue: core.Queue{Limit: 5, Timeout: time.Hour},
				Tiers: []core.Tier{{Name: "pro", When: core.Contains(core.Claim("plan"), core.Text("pro")), Limit: core.Int(3)}},
			}), fresh())
			r.expect(request{}, 200, 0)
			r.expect(request{claims: map[string]any{"plan": "pro"}}, 200, 200, 0)
		})
	}
}

func TestALowerTierHoldsUpNoHigherOne(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{
			Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: core.Queue{Limit: 5},
			Tiers: []core.Tier{{Name: "pro", When: core.Contains(core.Claim("plan"), core.Text("pro")), Limit: core.Int(3)}},
		}), fresh())
		pro := request{claims: map[string]any{"plan": "pro"}}
		running, free := r.expect(request{}, 200), r.expect(request{}, 0)
		first, second, third := r.expect(pro, 200), r.expect(pro, 200), r.expect(pro, 0)
		first.finish(200)
		equal(t, "a pro waiter behind a free one", third.status(), 200)
		for _, c := range []*call{running, second, third} {
			equal(t, "the free waiter", free.status(), 0)
			c.finish(200)
		}
		equal(t, "the free waiter in the end", free.status(), 200)
	})
}

func TestJoiningALongQueueOfMixedCostsTakesLittleMemory(t *testing.T) {
	const waiters = 10_000
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(10), Cost: costFromHeader, Queue: core.Queue{Limit: 3 * waiters, Timeout: 1000 * time.Hour}}))
	r.expect(costing(10), 200)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range int64(waiters) {
		r.expect(costing(1+i%3), 0)
	}
	runtime.ReadMemStats(&after)
	each := (after.TotalAlloc - before.TotalAlloc) / waiters
	t.Logf("%d bytes for each waiter", each)
	if each > 16<<10 {
		t.Error("joining allocates in proportion to the queue")
	}
}

func TestRetryAfterIsExactBehindManyWindowsOfWaiters(t *testing.T) {
	for _, algorithm := range []core.Algorithm{perMinute(7), core.SlidingWindow{Limit: 7, Window: time.Minute}} {
		r := newRig(t, everywhere(core.Policy{Algorithm: algorithm, Cost: core.Int(2), Queue: core.Queue{Limit: 600, Timeout: 24 * time.Hour}}))
		for range 303 {
			r.send(request{})
		}
		equal(t, "Retry-After", r.expect(request{}, 429).Rejection().RetryAfter, 101*time.Minute)
	}
}
