package core_test

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

func available(l *core.Limiter) int64 { return must(l.Stats(ctx, "key")).Available }

// A bucket that is never full has gained exactly rate times time, however it was asked in between.
func TestBucketLosesNoFraction(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		const limit = 1_000_000_000_000
		refill := 1 + random.Int64N([]int64{10, 1e6, 1e12}[random.IntN(3)])
		period := time.Millisecond + time.Duration(random.Int64N([]int64{1e6, 1e9, 34e12}[random.IntN(3)]))*time.Microsecond
		r := newRig(t, everywhere(core.Policy{Algorithm: core.TokenBucket{Limit: limit, Refill: refill, Period: period}}), core.InMemory())
		l, taken := r.limiter(), int64(0)
		l.Try(ctx, "key", limit)
		for range 20 {
			r.clock.Advance(time.Duration(random.Int64N(int64(period) / 2)))
			gained := big.NewInt(int64(r.clock.Now().Sub(start)))
			gained.Mul(gained, big.NewInt(refill)).Div(gained, big.NewInt(int64(period)))
			n := gained.Int64() - taken
			equal(t, fmt.Sprintf("available at %d per %v", refill, period), available(l), n)
			if n > 0 && l.Try(ctx, "key", n).Allowed() {
				taken += n
			}
		}
	}
}

func TestRetryAfterIsExactToTheNanosecond(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, algorithm := range []core.Algorithm{
		core.FixedWindow{Limit: 5, Window: 1001 * time.Millisecond},
		core.FixedWindow{Limit: 5, Calendar: core.Month, Timezone: must(time.LoadLocation("Australia/Lord_Howe"))},
		core.SlidingWindow{Limit: 5, Window: time.Second, Segments: 7},
		core.TokenBucket{Limit: 5, Refill: 7, Period: time.Second},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: algorithm}), core.InMemory())
		l := r.limiter()
		for range 100 {
			n := 1 + random.Int64N(5)
			lease := l.Try(ctx, "key", n)
			if !lease.Allowed() {
				r.clock.Advance(lease.RetryAfter() - 1)
				equal(t, fmt.Sprintf("%+v: allowed a nanosecond early", algorithm), l.Try(ctx, "key", n).Allowed(), false)
				r.clock.Advance(1)
				lease = l.Try(ctx, "key", n)
				equal(t, fmt.Sprintf("%+v: allowed on time", algorithm), lease.Allowed(), true)
			}
			equal(t, "Settle", lease.Settle(random.Int64N(4)*random.Int64N(8)), nil)
			r.clock.Advance(time.Duration(random.Int64N(2e8)))
		}
	}
}

func TestSegmentsDoNotDrift(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.SlidingWindow{Limit: 2, Window: 10 * time.Second}}))
	l := r.limiter()
	l.Try(ctx, "key", 1)
	for range 1000 {
		r.clock.Advance(5 * time.Second) // three of the six segments
		equal(t, "allowed", l.Try(ctx, "key", 1).Allowed(), true)
		equal(t, "wait for all", l.Try(ctx, "key", 2).RetryAfter(), 10*time.Second)
	}
}

func TestRefundNeverReachesALaterWindow(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for _, algorithm := range []core.Algorithm{
			perMinute(10),
			core.FixedWindow{Limit: 10, Calendar: core.Minute},
			core.SlidingWindow{Limit: 10, Window: time.Minute},
			core.TokenBucket{Limit: 10, Refill: 10, Period: time.Minute},
		} {
			r := newRig(t, everywhere(core.Policy{Algorithm: algorithm}), fresh())
			l := r.limiter()
			early := l.Try(ctx, "key", 8)
			r.clock.Advance(time.Minute)
			l.Try(ctx, "key", 10)
			equal(t, "Settle", early.Settle(0), nil)
			equal(t, fmt.Sprintf("%+v: available", algorithm), available(l), 0)
		}
	})
}

func TestBucketRefundsWhatItStillLacks(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.TokenBucket{Limit: 1000, Refill: 100, Period: time.Second}}))
	l := r.limiter()
	first, second := l.Try(ctx, "key", 400), l.Try(ctx, "key", 600)
	r.clock.Advance(2 * time.Second)
	equal(t, "Settle", second.Settle(500), nil)
	equal(t, "Settle", first.Settle(100), nil)
	equal(t, "available", available(l), 1000-500-100+200)
}

