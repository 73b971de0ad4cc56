package core_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// TestQueuesUnderFire runs requests through three queues in every order, with
// cancellations and reloads, in real goroutines on synctest's clock.
func TestQueuesUnderFire(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) { queuesUnderFire(t, seed) })
	}
}

func queuesUnderFire(t *testing.T, seed uint64) {
	config := func(queueLimit int64) core.Config {
		queue := func(order core.QueueOrder) core.Queue {
			return core.Queue{Limit: queueLimit, Order: order, Timeout: 300 * time.Millisecond}
		}
		return core.Config{
			Policies: []core.Policy{
				{Name: "a", Algorithm: core.Concurrency{Limit: 3}, Key: core.Everyone(), Queue: queue(core.OldestFirst)},
				{Name: "b", Algorithm: core.Concurrency{Limit: 2}, Key: core.Everyone(), Queue: queue(core.NewestFirst)},
				{Name: "t", Algorithm: core.TokenBucket{Limit: 5, Refill: 100, Period: time.Second}, Key: core.Everyone(), Queue: queue(core.OldestFirst)},
			},
			Routes: []core.Route{
				{Pattern: "/ab", Policies: []string{"a", "b"}}, {Pattern: "/ba", Policies: []string{"b", "a"}},
				{Pattern: "/at", Policies: []string{"a", "t"}}, {Pattern: "/tba", Policies: []string{"t", "b", "a"}},
			},
		}
	}
	r := newRig(t, config(10), core.WithClock(nil))
	limits := map[rune]int64{'a': 3, 'b': 2}
	running := map[rune]*atomic.Int64{'a': {}, 'b': {}, 't': {}}
	var tokens, served atomic.Int64
	var workers sync.WaitGroup
	began := time.Now()
	for worker := range uint64(30) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, worker))
			pause := func(most int) time.Duration { return time.Duration(random.IntN(most)) * time.Millisecond }
			for range 40 {
				if random.IntN(50) == 0 {
					if err := r.Reload(config(5 + random.Int64N(20))); err != nil {
						t.Error(err)
					}
				}
				names := []string{"ab", "ba", "at", "tba"}[random.IntN(4)]
				c := r.send(request{target: "/" + names})
				if c.outcome == driver.Queued {
					patient, cancel := context.WithTimeout(ctx, pause(500))
					c.outcome = c.Wait(patient)
					cancel()
				}
				if c.outcome != driver.Admitted {
					time.Sleep(pause(30))
					continue
				}
				served.Add(1)
				for _, name := range names {
					if n := running[name].Add(1); name == 't' {
						if most := 5 + int64(time.Since(began)/(10*time.Millisecond)); tokens.Add(1) > most {
							t.Errorf("seed %d: more than %d tokens granted", seed, most)
						}
					} else if n > limits[name] {
						t.Errorf("seed %d: %d running under %c", seed, n, name)
					}
				}
				time.Sleep(pause(10))
				for _, name := range names {
					running[name].Add(-1)
				}
				c.finish(http.StatusOK)
			}
		})
	}
	workers.Wait()
	if served.Load() < 200 {
		t.Errorf("seed %d: only %d of 1,200 requests were served", seed, served.Load())
	}
	for _, m := range r.Metrics().Policies {
		equal(t, m.Name+": permits out", m.PermitsOut, 0)
		equal(t, m.Name+": waiters", m.Waiters, 0)
		if m.Name != "t" {
			equal(t, m.Name+": used", must(must(r.Budget(m.Name, core.Caller{})).Stats()).Used, 0)
		}
	}
}
