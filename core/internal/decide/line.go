package decide

import (
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/queue"
)

// This file works out how long a request is blocked, and whether and in which line it may wait.

// wouldOvertake looks at who waits for the request's keys, and reports whether any of them must go first.
func (d *Decider) wouldOvertake(charges []Charge, a *attempt) bool {
	var self *queue.Waiter
	if a.waiter != nil {
		self = a.waiter.queued
	}
	overtakes := false
	for i := range charges {
		c := &charges[i]
		gate := &c.Policy.counters.gate
		if c.Policy.Shadow || !d.room.MayHave(gate, c.Hash) {
			continue
		}
		if a.ahead == nil {
			a.ahead = make([]queue.Standing, len(charges))
		}
		d.room.Ahead(gate, c.Hash, self, &a.ahead[i])
		overtakes = overtakes || a.ahead[i].Binding
	}
	return overtakes
}

// behind reports whether the charge at index i has waiters ahead that it may not overtake.
func (a *attempt) behind(i int) bool { return a.ahead != nil && a.ahead[i].Binding }

// measureWait works out whether the charge at index i is blocked, and for how long.
func (a *attempt) measureWait(c *Charge, i int) {
	if !c.Policy.Shadow && (!c.fits || a.behind(i)) {
		c.block(max(c.ownWait, c.wait))
	}
}

// chooseLine sets a.line for a blocked request. If the request cannot wait, it
// gives the charges at fault their Reason instead, and reports false.
func (a *attempt) chooseLine(charges []Charge) bool {
	if a.inLine && charges[a.waiter.line].blocked {
		// It stays where it is. By the time that policy has room, the others may have too.
		a.line = a.waiter.line
		charges[a.line].Reason = a.whyNotStay(charges, a.line)
		return charges[a.line].Reason == NotRefused
	}
	a.line = -1
	refused := false
	for i := range charges {
		c := &charges[i]
		if !c.blocked {
			continue
		}
		c.Reason = a.whyNotJoin(charges, i)
		refused = refused || c.Reason != NotRefused
		if a.line < 0 || c.waitsLonger(&charges[a.line]) {
			a.line = i
		}
	}
	return !refused
}

// waitsLonger puts time before concurrency, so that a request which waits for
// time to pass is in nobody's way when a permit comes back.
func (c *Charge) waitsLonger(other *Charge) bool {
	return c.Policy.CountsOverTime() && (!other.Policy.CountsOverTime() || c.wait > other.wait)
}

// whyNotJoin is why the blocked charge at index i cannot join its policy's line, or NotRefused.
func (a *attempt) whyNotJoin(charges []Charge, i int) Reason {
	c := &charges[i]
	if reason := c.Shortfall(); reason != LimitReached || !a.mayQueue || !c.hasQueue() {
		return reason
	}
	queued := c.Cost
	if a.behind(i) {
		queued += a.ahead[i].Permits
	}
	if queued > c.Policy.Queue.Limit {
		return QueueFull
	}
	return a.whyNotStay(charges, i)
}

// whyNotStay is why waiting is of no use to the blocked charge at index i, or NotRefused.
func (a *attempt) whyNotStay(charges []Charge, i int) Reason {
	c := &charges[i]
	if reason := c.Shortfall(); reason != LimitReached {
		return reason
	}
	certain := c.ownWait
	if c.Policy.CountsOverTime() && a.behind(i) {
		certain = c.wait
	}
	if certain > 0 && certain > a.deadline(charges)-a.now {
		return QueueTimeout
	}
	return NotRefused
}

// deadline is when the request stops waiting: the shortest timeout among its queues covers the whole wait.
func (a *attempt) deadline(charges []Charge) int64 {
	if a.waiter != nil {
		return a.waiter.deadline
	}
	timeout := algorithm.LongestWait
	for i := range charges {
		if charges[i].hasQueue() {
			timeout = min(timeout, int64(charges[i].Policy.Queue.Timeout))
		}
	}
	return a.now + timeout
}
