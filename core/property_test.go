package core_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

var costFromHeader = core.Number(core.Header("Cost"), core.Int(1))

func costing(n int64) request { return request{header: http.Header{"Cost": {fmt.Sprint(n)}}} }

// TestAgainstModel holds the engine equal to a plain model after every step of
// random histories. The model never exceeds the limit, charges no refusal, serves
// waiters in order, and finds each Retry-After by trying every beat until it fits.
func TestAgainstModel(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		seeds := uint64(150)
		if strings.HasSuffix(t.Name(), "redis") {
			seeds = 10
		}
		for _, algorithm := range []string{"fixed", "sliding", "bucket", "concurrency"} {
			for seed := range seeds {
				t.Run(fmt.Sprint(algorithm, "/", seed), func(t *testing.T) { newHistory(t, algorithm, seed, fresh()).run(150) })
			}
		}
	})
}

// history is an engine and a model that go through the same steps.
type history struct {
	*rig
	random   *rand.Rand
	model    *model
	open     []pair
	steps    []string
	indebted bool
}

type pair struct {
	call  *call
	model *modelRequest
}

func newHistory(t *testing.T, algorithm string, seed uint64, store core.Option) *history {
	random := rand.New(rand.NewPCG(seed, 1))
	segment := 1 + random.Int64N(4)
	m := &model{
		counter: &counter{algorithm: algorithm, limit: 1 + random.Int64N(6), segment: segment, window: segment * (1 + random.Int64N(5))},
		queue:   core.Queue{Limit: random.Int64N(8), Order: core.OldestFirst, Timeout: time.Duration(1+random.IntN(40)) * beat},
	}
	if random.IntN(3) == 0 {
		m.queue.Order, m.queue.Timeout = core.NewestFirst, time.Hour
	}
	h := &history{random: random, model: m}
	h.rig = newRig(t, h.config(), store)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%+v with %+v:\n%s", m.config(), m.queue, strings.Join(h.steps, "\n"))
		}
	})
	return h
}

func (h *history) config() core.Config {
	p := core.Policy{Algorithm: h.model.config(), Key: core.IP(), Queue: h.model.queue, Estimate: costFromHeader}
	if h.model.algorithm == "concurrency" {
		p.Cost, p.Estimate = p.Estimate, p.Cost
	}
	return everywhere(p)
}

func (h *history) note(format string, args ...any) {
	h.steps = append(h.steps, fmt.Sprintf("beat %d: ", h.model.now)+fmt.Sprintf(format, args...))
}

func (h *history) run(steps int) {
	for range steps {
		switch roll := h.random.IntN(100); {
		case roll < 45:
			h.arrive(1 + h.random.Int64N(3)*h.random.Int64N(2))
		case roll < 72 && len(h.open) > 0:
			h.end(h.random.IntN(len(h.open)))
		case roll < 76 && !h.indebted:
			h.model.limit = h.random.Int64N(7)
			h.note("reload with limit %d", h.model.limit)
			h.reload(h.config())
			h.model.serve()
		case roll == 99 && (len(h.model.waiting) == 0 || h.model.algorithm != "concurrency"):
			h.advance(1500) // past a sweep
		default:
			h.advance(1 + h.random.Int64N(h.model.window))
		}
		h.compare()
	}
	for len(h.open) > 0 {
		h.end(0)
		h.compare()
	}
	equal(h.t, "permits out at the end", h.metrics("p").PermitsOut, 0)
	equal(h.t, "waiters at the end", h.metrics("p").Waiters, 0)
}

func (h *history) advance(beats int64) {
	h.note("advance %d", beats)
	h.model.advance(beats)
	h.clock.Advance(time.Duration(beats) * beat)
}

func (h *history) arrive(cost int64) {
	p := pair{h.send(costing(cost)), h.model.arrive(cost)}
	h.note("request for %d: %d", cost, p.model.status)
	equal(h.t, "status", p.call.status(), p.model.status)
	if p.model.status == http.StatusTooManyRequests {
		equal(h.t, "Retry-After", p.call.Rejection().RetryAfter, p.model.retryAfter)
	} else {
		h.open = append(h.open, p)
	}
}

// end cancels a waiter, or finishes a request at some cost.
func (h *history) end(i int) {
	p, m := h.open[i], h.model
	h.open = slices.Delete(h.open, i, i+1)
	if p.model.status == 0 {
		h.note("cancel a waiter for %d", p.model.cost)
		p.call.leave()
		m.end(p.model, 499)
	} else {
		actual := h.random.Int64N(4) * h.random.Int64N(4)
		if m.algorithm == "bucket" && p.model.due != m.now {
			actual = max(actual, p.model.cost) // late refunds have a test of their own
		}
		h.note("finish a request for %d at %d", p.model.cost, actual)
		if m.algorithm != "concurrency" {
			equal(h.t, "Settle", p.call.Admission().Settle("p", actual), nil)
		}
		p.call.finish(http.StatusOK)
		m.settle(p.model.due, p.model.cost, actual)
	}
	m.serve()
}

func (h *history) compare() {
	for _, p := range h.open {
		equal(h.t, "status of an open request", p.call.status(), p.model.status)
	}
	h.open = slices.DeleteFunc(h.open, func(p pair) bool { return p.model.status == http.StatusTooManyRequests })
	stats := must(must(h.Budget("p", core.Caller{IP: "192.0.2.1"})).Stats())
	_, queued := h.model.queued()
	equal(h.t, "used", stats.Used, h.model.used())
	equal(h.t, "queued", stats.Queued, queued)
	// Debt is paid at the limit in force when the key is next seen, which the model does not follow.
	h.indebted = h.model.algorithm == "fixed" && (h.model.debt > 0 || (h.indebted && h.model.used() > 0))
}
