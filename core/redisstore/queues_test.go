package redisstore_test

import (
	"context"
	"fmt"
	"regexp"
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

// instance is an engine with one policy, and a connection to Redis of its own.
type instance struct {
	*core.Limiter
	engine *core.Engine
}

// plainStore hides a store's lists, so that the engine makes no calls to poll them.
type plainStore struct{ store.Store }

func newInstance(t *testing.T, client *redis.Client, algorithm core.Algorithm) instance {
	t.Helper()
	policy := core.Policy{Name: "p", Algorithm: algorithm, Key: core.IP(), Queue: core.Queue{Limit: 1000, Timeout: time.Hour}}
	shared := plainStore{redisstore.New(client, "queues", redisstore.WithTimeout(time.Minute))}
	engine, err := core.New(core.Config{Policies: []core.Policy{policy}}, core.WithStore(shared))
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
func (in instance) queue(t *testing.T, n int, key func(i int) string) <-chan *core.Lease {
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

func TestIdleWaitersAreToldAndDoNotPoll(t *testing.T) {
	const keys = 50
	server := redistest.Start(t)
	holder, waiter := newInstance(t, server.Client(), core.Concurrency{Limit: 1}), newInstance(t, server.Client(), core.Concurrency{Limit: 1})
	var held []*core.Lease
	for i := range keys {
		held = append(held, holder.Try(t.Context(), strconv.Itoa(i), 1))
	}
	leases := waiter.queue(t, keys, strconv.Itoa)
	redistest.Eventually(t, "half a second without a poll", func() bool {
		before := callsOf(t, server, "hget")
		time.Sleep(500 * time.Millisecond)
		return callsOf(t, server, "hget") == before
	})
	for _, lease := range held {
		lease.Release()
		if err := (<-leases).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if told := callsOf(t, server, "publish"); told < keys/2 {
		t.Errorf("%d of %d releases were announced", told, keys)
	}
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

func TestInstancesTakeTurns(t *testing.T) {
	for _, algorithm := range []core.Algorithm{core.Concurrency{Limit: 1}, core.TokenBucket{Limit: 1, Refill: 1, Period: 20 * time.Millisecond}} {
		t.Run(fmt.Sprintf("%T", algorithm), func(t *testing.T) {
			const grants = 60
			server := redistest.Start(t)
			proxy := server.Proxy()
			proxy.DelayReplies(3 * time.Millisecond)
			near, far := newInstance(t, server.Client(), algorithm), newInstance(t, proxy.Client(), algorithm)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var total, toNear, toFar atomic.Int64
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
				callers.Go(func() { call(near, &toNear) })
			}
			for range 3 {
				callers.Go(func() { call(far, &toFar) })
			}
			callers.Wait()
			t.Logf("near: %d, far: %d", toNear.Load(), toFar.Load())
			if min(toNear.Load(), toFar.Load()) < grants/5 {
				t.Error("one instance was starved")
			}
		})
	}
}
