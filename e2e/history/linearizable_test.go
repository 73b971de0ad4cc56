package history_test

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

const sharedLimit, userLimit = 7, 4

// operation takes from a budget of everyone's and from one user's, or gives back.
type operation struct {
	user int
	cost int64 // below 0 to give back
}

type usage struct {
	shared int64
	users  [3]int64
}

var model = porcupine.Model{
	Init: func() any { return usage{} },
	Step: func(state, input, output any) (bool, any) {
		used, op := state.(usage), input.(operation)
		fits := used.shared+op.cost <= sharedLimit && used.users[op.user]+op.cost <= userLimit
		if fits {
			used.shared += op.cost
			used.users[op.user] += op.cost
		}
		return fits == output.(bool), used
	},
}

var algorithms = map[string]func(limit int64) core.Algorithm{
	"fixed":       func(n int64) core.Algorithm { return core.FixedWindow{Limit: n, Window: time.Minute} },
	"sliding":     func(n int64) core.Algorithm { return core.SlidingWindow{Limit: n, Window: time.Minute} },
	"bucket":      func(n int64) core.Algorithm { return core.TokenBucket{Limit: n, Refill: 1, Period: time.Minute} },
	"concurrency": func(n int64) core.Algorithm { return core.Concurrency{Limit: n} },
}

// TestLinearizable checks that parallel requests behave as if they came one at a time.
func TestLinearizable(t *testing.T) {
	t.Run("memory", func(t *testing.T) { checkHistories(t, core.InMemory) })
	t.Run("redis", func(t *testing.T) {
		client := redistest.Start(t).Client()
		checkHistories(t, func() core.Option {
			return core.WithStore(redisstore.New(client, rand.Text(), redisstore.WithTimeout(30*time.Second)))
		})
	})
}

func checkHistories(t *testing.T, freshStore func() core.Option) {
	for name, algorithm := range algorithms {
		for seed := range uint64(12) {
			clock := core.NewManualClock(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			engine, err := core.New(stacked(algorithm), freshStore(), core.WithClock(clock))
			if err != nil {
				t.Fatal(err)
			}
			history := record(engine, seed, seed%2 == 0)
			engine.Close()
			if !porcupine.CheckOperations(model, history) {
				t.Fatalf("%s, seed %d: not linearizable: %v", name, seed, history)
			}
		}
	}
}

// stacked has two policies that give their cost back when a request ends.
func stacked(algorithm func(limit int64) core.Algorithm) core.Config {
	cost := core.Number(core.Header("Cost"), core.Int(1))
	policies := []core.Policy{
		{Name: "shared", Algorithm: algorithm(sharedLimit), Key: core.Everyone(), Cost: cost},
		{Name: "user", Algorithm: algorithm(userLimit), Key: core.Header("User"), Cost: cost},
	}
	for i, policy := range policies {
		if _, isConcurrency := policy.Algorithm.(core.Concurrency); !isConcurrency {
			policies[i].Estimate, policies[i].Cost = cost, core.Expr{}
		}
	}
	return core.Config{Policies: policies, Global: []string{"shared", "user"}}
}

// recorder collects operations, with the order in which they began and ended.
type recorder struct {
	ticks   atomic.Int64
	mu      sync.Mutex
	history []porcupine.Operation
}

func (r *recorder) do(op operation, perform func() bool) bool {
	began := r.ticks.Add(1)
	ok := perform()
	ended := r.ticks.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, porcupine.Operation{Input: op, Output: ok, Call: began, Return: ended})
	return ok
}

// record sends requests from several goroutines. A finished request gives back to
// one policy after the other, so giving back is tried with one user, where only
// one of the two policies can refuse. Otherwise requests stay open to the end.
func record(engine *core.Engine, seed uint64, giveBack bool) []porcupine.Operation {
	var (
		r       recorder
		workers sync.WaitGroup
		open    [5][]func() bool
	)
	middleware := httplimit.Middleware(engine)
	for worker := range open {
		workers.Go(func() {
			random := mathrand.New(mathrand.NewPCG(seed, uint64(worker)))
			for range 15 {
				op := operation{cost: 1 + random.Int64N(2)}
				if !giveBack {
					op.user = random.IntN(3)
				}
				var finish func() bool
				admitted := r.do(op, func() bool {
					finish = begin(middleware, op)
					return finish != nil
				})
				switch {
				case admitted && giveBack:
					r.do(operation{op.user, -op.cost}, finish)
				case admitted:
					open[worker] = append(open[worker], finish)
				}
			}
		})
	}
	workers.Wait()
	for _, finishers := range open {
		for _, finish := range finishers {
			finish()
		}
	}
	return r.history
}

// begin sends a request whose handler runs until finish is called. It returns nil for a refusal.
func begin(middleware func(http.Handler) http.Handler, op operation) (finish func() bool) {
	entered, leave, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	handler := middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(entered)
		<-leave
		for _, policy := range []string{"shared", "user"} {
			_ = httplimit.From(r).Settle(policy, 0) // concurrency has no estimate, and releases its permits anyway
		}
	}))
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("User", fmt.Sprint("user", op.user))
	request.Header.Set("Cost", strconv.FormatInt(op.cost, 10))
	go func() {
		defer close(ended)
		handler.ServeHTTP(httptest.NewRecorder(), request)
	}()
	select {
	case <-ended:
		return nil
	case <-entered:
		return func() bool {
			close(leave)
			<-ended
			return true
		}
	}
}
