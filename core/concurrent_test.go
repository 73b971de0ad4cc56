package core_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// stackedOp takes from a budget of everyone's and from one user's, or gives back.
type stackedOp struct {
	user    int
	permits int64 // below 0 to give back
}

type stackedUse struct {
	all   int64
	users [3]int64
}

const allLimit, userLimit = 7, 4

var stackedModel = porcupine.Model{
	Init: func() any { return stackedUse{} },
	Step: func(state, input, output any) (bool, any) {
		use, op := state.(stackedUse), input.(stackedOp)
		fits := use.all+op.permits <= allLimit && use.users[op.user]+op.permits <= userLimit
		if fits {
			use.all, use.users[op.user] = use.all+op.permits, use.users[op.user]+op.permits
		}
		return fits == output.(bool), use
	},
}

// TestLinearizable checks that parallel requests behave as if they came one at a
// time. A finished request gives back to one policy after the other, so giving
// back is checked where only one of the two can refuse.
func TestLinearizable(t *testing.T) {
	algorithms := map[string]func(limit int64) core.Algorithm{
		"fixed":       perMinute,
		"sliding":     func(n int64) core.Algorithm { return core.SlidingWindow{Limit: n, Window: time.Minute} },
		"bucket":      func(n int64) core.Algorithm { return core.TokenBucket{Limit: n, Refill: 1, Period: time.Minute} },
		"concurrency": func(n int64) core.Algorithm { return core.Concurrency{Limit: n} },
	}
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for name, algorithm := range algorithms {
			for seed := range uint64(12) {
				policies := []core.Policy{
					{Name: "all", Algorithm: algorithm(allLimit), Key: core.Everyone(), Cost: costFromHeader},
					{Name: "user", Algorithm: algorithm(userLimit), Key: core.User(), Cost: costFromHeader},
				}
				for i := range policies {
					if name != "concurrency" {
						policies[i].CountStatus = []string{"401"}
					}
				}
				history := recordStacked(newRig(t, everywhere(policies...), fresh()), seed, seed%2 == 0)
				if !porcupine.CheckOperations(stackedModel, history) {
					t.Fatalf("%s, seed %d: not linearizable: %v", name, seed, history)
				}
			}
		}
	})
}

func recordStacked(r *rig, seed uint64, giveBack bool) (history []porcupine.Operation) {
	var (
		ticks   atomic.Int64
		mu      sync.Mutex
		held    []*call
		workers sync.WaitGroup
	)
	record := func(op stackedOp, do func() bool) bool {
		began := ticks.Add(1)
		ok := do()
		ended := ticks.Add(1)
		mu.Lock()
		defer mu.Unlock()
		history = append(history, porcupine.Operation{Input: op, Output: ok, Call: began, Return: ended})
		return ok
	}
	for worker := range uint64(5) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, worker))
			for range 15 {
				op := stackedOp{permits: 1 + random.Int64N(2)}
				if !giveBack {
					op.user = random.IntN(3)
				}
				q, c := costing(op.permits), (*call)(nil)
				q.user = fmt.Sprint("user", op.user)
				if record(op, func() bool { c = r.send(q); return c.status() == http.StatusOK }) {
					if !giveBack {
						mu.Lock()
						held = append(held, c)
						mu.Unlock()
						continue
					}
					record(stackedOp{op.user, -op.permits}, func() bool { c.finish(http.StatusOK); return true })
				}
			}
		})
	}
	workers.Wait()
	for _, c := range held {
		c.finish(http.StatusOK)
	}
	return history
}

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
