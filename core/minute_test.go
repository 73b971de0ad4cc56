package core_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// The manual's table of what each algorithm lets through in a minute.
func TestMostCallsInAMinute(t *testing.T) {
	for algorithm, want := range map[core.Algorithm]int{
		core.FixedWindow{Limit: 10, Window: time.Minute}:                      19,
		core.SlidingWindow{Limit: 10, Window: time.Minute}:                    19,
		core.TokenBucket{Limit: 10, Refill: 10, Period: time.Minute}:          19,
		core.SlidingWindow{Limit: 10, Window: 62 * time.Second, Segments: 62}: 10,
		core.TokenBucket{Limit: 1, Refill: 10, Period: 62 * time.Second}:      10,
	} {
		most := 0
		for quiet := 100 * time.Millisecond; quiet < 70*time.Second; quiet += 700 * time.Millisecond {
			most = max(most, greedyMinute(t, algorithm, quiet))
		}
		if most != want {
			t.Errorf("%+v lets %d through, want %d", algorithm, most, want)
		}
	}
}

// greedyMinute makes one call, is quiet for a while, and then counts all that it can get in a minute.
func greedyMinute(t *testing.T, algorithm core.Algorithm, quiet time.Duration) (calls int) {
	r := newRig(t, everywhere(core.Policy{Algorithm: algorithm}))
	limiter := r.limiter()
	limiter.Try(ctx, "k", 1)
	r.clock.Advance(quiet)
	for end := r.clock.Now().Add(time.Minute); r.clock.Now().Before(end); {
		if lease := limiter.Try(ctx, "k", 1); lease.Allowed() {
			calls++
		} else {
			r.clock.Advance(lease.RetryAfter())
		}
	}
	return calls
}
