package redisstore

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestStallGoesOnFromTheLastAnswer(t *testing.T) {
	t.Parallel()
	for name, algorithm := range slowAlgorithms(100) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEachClock(t, func(t *testing.T, f *fleet) {
				in := f.start(quota(algorithm))
				in.admit("spent", 100)
				in.admit("ann", 10)
				in.drain()
				in.proxy.Freeze()
				expect(t, "admitted of a caller who was used up", in.admit("spent", 200), 0)
				expect(t, "admitted of one who was not", in.admit("ann", 200), 90)
				expect(t, "admitted of a new one", in.admit("bob", 30), 30)
				in.proxy.Thaw()
				expect(t, "admitted at once after the stall", in.admit("ann", 200), 0)
				in.drain()
				other := f.start(quota(algorithm))
				expect(t, "recorded", fmt.Sprint(other.used("spent"), other.used("ann"), other.used("bob")), "100 100 30")
			})
		})
	}
}

func TestUseDuringAStallIsNoDebt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a, b, c := f.start(monthly(100)), f.start(monthly(100)), f.start(monthly(100))
	for _, in := range []*instance{a, b, c} {
		in.proxy.Freeze()
		expect(t, "admitted", in.admit("ann", 90), 90)
	}
	a.proxy.Thaw()
	b.proxy.Thaw()
	a.drain()
	expect(t, "use in January", b.used("ann"), 180)

	f.clock.Advance(15 * 24 * time.Hour)
	expect(t, "admitted in February by the instance that is still cut off", c.admit("ann", 5), 5)
	a.admit("ann", 1)
	c.proxy.Thaw()
	c.drain()
	expect(t, "use in February", a.used("ann"), 6)
}

func TestLateRepliesArePutRight(t *testing.T) {
	t.Parallel()
	for name, algorithm := range slowAlgorithms(5) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEachClock(t, func(t *testing.T, f *fleet) {
				in := f.start(quota(algorithm))
				in.admit("ann", 1)
				for range 6 {
					in.drain()
					in.proxy.DelayReplies(150 * time.Millisecond)
					lease := in.Try(t.Context(), "ann", 1)
					must(t, lease.Err())
					_ = lease.Settle(0) // an error says only that it has to wait
					in.proxy.DelayReplies(0)
				}
				expect(t, "use", in.used("ann"), 1)
			})
		})
	}
}

func TestSlowRedisStillLearnsOfUse(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	slow, other := f.start(monthly(100)), f.start(monthly(100))
	other.admit("ann", 60)
	other.drain()
	slow.proxy.DelayReplies(150 * time.Millisecond)
	slow.admit("ann", 10)
	must(t, slow.store.Drain(t.Context()))
	expect(t, "recorded", other.used("ann"), 70)
	expect(t, "admitted after the late answer", slow.admit("ann", 100), 30)
}

func TestSettlementsAreKeptAndAppliedOnce(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*redistest.Proxy){
		"down":   (*redistest.Proxy).Down,
		"frozen": (*redistest.Proxy).Freeze,
		"cut":    func(p *redistest.Proxy) { p.CutReplies(1 << 30) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := newFleet(t).start(monthly(40_000))
			_ = in.Try(t.Context(), "warm", 1).Settle(2) // so that the server knows the script
			in.drain()
			lease := in.Try(t.Context(), "ann", 10)
			fail(in.proxy)
			expect(t, "the settlement waits", errors.Is(lease.Settle(50_000), core.ErrStoreUnavailable), true)
			expect(t, "admitted meanwhile", in.admit("ann", 3), 0)
			_ = in.Try(t.Context(), "bob", 10).Settle(700)
			in.proxy.Up()
			in.proxy.Thaw()
			in.proxy.CutReplies(0)
			expect(t, "ann's use", in.used("ann"), 50_000)
			expect(t, "bob's use", in.used("bob"), 700)
		})
	}
}

func TestRefundDoesNotCrossAResetAfterAStall(t *testing.T) {
	t.Parallel()
	in := newFleet(t).start(monthly(10))
	in.proxy.Freeze()
	lease := in.Try(t.Context(), "ann", 5)
	in.proxy.Thaw()
	in.drain()
	in.reset("ann")
	in.admit("ann", 3)
	_ = lease.Settle(0)
	expect(t, "use", in.used("ann"), 3)
}

