package benchmarks

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

// redisLimit is never reached, so that every decision goes to Redis and charges.
const redisLimit = 1_000_000_000

// redisDecider makes one decision, and fails unless it admits.
type redisDecider func(ctx context.Context, key string) error

var errRedisRefused = errors.New("refused")

func redisVerdict(admitted bool, err error) error {
	if err == nil && !admitted {
		return errRedisRefused
	}
	return err
}

func redisMust(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

var redisAlgorithms = []struct {
	name string
	core.Algorithm
}{
	{"fixed_window", core.FixedWindow{Limit: redisLimit, Window: time.Minute}},
	{"sliding_window", core.SlidingWindow{Limit: redisLimit, Window: time.Minute}},
	{"token_bucket", core.TokenBucket{Limit: redisLimit, Refill: 1000, Period: time.Minute}},
	{"concurrency", core.Concurrency{Limit: redisLimit}},
}

// redisPenstock fails closed, so that no decision made in this process can pass for one of Redis's.
func redisPenstock(b *testing.B, client redis.UniversalClient, algorithm core.Algorithm) redisDecider {
	policy := core.Policy{Name: "api", Algorithm: algorithm, Key: core.IP(), OnStoreError: core.FailReject}
	store := redisstore.New(client, "bench", redisstore.WithTimeout(5*time.Second))
	engine, err := core.New(core.Config{Policies: []core.Policy{policy}}, core.WithStore(store))
	redisMust(b, err)
	b.Cleanup(func() { engine.Close() })
	limiter, err := engine.Limiter("api")
	redisMust(b, err)
	return func(ctx context.Context, key string) error {
		lease := limiter.Try(ctx, key, 1)
		lease.Release()
		return lease.Err()
	}
}

func redisUlule(b *testing.B, client ululeredis.Client) redisDecider {
	store, err := ululeredis.NewStore(client)
	redisMust(b, err)
	limiter := ulule.New(store, ulule.Rate{Limit: redisLimit, Period: time.Minute})
	return func(ctx context.Context, key string) error {
		result, err := limiter.Get(ctx, key)
		return redisVerdict(!result.Reached, err)
	}
}

func redisRate(client redis.Cmdable) redisDecider {
	limiter, limit := redis_rate.NewLimiter(client), redis_rate.Limit{Burst: redisLimit, Rate: 1000, Period: time.Minute}
	return func(ctx context.Context, key string) error {
		result, err := limiter.Allow(ctx, key, limit)
		return redisVerdict(err == nil && result.Allowed == 1, err)
	}
}

// BenchmarkRedis compares limiters on one server. ulule has a fixed window, and redis_rate a bucket.
//
// A round trip takes twice as long whenever the system moves client and server to different
// cores, which is far more than the limiters differ. So the limiters of one load take short
// turns until each has had the -benchtime, and the sub-benchmarks only report the outcome.
// For profiles and allocations, use BenchmarkRedisSizing.
func BenchmarkRedis(b *testing.B) {
	server := redistest.Start(b)
	limiters := redisRacers(b, server.Client)
	for _, load := range []struct {
		callers, keys int
		turn          time.Duration
	}{{256, 10_000, 50 * time.Millisecond}, {256, 1, 50 * time.Millisecond}, {1, 10_000, 2 * time.Millisecond}} {
		var raced []redisRacer
		for i, limiter := range limiters {
			b.Run(fmt.Sprintf("%d_callers_%d_keys/%s", load.callers, load.keys, limiter.name), func(b *testing.B) {
				if raced == nil {
					raced = slices.Clone(limiters)
					redisRace(b, raced, load.callers, redisKeys(load.keys), load.turn)
				}
				b.ReportMetric(float64(raced[i].elapsed)/float64(raced[i].decisions), "ns/op")
				b.ReportMetric(float64(raced[i].decisions)/raced[i].elapsed.Seconds(), "decisions/s")
			})
		}
	}
}

// BenchmarkRedisDistant puts the server behind a proxy that holds each reply for a millisecond.
func BenchmarkRedisDistant(b *testing.B) {
	proxy := redistest.Start(b).Proxy()
	proxy.DelayReplies(time.Millisecond)
	limiters := redisRacers(b, proxy.Client)
	for _, callers := range []int{1, 16, 256} {
		var raced []redisRacer
		waits := make([]redisWaits, len(limiters))
		for i, limiter := range limiters {
			b.Run(fmt.Sprintf("%d_callers/%s", callers, limiter.name), func(b *testing.B) {
				if raced == nil {
					raced = slices.Clone(limiters)
					for j := range raced {
						raced[j].timed = waits[j].time(raced[j].decide)
					}
					redisRace(b, raced, callers, redisKeys(10_000), 100*time.Millisecond)
				}
				b.ReportMetric(float64(raced[i].elapsed)/float64(raced[i].decisions), "ns/op")
				b.ReportMetric(float64(raced[i].decisions)/raced[i].elapsed.Seconds(), "decisions/s")
				b.ReportMetric(waits[i].percentile(99).Seconds()*1e3, "p99-ms")
			})
		}
	}
}

// redisWaits collects how long decisions take.
type redisWaits struct {
	mu  sync.Mutex
	all []time.Duration
}

func (w *redisWaits) time(decide redisDecider) redisDecider {
	return func(ctx context.Context, key string) error {
		began := time.Now()
		err := decide(ctx, key)
		took := time.Since(began)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.all = append(w.all, took)
		return err
	}
}

func (w *redisWaits) percentile(p int) time.Duration {
	slices.Sort(w.all)
	return w.all[len(w.all)*p/100]
}

// redisRacers gives each limiter a client of its own, but for the pipelined ones.
func redisRacers(b *testing.B, connect func() *redis.Client) []redisRacer {
	pipelined, err := connect().AutoPipeline()
	redisMust(b, err)
	return []redisRacer{
		{name: "penstock", decide: redisPenstock(b, connect(), redisAlgorithms[0].Algorithm)},
		{name: "penstock_bucket", decide: redisPenstock(b, connect(), redisAlgorithms[2].Algorithm)},
		{name: "ulule", decide: redisUlule(b, connect())},
		{name: "ulule_pipelined", decide: redisUlule(b, pipelined)},
		{name: "redis_rate", decide: redisRate(connect())},
		{name: "redis_rate_pipelined", decide: redisRate(pipelined)},
	}
}

// redisRacer is a limiter, and the sum of its turns.
type redisRacer struct {
	name   string
	decide redisDecider
	// timed, if set, takes the place of decide after the warm-up.
	timed     redisDecider
	decisions int
	elapsed   time.Duration
}

func redisRace(b *testing.B, racers []redisRacer, callers int, keys []string, turn time.Duration) {
	for i, r := range racers {
		redisWarmUp(b, r.decide, keys)
		if r.timed != nil {
			racers[i].decide = r.timed
		}
	}
	each, _ := time.ParseDuration(flag.Lookup("test.benchtime").Value.String()) // a count, such as 1x, gives one turn
	for range max(each/turn, 1) {
		for _, i := range rand.Perm(len(racers)) {
			r, began := &racers[i], time.Now()
			// Reading the clock for every decision would weigh most on the fastest.
			var over atomic.Bool
			r.decisions += redisDecide(b, r.decide, callers, keys, r.decisions, func(n int) bool {
				if n%16 == 0 && time.Since(began) > turn {
					over.Store(true)
				}
				return n == 1 || !over.Load()
			})
			r.elapsed += time.Since(began)
		}
	}
}

// BenchmarkRedisSizing gives the figures in docs/redis.md. A concurrency decision includes its release.
func BenchmarkRedisSizing(b *testing.B) {
	server := redistest.Start(b)
	for _, algorithm := range redisAlgorithms {
		decide := redisPenstock(b, server.Client(), algorithm.Algorithm)
		for _, callers := range []int{1, 16, 256} {
			b.Run(fmt.Sprintf("%s/%d_callers", algorithm.name, callers), func(b *testing.B) {
				redisLoad(b, decide, callers, 10_000, server)
			})
		}
	}
	cluster := redistest.StartCluster(b)
	decide := redisPenstock(b, cluster.Client(), redisAlgorithms[0].Algorithm)
	for _, callers := range []int{256, 4096} {
		b.Run(fmt.Sprintf("cluster/%d_callers", callers), func(b *testing.B) {
			redisLoad(b, decide, callers, 10_000, cluster.Nodes...)
		})
	}
}

// BenchmarkRedisMemory reports the server's memory for each key that is in use.
func BenchmarkRedisMemory(b *testing.B) {
	const keys = 100_000
	for _, algorithm := range redisAlgorithms[:2] {
		b.Run(algorithm.name, func(b *testing.B) {
			server := redistest.Start(b)
			decide := redisPenstock(b, server.Client(), algorithm.Algorithm)
			empty := redisInfo(b, server, "Memory", "used_memory")
			for b.Loop() {
				redisDecide(b, decide, 256, redisKeys(keys), 0, redisUpTo(2*keys))
			}
			b.ReportMetric((redisInfo(b, server, "Memory", "used_memory")-empty)/keys, "redis-B/key")
		})
	}
}

func redisLoad(b *testing.B, decide redisDecider, callers, keyCount int, servers ...*redistest.Server) {
	cpuSeconds := func() (sum float64) {
		for _, server := range servers {
			sum += redisInfo(b, server, "CPU", "used_cpu_user") + redisInfo(b, server, "CPU", "used_cpu_sys")
		}
		return sum
	}
	keys := redisKeys(keyCount)
	redisWarmUp(b, decide, keys)
	before := cpuSeconds()
	b.ResetTimer()
	redisDecide(b, decide, callers, keys, 0, redisUpTo(b.N))
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "decisions/s")
	b.ReportMetric((cpuSeconds()-before)*1e9/float64(b.N), "redis-ns/op")
}

// redisWarmUp brings connections, scripts and keys into being.
func redisWarmUp(b *testing.B, decide redisDecider, keys []string) {
	redisDecide(b, decide, 256, keys, 0, redisUpTo(max(len(keys), 256)))
}

func redisUpTo(decisions int) func(int) bool { return func(n int) bool { return n <= decisions } }

// redisDecide goes round the keys from the given one while the nth decision is wanted, and returns how many it made.
func redisDecide(b *testing.B, decide redisDecider, callers int, keys []string, from int, wanted func(n int) bool) int {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for n := int(next.Add(1)); wanted(n); n = int(next.Add(1)) {
				if err := decide(context.Background(), keys[(from+n)%len(keys)]); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	return int(next.Load()) - callers // each drew one number that was not wanted
}

func redisKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "user" + strconv.Itoa(i)
	}
	return keys
}

func redisInfo(b *testing.B, server *redistest.Server, section, field string) float64 {
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	info := client.InfoMap(b.Context(), section)
	redisMust(b, info.Err())
	value, err := strconv.ParseFloat(info.Item(section, field), 64)
	redisMust(b, err)
	return value
}
