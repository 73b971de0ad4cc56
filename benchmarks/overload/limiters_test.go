package overload

import (
	"context"
	"flag"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	netflixcore "github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	"github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/overload"
)

var measure = flag.Bool("measure", false, "run the measurements")

func skipUnlessAsked(t *testing.T) {
	if !*measure {
		t.Skip("pass -measure to run this")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Every limiter has its own defaults, but for this ceiling.
const ceiling = 2000

// acquire returns nil to refuse a request.
type acquire func() (release func())

type contender struct {
	name string
	open func(t *testing.T) acquire
}

var contenders = []contender{
	{"Penstock", func(t *testing.T) acquire {
		l := must(core.NewLimiter(core.Policy{Algorithm: core.Concurrency{Limit: ceiling, Adaptive: &core.Adaptive{}}}))
		t.Cleanup(func() { l.Close() })
		return func() func() {
			if lease := l.Try(context.Background(), "service", 1); lease.Allowed() {
				return lease.Release
			}
			return nil
		}
	}},
	{"failsafe-go", func(*testing.T) acquire {
		l := adaptivelimiter.NewBuilder[any]().WithLimits(1, ceiling, 20).Build()
		return func() func() {
			if permit, ok := l.TryAcquirePermit(); ok {
				return permit.Record
			}
			return nil
		}
	}},
	{"Gradient2", func(*testing.T) acquire {
		queueSize := func(int) int { return 4 }
		return netflix(must(limit.NewGradient2Limit("", 20, ceiling, 20, queueSize, 0.2, 600, limit.NoopLimitLogger{}, netflixcore.EmptyMetricRegistryInstance)))
	}},
	{"Vegas", func(*testing.T) acquire {
		return netflix(limit.NewDefaultVegasLimit("", limit.NoopLimitLogger{}, netflixcore.EmptyMetricRegistryInstance)) // its ceiling is 1000
	}},
}

// netflix gives a rule the windows that its library has by default.
func netflix(rule netflixcore.Limit) acquire {
	const window, leastLatency, leastSamples = int64(time.Second), int64(100 * time.Microsecond), 100
	permits := strategy.NewSimpleStrategy(rule.EstimatedLimit())
	l := must(limiter.NewDefaultLimiter(rule, window, window, leastLatency, leastSamples, permits, limit.NoopLimitLogger{}, netflixcore.EmptyMetricRegistryInstance))
	return func() func() {
		if listener, ok := l.Acquire(context.Background()); ok {
			return listener.OnSuccess
		}
		return nil
	}
}

// inTime plays a scenario against the contender, under a clock that jumps from event to event.
func (c contender) inTime(t *testing.T, s overload.Scenario, seed uint64) (answers int) {
	synctest.Test(t, func(t *testing.T) {
		answers = s.InTime(seed, clocked{time.Now(), c.open(t)})
	})
	return answers
}

// clocked brings the time to each of the simulation's instants.
type clocked struct {
	start   time.Time
	acquire acquire
}

func (c clocked) Acquire(now time.Duration) func(time.Duration) {
	time.Sleep(now - time.Since(c.start))
	release := c.acquire()
	if release == nil {
		return nil
	}
	return func(now time.Duration) {
		time.Sleep(now - time.Since(c.start))
		release()
	}
}
