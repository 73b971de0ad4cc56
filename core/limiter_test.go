package core_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

func TestLimiterAllocatesNothing(t *testing.T) {
	for _, algorithm := range []core.Algorithm{
		perMinute(50),
		core.SlidingWindow{Limit: 50, Window: time.Minute},
		core.TokenBucket{Limit: 50, Refill: 1, Period: time.Minute},
		core.Concurrency{Limit: 50},
	} {
		l := must(core.NewLimiter(core.Policy{Algorithm: algorithm}))
		defer l.Close()
		allocations := testing.AllocsPerRun(100, func() { l.Try(ctx, "key", 1).Release() })
		equal(t, fmt.Sprintf("%T: allocations of Try", algorithm), allocations, 0)
		allocations = testing.AllocsPerRun(40, func() {
			lease, _ := l.Wait(ctx, "other", 1)
			lease.Release()
		})
		equal(t, fmt.Sprintf("%T: allocations of Wait", algorithm), allocations, 0)
	}
}

func TestEndingALeaseTwiceIsHarmless(t *testing.T) {
	slots := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 2}, Key: core.IP()})).limiter()
	lease, _, refused := slots.Try(ctx, "key", 1), slots.Try(ctx, "key", 1), slots.Try(ctx, "key", 1)
	lease.Release()
	lease.Release()
	refused.Release()
	equal(t, "slots", available(slots), 1)

	tokens := newRig(t, everywhere(core.Policy{Algorithm: perMinute(10)})).limiter()
	lease, _ = tokens.Try(ctx, "key", 5), tokens.Try(ctx, "key", 5)
	lease.Release()
	equal(t, "Settle", errors.Join(lease.Settle(2), lease.Settle(0)), nil)
	equal(t, "tokens", available(tokens), 3)
}

func TestLimiterRefusesBadInput(t *testing.T) {
	l := newRig(t, everywhere(core.Policy{Algorithm: perMinute(10), Queue: core.Queue{Limit: 100}})).limiter()
	gone, cancel := context.WithCancel(ctx)
	cancel()
	for _, lease := range []*core.Lease{l.Try(ctx, "key", 0), l.Try(ctx, "key", -1), l.Try(ctx, "key", 1<<63-1), l.Try(gone, "key", 1)} {
		if lease.Allowed() || lease.Err() == nil || lease.RetryAfter() != 0 {
			t.Errorf("allowed %v, error %v, retry after %v", lease.Allowed(), lease.Err(), lease.RetryAfter())
		}
	}
	_, err := l.Wait(ctx, "key", 11)
	refusal, _ := errors.AsType[*core.RefusedError](err)
	equal(t, "reason", refusal.Reason, core.NeverFits)
	equal(t, "negative Settle fails", l.Try(ctx, "key", 1).Settle(-1) != nil, true)
	equal(t, "available", available(l), 9)
}

func TestLimiterKeysAreApartFromRequests(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Key: core.Everyone()}), fresh())
		r.expect(request{}, 200)
		equal(t, "allowed", r.limiter().Try(ctx, "", 1).Allowed(), true)
		equal(t, "Reset", r.limiter().Reset(ctx, ""), nil)
		equal(t, "allowed after Reset", r.limiter().Try(ctx, "", 1).Allowed(), true)
		r.expect(request{}, 429)
	})
}

func TestNoOpAndShadowLimitersAllow(t *testing.T) {
	for mode, used := range map[core.Mode]int64{core.Off: 0, core.Shadow: 1} {
		l := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Mode: mode})).limiter()
		for range 3 {
			equal(t, "Err", l.Try(ctx, "key", 1).Err(), nil)
		}
		equal(t, "used", must(l.Stats(ctx, "key")).Used, used)
	}
}
