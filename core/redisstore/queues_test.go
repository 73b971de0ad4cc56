package redisstore_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// These tests run on the system's clock, as queues use goroutines of their own only
// there. They count round trips and turns, and assert nothing of speed.

// instance is an engine with a policy that queues, and a connection to Redis of its own.
type instance struct {
	*core.Limiter
	engine *core.Engine
}

// plainStore hides a store's lists, so that the engine makes no calls to poll them.
type plainStore struct{ store.Store }

func newInstance(t testing.TB, client redis.UniversalClient, algorithm core.Algorithm) instance {
	t.Helper()
	policy := core.Policy{Name: "p", Algorithm: algorithm, Key: core.IP(), Queue: core.Queue{Limit: 1000, Timeout: time.Hour}}
	other := core.Policy{Name: "other", Algorithm: core.FixedWindow{Limit: 1e9, Window: time.Hour}, Key: core.IP()}
	shared := plainStore{redisstore.New(client, "queues", redisstore.WithTimeout(time.Minute))}
	engine, err := core.New(core.Config{Policies: []core.Policy{policy, other}}, core.WithStore(shared))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	limiter, err := engine.Limiter("p")
	if err != nil {
		t.Fatal(err)
	}
	return instance{limiter, engine}
}

// queue starts n calls of Wait, and returns once they all wait.
func (in instance) queue(t testing.TB, n int, key func(i int) string) <-chan *core.Lease {
	t.Helper()
	leases := make(chan *core.Lease, n)
	for i := range n {
		go func() {
			lease, _ := in.Wait(t.Context(), key(i), 1)
			leases <- lease
		}()
	}
	redistest.Eventually(t, "all to wait", func() bool { return in.engine.Metrics().Policies[0].Waiters == int64(n) })
	return leases
}

func oneKey(int) string { return "key" }

// callsOf is how often the server has run a command.
func callsOf(t *testing.T, server *redistest.Server, command string) int {
	t.Helper()
	stats, err := server.Do("info", "commandstats").Text()
	if err != nil {
		t.Fatal(err)
	}
	var calls int
	if match := regexp.MustCompile(`cmdstat_` + command + `:calls=(\d+)`).FindStringSubmatch(stats); match != nil {
		calls, _ = strconv.Atoi(match[1])
	}
	return calls
}