func TestCalendarDebtIsPaidMonthByMonth(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.FixedWindow{Limit: 10, Calendar: core.Month}}), core.InMemory())
	l := r.limiter()
	equal(t, "Settle", l.Try(ctx, "key", 1).Settle(143), nil)
	march2028 := time.Date(2028, 3, 1, 0, 0, 0, 0, time.UTC)
	equal(t, "RetryAfter", l.Try(ctx, "key", 1).RetryAfter(), march2028.Sub(start))
	r.clock.Advance(march2028.Sub(start))
	equal(t, "available", available(l), 7)
}

func TestHugeDebtSaturates(t *testing.T) {
	for _, algorithm := range []core.Algorithm{
		core.FixedWindow{Limit: 2, Window: 400 * 24 * time.Hour},
		core.FixedWindow{Limit: 2, Calendar: core.Month},
		core.SlidingWindow{Limit: 2, Window: 400 * 24 * time.Hour, Segments: 1000},
		core.TokenBucket{Limit: 2, Refill: 1, Period: 400 * 24 * time.Hour},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: algorithm}), core.InMemory())
		l := r.limiter()
		for _, lease := range []*core.Lease{l.Try(ctx, "key", 1), l.Try(ctx, "key", 1)} {
			equal(t, "Settle", lease.Settle(1<<63-1), nil)
		}
		r.clock.Advance(1000 * 24 * time.Hour)
		if lease := l.Try(ctx, "key", 1); lease.Allowed() || lease.RetryAfter() < 90*365*24*time.Hour {
			t.Errorf("%+v: allowed %v, retry after %v", algorithm, lease.Allowed(), lease.RetryAfter())
		}
	}
}

func TestClockSetBackFreesNobody(t *testing.T) {
	for _, algorithm := range []core.Algorithm{
		perMinute(2),
		core.FixedWindow{Limit: 2, Calendar: core.Minute},
		core.SlidingWindow{Limit: 2, Window: time.Minute},
		core.TokenBucket{Limit: 2, Refill: 1, Period: time.Minute},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: algorithm}))
		l := r.limiter()
		l.Try(ctx, "key", 1)
		r.clock.Advance(-time.Hour)
		equal(t, "the permit that was left", l.Try(ctx, "key", 1).Allowed(), true)
		equal(t, fmt.Sprintf("%+v: RetryAfter", algorithm), l.Try(ctx, "key", 1).RetryAfter(), time.Hour+time.Minute)
	}
}

func TestRefundNeverCrossesAReset(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for _, algorithm := range []core.Algorithm{
			perMinute(10),
			core.FixedWindow{Limit: 10, Calendar: core.Hour},
			core.SlidingWindow{Limit: 10, Window: time.Minute},
			core.TokenBucket{Limit: 10, Refill: 1, Period: time.Minute},
		} {
			r := newRig(t, everywhere(core.Policy{Algorithm: algorithm}), fresh())
			l := r.limiter()
			before := l.Try(ctx, "key", 8)
			equal(t, "Reset", l.Reset(ctx, "key"), nil)
			r.clock.Advance(30 * time.Second)
			after := l.Try(ctx, "key", 5)
			equal(t, "Settle", errors.Join(before.Settle(0), after.Settle(4)), nil)
			equal(t, fmt.Sprintf("%+v: available", algorithm), available(l), 6)
		}
	})
}

func TestCalendarResetsOnTheBoundaryByTheRealClock(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{Algorithm: core.FixedWindow{Limit: 100, Calendar: core.Month}}), fresh(), core.WithClock(nil))
		for range 50 {
			reset := time.Unix(must(strconv.ParseInt(r.expect(request{}, 200).header("X-RateLimit-Reset"), 10, 64)), 0)
			stats := must(must(r.Budget("p", core.Caller{IP: "192.0.2.1"})).Stats())
			for _, at := range []time.Time{reset, stats.ResetAt} {
				equal(t, "reset", at.UTC().Format("02 15:04:05.999999999"), "01 00:00:00")
			}
		}
	})
}
