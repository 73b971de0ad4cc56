package decide

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/queue"
)

// This file works out how long a request is blocked, and whether and in which line it may wait.

// reservationTimeout is how long a request waits for reservations to be decided, under a policy with no queue.
const reservationTimeout = int64(10 * time.Second)

// Share is a request's standing in a queue that has priorities or tenants.
type Share = queue.Share

// queuePlace is where the charge would wait.
func (c *Charge) queuePlace() queue.Place {
	policy := c.Policy
	place := queue.Place{
		Gate: &policy.counters.gate, Hash: c.Hash, Cost: c.Cost,
		Limit: policy.Queue.Limit, NewestFirst: policy.Queue.NewestFirst, Concurrency: !policy.CountsOverTime(),
		Class: queue.Class{Tier: c.Tier.Name, Limit: c.ceiling(), Refill: c.Tier.Rule.Refill},
	}
	if c.Tier.Limit.Computed != nil {
		place.Class.Computed = c.Limit
	}
	if !c.hasQueue() {
		place.Limit = queue.Unlimited // it waits for reservations
	}
	if c.Share != nil {
		place.Share = *c.Share
	}
	return place
}

// hasTenant reports whether the charge's queue has to hear of its grant and its release.
func (c *Charge) hasTenant() bool { return c.Share != nil && c.Share.Weight != 0 }

// wouldOvertake looks at who waits for the request's keys, and reports whether any of them must go first.
func (d *Decider) wouldOvertake(charges []Charge, a *attempt) bool {
	var self *queue.Waiter
	if a.waiter != nil {
		self = a.waiter.queued
	}
	overtakes := false
	for i := range charges {
		c := &charges[i]
		if c.Policy.Shadow || c.Cost == 0 || a.hasTurnIn(i) || !d.room.MayHave(&c.Policy.counters.gate, c.Hash) {
			continue
		}
		if a.standings == nil {
			a.standings = make([]queue.Standing, len(charges))
		}
		place := c.queuePlace()
		a.standings[i] = d.room.Stand(&place, self)
		overtakes = overtakes || a.standings[i].Behind
	}
	return overtakes
}

// hasTurnIn reports whether the request's turn has come in the line of the charge at index i.
func (a *attempt) hasTurnIn(i int) bool { return a.turn != nil && a.waiter.line == i }

// behind reports whether the charge at index i has waiters ahead that it may not overtake.
func (a *attempt) behind(i int) bool { return a.standings != nil && a.standings[i].Behind }

// roomForAll reports whether the request could be granted without holding up any
// of the waiters ahead. They are then only waiting for the store to answer them.
func (a *attempt) roomForAll(charges []Charge) bool {
	for i := range charges {
		if c := &charges[i]; a.behind(i) && c.Used+a.standings[i].Permits+c.Cost > c.ceiling() {
			return false
		}
	}
	return true
}

// measureWait works out whether the charge at index i is blocked, and for how long.
func (a *attempt) measureWait(c *Charge, i int) {
	if !c.Policy.Shadow && (!c.Fits || a.behind(i)) {
		c.block(max(c.UntilFit, c.wait))
	}
}

// chooseLine sets a.line for a blocked request. If the request cannot wait, it
// gives the charges at fault their Reason instead, and reports false.
func (a *attempt) chooseLine(charges []Charge) bool {
	if a.turn != nil && charges[a.waiter.line].blocked {
		// It stays where it is. By the time that policy has room, the others may have too.
		a.line = a.waiter.line
		charges[a.line].Reason = charges[a.line].reasonFor(a.whyNotStay(charges, a.line))
		return charges[a.line].Reason == NotRefused
	}
	a.line = -1
	refused := false
	for i := range charges {
		c := &charges[i]
		if !c.blocked {
			continue
		}
		c.Reason = c.reasonFor(a.whyNotJoin(charges, i))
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

// mayWait reports whether the charge's policy lets it wait: in its queue, or for reservations to be decided.
func (c *Charge) mayWait() bool { return c.hasQueue() || c.undecided }

// whyNotJoin is why the blocked charge at index i cannot join its policy's line, or NotRefused.
func (a *attempt) whyNotJoin(charges []Charge, i int) Reason {
	c := &charges[i]
	if reason := c.lack(); reason != LimitReached || !a.mayQueue || !c.mayWait() {
		return reason
	}
	tooLarge := c.hasQueue() && c.Cost > c.Policy.Queue.Limit
	if tooLarge || (a.standings != nil && a.standings[i].Full) {
		return QueueFull
	}
	return a.whyNotStay(charges, i)
}

// whyNotStay is why waiting is of no use to the blocked charge at index i, or NotRefused.
func (a *attempt) whyNotStay(charges []Charge, i int) Reason {
	c := &charges[i]
	switch reason := c.lack(); {
	case reason != LimitReached:
		return reason
	case c.undecided:
		return NotRefused
	case c.reserves() && !c.hasQueue():
		return LimitReached // the reservations that it waited for have counted
	}
	certain := c.UntilFit
	if c.Policy.CountsOverTime() && a.behind(i) && !a.standings[i].Estimated {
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
		switch c := &charges[i]; {
		case c.hasQueue():
			timeout = min(timeout, c.queueTimeout())
		case c.blocked && c.undecided:
			timeout = min(timeout, reservationTimeout)
		}
	}
	return a.now + timeout
}