func TestWaitersAreGrantedInBatchesAndNotByTheRelease(t *testing.T) {
	server := redistest.Start(t)
	proxy := server.Proxy()
	in := newInstance(t, proxy.Client(), core.Concurrency{Limit: 200})
	all := in.Try(t.Context(), "key", 200)
	leases := in.queue(t, 200, oneKey)
	proxy.DelayReplies(20 * time.Millisecond)
	before := callsOf(t, server, "evalsha")
	all.Release()
	if waiting := in.engine.Metrics().Policies[0].Waiters; waiting == 0 {
		t.Error("Release returned only when every waiter had had its turn")
	}
	for range 200 {
		if err := (<-leases).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if calls := callsOf(t, server, "evalsha") - before; calls > 40 {
		t.Errorf("200 waiters took %d calls", calls)
	}
}

// deployment is a Redis of some shape. Its primaries are the servers that run the scripts.
type deployment struct {
	primaries []*redistest.Server
	connect   func() redis.UniversalClient
}

func onEachDeployment(t *testing.T, test func(*testing.T, deployment)) {
	t.Run("single", func(t *testing.T) {
		server := redistest.Start(t)
		test(t, deployment{[]*redistest.Server{server}, func() redis.UniversalClient { return server.Client() }})
	})
	t.Run("Cluster", func(t *testing.T) {
		cluster := redistest.StartCluster(t)
		test(t, deployment{cluster.Nodes, func() redis.UniversalClient { return cluster.Client() }})
	})
	t.Run("Sentinel", func(t *testing.T) {
		set := redistest.StartSentinel(t)
		test(t, deployment{[]*redistest.Server{set.Primary}, func() redis.UniversalClient { return set.Client() }})
	})
}

func (d deployment) callsOf(t *testing.T, command string) (calls int) {
	t.Helper()
	for _, server := range d.primaries {
		calls += callsOf(t, server, command)
	}
	return calls
}

func TestIdleWaitersAreToldAndDoNotPoll(t *testing.T) {
	onEachDeployment(t, func(t *testing.T, d deployment) {
		const keys = 50
		holder, waiter := newInstance(t, d.connect(), core.Concurrency{Limit: 1}), newInstance(t, d.connect(), core.Concurrency{Limit: 1})
		var held []*core.Lease
		for i := range keys {
			held = append(held, holder.Try(t.Context(), strconv.Itoa(i), 1))
		}
		leases := waiter.queue(t, keys, strconv.Itoa)
		redistest.Eventually(t, "half a second without a poll", func() bool {
			before := d.callsOf(t, "hget")
			time.Sleep(500 * time.Millisecond)
			return d.callsOf(t, "hget") == before
		})
		var slowest time.Duration
		for _, lease := range held {
			released := time.Now()
			lease.Release()
			if err := (<-leases).Err(); err != nil {
				t.Fatal(err)
			}
			slowest = max(slowest, time.Since(released))
		}
		t.Logf("the slowest grant came %v after its release", slowest)
		if told := d.callsOf(t, "publish"); told < keys/2 {
			t.Errorf("%d of %d releases were announced", told, keys)
		}
	})
}

func TestWaitersPollWhereChannelsAreForbidden(t *testing.T) {
	server := redistest.Start(t)
	if err := server.Do("acl", "setuser", "default", "resetchannels").Err(); err != nil {
		t.Fatal(err)
	}
	holder, waiter := newInstance(t, server.Client(), core.Concurrency{Limit: 1}), newInstance(t, server.Client(), core.Concurrency{Limit: 1})
	held := holder.Try(t.Context(), "key", 1)
	leases := waiter.queue(t, 1, oneKey)
	before := callsOf(t, server, "hget")
	redistest.Eventually(t, "polls", func() bool { return callsOf(t, server, "hget") > before+5 })
	held.Release()
	if err := (<-leases).Err(); err != nil || holder.engine.Metrics().Store.Errors > 0 {
		t.Errorf("got %v, and %+v", err, holder.engine.Metrics().Store)
	}
}

func TestAFarInstanceGetsItsTurns(t *testing.T) {
	for _, algorithm := range []core.Algorithm{core.Concurrency{Limit: 1}, core.TokenBucket{Limit: 1, Refill: 1, Period: 20 * time.Millisecond}} {
		t.Run(fmt.Sprintf("%T", algorithm), func(t *testing.T) {
			server := redistest.Start(t)
			proxy := server.Proxy()
			proxy.DelayReplies(3 * time.Millisecond)
			expectTurns(t, newInstance(t, server.Client(), algorithm), newInstance(t, proxy.Client(), algorithm))
		})
	}
}

func TestInstancesTakeTurns(t *testing.T) {
	onEachDeployment(t, func(t *testing.T, d deployment) {
		expectTurns(t, newInstance(t, d.connect(), core.Concurrency{Limit: 1}), newInstance(t, d.connect(), core.Concurrency{Limit: 1}))
	})
}

// expectTurns has 15 callers on one instance compete with 3 on another.
func expectTurns(t *testing.T, busy, quiet instance) {
	const grants = 60
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var total, toBusy, toQuiet atomic.Int64
	var callers sync.WaitGroup
	call := func(in instance, served *atomic.Int64) {
		for lease, err := in.Wait(ctx, "key", 1); err == nil; lease, err = in.Wait(ctx, "key", 1) {
			served.Add(1)
			time.Sleep(15 * time.Millisecond)
			lease.Release()
			if total.Add(1) >= grants {
				stop()
			}
		}
	}
	for range 15 {
		callers.Go(func() { call(busy, &toBusy) })
	}
	for range 3 {
		callers.Go(func() { call(quiet, &toQuiet) })
	}
	callers.Wait()
	t.Logf("busy: %d, quiet: %d", toBusy.Load(), toQuiet.Load())
	if min(toBusy.Load(), toQuiet.Load()) < grants/5 {
		t.Error("one instance was starved")
	}
}

// BenchmarkBesideIdleWaiters times a call of another policy, once a millisecond, while keys have a waiter each.
func BenchmarkBesideIdleWaiters(b *testing.B) {
	for _, keys := range []int{0, 10_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			server := redistest.Start(b)
			in := newInstance(b, server.Client(), core.Concurrency{Limit: 1})
			other, err := in.engine.Limiter("other")
			if err != nil {
				b.Fatal(err)
			}
			for i := range keys {
				defer in.Try(b.Context(), strconv.Itoa(i), 1).Release()
			}
			in.queue(b, keys, strconv.Itoa)
			time.Sleep(time.Second) // the first waiters poll until they have subscribed

			var times []time.Duration
			for b.Loop() {
				time.Sleep(time.Millisecond)
				start := time.Now()
				other.Try(b.Context(), "key", 1)
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(times[len(times)/2].Microseconds()), "median-µs")
			b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
		})
	}
}