func TestBansAcrossAnOutage(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	policy := core.Policy{Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}, Ban: []time.Duration{time.Hour}}
	a, b := f.start(policy), f.start(policy)
	a.admit("lifted", 3)
	a.admit("banned", 3)
	a.drain()
	b.reset("lifted")
	f.clock.Advance(2 * time.Minute)
	expect(t, "admitted after the ban was lifted", a.admit("lifted", 1), 1)

	a.proxy.Down()
	expect(t, "admitted in the outage", a.admit("lifted", 1), 1)
	expect(t, "the wait of a ban that stands", a.Try(t.Context(), "banned", 1).RetryAfter(), 58*time.Minute)
	a.admit("new", 3)
	a.proxy.Up()
	a.drain()
	expect(t, "a ban from the outage, on another instance", b.stats("new").BannedUntil.Sub(f.clock.Now()), time.Hour)
}

func TestPermitsAcrossAnOutage(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	in, other := f.start(quota(core.Concurrency{Limit: 2})), f.start(quota(core.Concurrency{Limit: 2}))
	before := in.Try(t.Context(), "ann", 1)
	in.proxy.Freeze()
	for range 5 {
		lease := in.Try(t.Context(), "ann", 1)
		must(t, lease.Err())
		lease.Release()
	}
	during := in.Try(t.Context(), "ann", 1)
	expect(t, "admitted beside its own two", in.admit("ann", 1), 0)
	in.proxy.Thaw()
	in.drain()
	redistest.Eventually(t, "Redis has both permits", func() bool { return other.used("ann") == 2 })
	before.Release()
	during.Release()
	expect(t, "permits out", in.used("ann"), 0)
	f.clock.Advance(time.Minute)
	expect(t, "keys left in memory", in.engine.Metrics().Policies[0].Keys, 0)
}

func TestCallerWhoGivesUpIsNotCharged(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := server.Proxy()
	s := patient(proxy.Client(), "test")
	for range 2 * calmAfter {
		do(t, s, take(hourly, "ann", 1000))
	}
	proxy.Freeze()
	hurried, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	err := s.Do(hurried, []*store.Op{take(hourly, "ann", 1000), take(permits, "ann", 1)}, serverTime)
	expect(t, "the error is the context's", errors.Is(err, context.DeadlineExceeded), true)
	proxy.Thaw()
	do(t, s, take(hourly, "behind it", 1))
	drain(t, s)
	expect(t, "use", used(t, server.Client(), hourly, "ann"), 2*calmAfter)
	expect(t, "permits out", used(t, server.Client(), permits, "ann"), 0)
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	in := newFleet(t).start(monthly(1e6))
	early, late := in.Try(t.Context(), "ann", 1), in.Try(t.Context(), "ann", 1)
	in.proxy.Freeze()
	in.admit("ann", 1000)
	_ = early.Settle(10)
	expect(t, "tasks for 1,000 grants of one key", in.store.owed[0].Load() <= 1, true)

	in.store.owed[0].Add(maxBacklog) // as a flood of new keys would
	expect(t, "admitted with a full backlog", in.admit("bob", 1), 1)
	_ = late.Settle(100)
	in.store.owed[0].Add(-maxBacklog)
	in.proxy.Thaw()
	expect(t, "use of the keys", fmt.Sprint(in.used("ann"), in.used("bob")), "1110 0")
}

func TestHealthIsKnownWithoutTraffic(t *testing.T) {
	t.Parallel()
	in := newFleet(t).start(monthly(1))
	in.admit("ann", 1)
	in.proxy.Freeze()
	redistest.Eventually(t, "the failure shows", func() bool { return in.engine.Metrics().Store.Failing })
	in.proxy.Thaw()
	redistest.Eventually(t, "the recovery shows", func() bool { return !in.engine.Metrics().Store.Failing })
}

func TestInstanceThatStartsInAnOutageRecordsItsUse(t *testing.T) {
	t.Parallel()
	onEachClock(t, func(t *testing.T, f *fleet) {
		proxy := f.Proxy()
		proxy.Down()
		in := f.startUnchecked(proxy.Client(), quota(slowAlgorithms(10)["sliding"]))
		expect(t, "admitted", in.admit("ann", 12), 10)
		proxy.Up()
		expect(t, "use", in.used("ann"), 10)
	})
}

func TestInstancesPutBackWhatTheyKnowUnasked(t *testing.T) {
	t.Parallel()
	onEachClock(t, func(t *testing.T, f *fleet) {
		witness, stranger := f.start(monthly(2)), f.start(monthly(2))
		for i := range 100 {
			witness.admit(fmt.Sprint(i), 2)
		}
		witness.drain()
		f.Do("flushall")
		for i := range 100 {
			redistest.Eventually(t, "the count is back", func() bool { return stranger.used(fmt.Sprint(i)) == 2 })
		}
	})
}
