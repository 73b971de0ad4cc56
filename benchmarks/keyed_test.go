package benchmarks

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/didip/tollbooth/v8"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/go-chi/httprate"
	sethvargo "github.com/sethvargo/go-limiter"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/core"
)

// allow asks a limiter for one permit.
type allow func(key string) bool

var background = context.Background()

var keyedLimiters = []struct {
	name string
	make func(*testing.B) allow
}{
	{"penstock", func(b *testing.B) allow { return tryWith(loadEngine(b, policy("p", hourly(plenty)))) }},
	{"sethvargo", func(b *testing.B) allow {
		store := newSethvargo(b, plenty)
		return func(key string) bool {
			_, _, _, ok, _ := store.Take(background, key)
			return ok
		}
	}},
	{"throttled", func(*testing.B) allow {
		limiter := newThrottled(plenty)
		return func(key string) bool {
			limited, _, err := limiter.RateLimitCtx(background, key, 1)
			return !limited && err == nil
		}
	}},
	{"ulule", func(*testing.B) allow {
		limiter := newUlule(plenty)
		return func(key string) bool { return !must(limiter.Get(background, key)).Reached }
	}},
	{"tollbooth", func(*testing.B) allow {
		limiter := tollbooth.NewLimiter(plenty, nil)
		return func(key string) bool { return !limiter.LimitReached(key) }
	}},
	{"httprate", func(*testing.B) allow {
		// Its middleware's two calls, without the lock that it holds around them.
		counter := httprate.NewLocalLimitCounter(time.Hour)
		return func(key string) bool {
			window := time.Now().UTC().Truncate(time.Hour)
			used, _, _ := counter.Get(key, window, window.Add(-time.Hour))
			return used < plenty && counter.Increment(key, window) == nil
		}
	}},
	{"x_time", func(*testing.B) allow {
		return perKey(func() *rate.Limiter { return rate.NewLimiter(1, plenty) }, (*rate.Limiter).Allow)
	}},
	{"failsafe", func(*testing.B) allow {
		type limiter = ratelimiter.RateLimiter[struct{}]
		return perKey(func() limiter { return ratelimiter.NewBursty[struct{}](plenty, time.Hour) }, limiter.TryAcquirePermit)
	}},
}

func tryWith(engine *core.Engine) allow {
	limiter := must(engine.Limiter("p"))
	return func(key string) bool {
		lease := limiter.Try(background, key, 1)
		lease.Release()
		return lease.Allowed()
	}
}

// perKey gives keys to a limiter that has none, as its users would.
func perKey[L any](create func() L, try func(L) bool) allow {
	var limiters sync.Map
	return func(key string) bool {
		limiter, ok := limiters.Load(key)
		if !ok {
			limiter, _ = limiters.LoadOrStore(key, create())
		}
		return try(limiter.(L))
	}
}

func newSethvargo(b *testing.B, limit int) sethvargo.Store {
	store := must(memorystore.New(&memorystore.Config{Tokens: uint64(limit), Interval: time.Hour}))
	b.Cleanup(func() { store.Close(background) })
	return store
}

func newThrottled(limit int) *throttled.GCRARateLimiterCtx {
	quota := throttled.RateQuota{MaxRate: throttled.PerHour(limit), MaxBurst: limit - 1}
	limiter := must(throttled.NewGCRARateLimiterCtx(must(memstore.NewCtx(0)), quota))
	limiter.SetMaxCASAttemptsLimit(1000)
	return limiter
}

func newUlule(limit int) *ulule.Limiter {
	return ulule.New(memory.NewStore(), ulule.Rate{Period: time.Hour, Limit: int64(limit)})
}

// keySequence has every key once or more, in random order. Their bytes lie in
// that order too, as a request's key is in the cache when it is looked up.
func keySequence(keys int) []string {
	order := rand.New(rand.NewPCG(1, 2)).Perm(max(keys, 1<<14))
	var text strings.Builder
	for _, i := range order {
		text.WriteString(address(i%keys) + " ")
	}
	return strings.Fields(text.String())
}

// warmed has the limiter meet every key, through a copy that it may keep.
func warmed(b *testing.B, try allow, keys []string) allow {
	for _, i := range rand.New(rand.NewPCG(3, 4)).Perm(len(keys)) {
		if !try(strings.Clone(keys[i])) {
			b.Fatal("refused")
		}
	}
	return try
}

func timeKeyed(b *testing.B, try allow, keys []string) {
	warmed(b, try, keys)
	b.ReportAllocs()
	i := 0
	for b.Loop() {
		if !try(keys[i]) {
			b.Fatal("refused")
		}
		i++
		if i == len(keys) {
			i = 0
		}
	}
}

var keyCounts = []int{1, 10_000, 900_000}

func BenchmarkKeyed(b *testing.B) {
	for _, count := range keyCounts {
		keys := sync.OnceValue(func() []string { return keySequence(count) })
		for _, limiter := range keyedLimiters {
			b.Run(fmt.Sprintf("%d_keys/%s", count, limiter.name), func(b *testing.B) { timeKeyed(b, limiter.make(b), keys()) })
		}
	}
}

func BenchmarkKeyedParallel(b *testing.B) {
	keys := keySequence(10_000)
	for _, limiter := range keyedLimiters {
		b.Run("10000_keys/"+limiter.name, func(b *testing.B) {
			try := warmed(b, limiter.make(b), keys)
			var workers atomic.Int64
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for i := int(workers.Add(1)) * 7919 % len(keys); pb.Next(); {
					if !try(keys[i]) {
						b.Error("refused")
						return
					}
					i++
					if i == len(keys) {
						i = 0
					}
				}
			})
		})
	}
}
