package core_test

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/core"
)

// beat is the model's unit of time. The model walks through every beat, and keeps
// every permit apart, so that it shares none of the engine's arithmetic.
const beat = 10 * time.Millisecond

// counter is the model of one key's count.
type counter struct {
	algorithm string
	limit     int64
	// window is also a bucket's beats for each token; segment divides it.
	window, segment int64

	now     int64
	opened  int64   // a fixed window's start, or the origin of a sliding one's segments
	returns []int64 // for each permit held, the beat at which it comes back
	debt    int64
	missing int64 // from a bucket, in beats of refilling
	out     int64 // concurrency
}

func (c *counter) config() core.Algorithm {
	window := time.Duration(c.window) * beat
	switch c.algorithm {
	case "fixed":
		return core.FixedWindow{Limit: c.limit, Window: window}
	case "sliding":
		return core.SlidingWindow{Limit: c.limit, Window: window, Segments: int(c.window / c.segment)}
	case "bucket":
		return core.TokenBucket{Limit: c.limit, Refill: 3, Period: 3 * window}
	}
	return core.Concurrency{Limit: c.limit}
}

func (c *counter) clone() *counter {
	twin := *c
	twin.returns = slices.Clone(c.returns)
	return &twin
}

func (c *counter) used() int64 {
	return int64(len(c.returns)) + c.debt + (c.missing+c.window-1)/c.window + c.out
}

func (c *counter) fits(n int64) bool { return c.used()+n <= c.limit }

func (c *counter) step() {
	c.now++
	c.missing = max(c.missing-1, 0)
	back := 0
	for back < len(c.returns) && c.returns[back] == c.now {
		back++
	}
	c.returns = c.returns[back:]
	if back > 0 && c.algorithm == "fixed" {
		c.opened = c.now
	}
	for ; back > 0 && c.debt > 0; back, c.debt = back-1, c.debt-1 {
		c.returns = append(c.returns, c.now+c.window)
	}
}

// take returns the beat at which the permits come back.
func (c *counter) take(n int64) (due int64) {
	if c.used() == 0 {
		c.opened = c.now
	}
	switch c.algorithm {
	case "bucket":
		c.missing += n * c.window
		return c.now
	case "concurrency":
		c.out += n
		return 0
	case "fixed":
		due = c.opened + c.window
	case "sliding":
		due = c.now - (c.now-c.opened)%c.segment + c.window
	}
	for range n {
		c.returns = append(c.returns, due)
	}
	return due
}

func (c *counter) settle(due, reserved, actual int64) {
	if c.algorithm == "concurrency" {
		c.out -= reserved
		return
	}
	for range actual - reserved {
		if c.algorithm == "bucket" || c.used() < max(c.limit, 1) {
			c.take(1)
		} else {
			c.debt++
		}
	}
	for range reserved - actual {
		switch i := slices.Index(c.returns, due); {
		case c.algorithm == "bucket":
			c.missing = max(c.missing-c.window, 0)
		case i >= 0 && c.debt > 0:
			c.debt--
		case i >= 0:
			c.returns = slices.Delete(c.returns, i, i+1)
		}
	}
}

// beatsUntil is the wait for n permits, once those ahead have had theirs.
func (c *counter) beatsUntil(n int64, ahead []int64) int64 {
	future := c.clone()
	for _, cost := range append(ahead, n) {
		for cost = min(cost, c.limit); !future.fits(cost); {
			future.step()
		}
		future.take(cost)
	}
	return future.now - c.now
}

// modelRequest is a request as the model sees it.
type modelRequest struct {
	cost, deadline int64
	status         int // as call.status
	due            int64
	// retryAfter is set for a request that was refused on arrival.
	retryAfter time.Duration
}

// model is one key's count and queue.
type model struct {
	*counter
	queue   core.Queue
	waiting []*modelRequest // oldest first
}

func (m *model) inServiceOrder() []*modelRequest {
	order := slices.Clone(m.waiting)
	if m.queue.Order == core.NewestFirst {
		slices.Reverse(order)
	}
	return order
}

func (m *model) queued() (costs []int64, sum int64) {
	for _, q := range m.inServiceOrder() {
		costs, sum = append(costs, q.cost), sum+q.cost
	}
	return costs, sum
}

func (m *model) arrive(cost int64) *modelRequest {
	q := &modelRequest{cost: cost, deadline: m.now + int64(m.queue.Timeout/beat), status: 429}
	ahead, queued := m.queued()
	oldestFirst := m.queue.Order == core.OldestFirst
	if cost > m.limit {
		return q
	}
	if m.fits(cost) && (queued == 0 || !oldestFirst) {
		q.status, q.due = 200, m.take(cost)
		return q
	}
	wait, late := time.Second, false
	if m.algorithm != "concurrency" {
		wait = time.Duration(m.beatsUntil(cost, ahead)) * beat
		late = oldestFirst && wait > m.queue.Timeout
	}
	if cost > m.queue.Limit || (oldestFirst && queued+cost > m.queue.Limit) || late {
		q.retryAfter = wait
		return q
	}
	for ; queued+cost > m.queue.Limit; m.end(m.waiting[0], 429) {
		queued -= m.waiting[0].cost
	}
	q.status, m.waiting = 0, append(m.waiting, q)
	return q
}

func (m *model) end(q *modelRequest, status int) {
	q.status = status
	m.waiting = slices.DeleteFunc(m.waiting, func(other *modelRequest) bool { return other == q })
}

func (m *model) serve() {
	for _, q := range m.inServiceOrder() {
		switch {
		case m.fits(q.cost):
			q.due = m.take(q.cost)
			m.end(q, 200)
		case q.cost > m.limit, m.algorithm != "concurrency" && m.now+m.beatsUntil(q.cost, nil) > q.deadline:
			m.end(q, 429)
		default:
			return
		}
	}
}

func (m *model) advance(beats int64) {
	for range beats {
		m.step()
		for m.serve(); len(m.waiting) > 0 && m.waiting[0].deadline == m.now; m.serve() {
			m.end(m.waiting[0], 429)
		}
	}
}
