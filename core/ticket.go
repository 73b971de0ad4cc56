package core

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/internal/queue"
	"github.com/penstock-go/penstock/core/store"
)

type verdict uint8

const (
	granted verdict = iota
	undecided
	refused
	unavailable // the store failed, and a policy fails closed
	cancelled
	outdated // a reload took away a policy that it waited for
)

// ticket is one request's claims, decided all or nothing. It is the same for
// HTTP and for a Limiter. While it waits, it belongs to the queue.
type ticket struct {
	engine   *Engine
	plan     *plan
	claims   []claim
	mayQueue bool
	// request is nil for a Limiter, which has a key instead.
	request    *view
	limiterKey []byte

	now     int64
	verdict verdict
	// culprit is the refusing claim with the longest wait, and retryAfter the longest of any blocked claim.
	culprit    int
	retryAfter int64
	storeErr   error

	waiter            *queue.Waiter
	arrived, deadline int64
	waitsFor          int // the claim in whose line it stands
	waited            time.Duration

	// Room to work in, kept from one request to the next.
	stripe   uint64
	steps    []*keytable.Step
	ops      []*store.Op
	standing []queue.Standing // by claim; empty if nobody waits for any
}

func (t *ticket) begin(e *Engine, p *plan, mayQueue bool) {
	t.engine, t.plan, t.mayQueue = e, p, mayQueue
	t.verdict, t.waiter, t.waited = granted, nil, 0
}

// decide takes the permits, refuses, or joins a queue. After that last, only await may touch the ticket.
func (t *ticket) decide() (queued bool) {
	if t.attempt(store.Take, false); t.verdict == undecided {
		t.join()
		return true
	}
	t.reportIfWatched()
	return false
}

// attempt asks every policy once, and comes to a verdict.
func (t *ticket) attempt(verb store.Verb, inLine bool) {
	for i := range t.claims {
		c := &t.claims[i]
		// A claim that may yet wait bans nobody; nor does any, while the request has a place in a line.
		c.MayBan = c.bansOnRefusal() && (c.Shadow || (!inLine && (!t.mayQueue || !c.mayQueue())))
		c.reason = ""
	}
	if t.ask(verb); t.verdict == undecided {
		t.judge(inLine)
	}
}

// ask puts the claims to the counters, and leaves the ticket granted, unavailable or undecided.
func (t *ticket) ask(verb store.Verb) {
	t.now = t.engine.clock.Now()
	if t.lookAtQueues() {
		verb = store.Check
	}
	fits, err := t.count(verb)
	if t.storeErr = err; err != nil {
		t.verdict = unavailable
		return
	}
	t.verdict = granted
	for i := range t.claims {
		c := &t.claims[i]
		if c.blocked, c.askedAt = false, t.now; fits && verb == store.Take {
			c.grant()
		} else if t.measure(i); c.blocked {
			t.verdict = undecided
		}
	}
}

// lookAtQueues reports whether the request would overtake a waiter that it may not.
func (t *ticket) lookAtQueues() (behind bool) {
	room := t.engine.room
	t.standing = t.standing[:0]
	for i := range t.claims {
		c := &t.claims[i]
		gate := &c.policy.ledger.gate
		if c.WantSnapshot = false; c.Shadow || !room.MayHave(gate, c.Hash) {
			continue
		}
		if len(t.standing) == 0 {
			t.standing = append(t.standing, make([]queue.Standing, len(t.claims))...)
		}
		room.Ahead(gate, c.Hash, t.waiter, &t.standing[i])
		c.WantSnapshot = t.standing[i].Permits > 0 && c.policy.countsOverTime()
		behind = behind || t.standing[i].Binding
	}
	return behind
}

func (t *ticket) ahead(i int) queue.Standing {
	if len(t.standing) == 0 {
		return queue.Standing{}
	}
	return t.standing[i]
}

// measure works out whether a claim is blocked, and for how long.
func (t *ticket) measure(i int) {
	c, ahead := &t.claims[i], t.ahead(i)
	if c.Shadow || (c.Fits && !ahead.Binding) {
		return
	}
	wait := c.Wait
	if c.Snapshot != nil {
		wait = max(wait, c.Rule.WaitBehind(c.Snapshot, ahead.Runs, c.Limit, c.Cost))
	}
	c.block(wait)
}

// judge refuses a blocked request, or picks the line for it to wait in.
func (t *ticket) judge(inLine bool) {
	if t.mayQueue && t.waiter == nil {
		t.setDeadline()
	}
	if inLine && t.claims[t.waitsFor].blocked {
		// Its turn has not come, and by then the other policies may have room.
		c := &t.claims[t.waitsFor]
		if c.reason = t.cannotStay(t.waitsFor); c.reason != "" {
			t.refuse()
		}
		return
	}
	next, refuses := -1, false
	for i := range t.claims {
		c := &t.claims[i]
		if !c.blocked {
			continue
		}
		if c.reason = t.cannotJoin(i); c.reason != "" {
			refuses = true
		} else if next < 0 || c.waitsLonger(&t.claims[next]) {
			next = i
		}
	}
	if refuses {
		t.refuse()
	} else {
		t.waitsFor = next
	}
}

// waitsLonger puts time before concurrency, so that a request which waits for
// time to pass is in nobody's way when a permit comes back.
func (c *claim) waitsLonger(other *claim) bool {
	return c.policy.countsOverTime() && (!other.policy.countsOverTime() || c.wait > other.wait)
}

func (t *ticket) setDeadline() {
	timeout := algorithm.LongestWait
	for i := range t.claims {
		if c := &t.claims[i]; c.mayQueue() {
			timeout = min(timeout, int64(c.policy.queue.Timeout))
		}
	}
	t.arrived, t.deadline = t.now, t.now+timeout
}

// cannotJoin is why a blocked claim cannot wait, or "".
func (t *ticket) cannotJoin(i int) Reason {
	c, ahead := &t.claims[i], t.ahead(i)
	if reason := c.shortfall(); reason != LimitReached || !t.mayQueue || !c.mayQueue() {
		return reason
	}
	if room := c.policy.queue.Limit; c.Cost > room || (ahead.Binding && ahead.Permits+c.Cost > room) {
		return QueueFull
	}
	return t.cannotStay(i)
}

// cannotStay is why waiting is of no use to a blocked claim, or "".
func (t *ticket) cannotStay(i int) Reason {
	c := &t.claims[i]
	if reason := c.shortfall(); reason != LimitReached {
		return reason
	}
	known := c.Wait
	if c.policy.countsOverTime() && t.ahead(i).Binding {
		known = c.wait
	}
	if known > 0 && known > t.deadline-t.now {
		return QueueTimeout
	}
	return ""
}

// refuse makes final the reasons that the claims hold, starting the bans that were put off.
func (t *ticket) refuse() {
	again := false
	for i := range t.claims {
		c := &t.claims[i]
		due := c.reason != "" && c.reason != Closed && c.bansOnRefusal() && !c.MayBan && c.BanLeft == 0
		c.MayBan, again = due, again || due
	}
	if again {
		t.ask(store.Check)
	}
	t.verdict, t.culprit, t.retryAfter = refused, -1, 0
	for i := range t.claims {
		c := &t.claims[i]
		if c.blocked {
			t.retryAfter = max(t.retryAfter, c.wait)
		}
		if c.reason != "" && (t.culprit < 0 || c.wait > t.claims[t.culprit].wait) {
			t.culprit = i
		}
	}
}
