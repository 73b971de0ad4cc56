package core

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core/internal/queue"
	"github.com/penstock-go/penstock/core/store"
)

// storePoll is how often the first in line looks for concurrency permits that
// were released on another instance.
const storePoll = int64(25 * time.Millisecond)

func (t *ticket) join() {
	if t.request != nil {
		t.request.Addr() // while it waits, other goroutines must not touch the request
	}
	room := t.engine.room
	t.waiter = room.NewWaiter(t, t.waiter)
	room.Join(t.waiter, t.place(), t.deadline)
}

func (t *ticket) place() queue.Place {
	c := &t.claims[t.waitsFor]
	place := queue.Place{
		Gate: &c.policy.ledger.gate, Hash: c.Hash, Cost: c.Cost,
		Limit: c.policy.queue.Limit, NewestFirst: c.policy.queue.Order == NewestFirst,
	}
	if c.policy.countsOverTime() {
		place.RetryAt = t.now + max(c.Wait, 1)
	} else if c.policy.inStore {
		place.RetryAt = t.now + storePoll
	}
	return place
}

// Attempt is the queue giving the ticket its turn.
func (t *ticket) Attempt() (place queue.Place, stays bool) {
	if !t.renew() {
		t.verdict = outdated
		return place, false
	}
	if t.attempt(store.Take, true); t.verdict != undecided {
		return place, false
	}
	return t.place(), true
}

// renew follows a reload. It reports false if the request must be decided anew.
func (t *ticket) renew() bool {
	latest := t.engine.plan.Load()
	if t.plan == latest {
		return true
	}
	for i := range t.claims {
		c := &t.claims[i]
		before := c.policy
		if !c.renew(latest) || c.policy.idle || c.tier.exempt || c.policy.shadow != before.shadow || c.policy.inStore != before.inStore {
			return false
		}
	}
	t.plan = latest
	return true
}

// await blocks until the ticket has a verdict, which may be outdated.
func (t *ticket) await(ctx context.Context) {
	select {
	case <-t.waiter.Done():
	case <-ctx.Done():
		t.engine.room.Leave(t.waiter)
		<-t.waiter.Done()
	}
	end, at := t.waiter.End()
	t.waited = time.Duration(at - t.arrived)
	switch {
	case ctx.Err() != nil:
		t.giveBack()
		t.verdict = cancelled
	case end != queue.Decided:
		t.dismissed(end)
	}
	if t.verdict != outdated {
		t.reportIfWatched()
	}
}

// dismissed refuses a ticket that the queue gave up on, with waits as of now.
func (t *ticket) dismissed(end queue.End) {
	for i := range t.claims {
		t.claims[i].MayBan = false
	}
	// Whoever comes back is a newcomer, behind all who wait.
	waiter := t.waiter
	t.waiter = nil
	t.ask(store.Check)
	t.waiter = waiter
	c := &t.claims[t.waitsFor]
	if !c.blocked {
		c.block(0)
	}
	c.reason = [...]Reason{queue.Full: QueueFull, queue.TimedOut: QueueTimeout, queue.Closed: Closed}[end]
	t.refuse()
}

// giveBack undoes a grant that will not be used.
func (t *ticket) giveBack() {
	var charged []claim
	for i := range t.claims {
		if c := &t.claims[i]; c.charged {
			c.correct(0)
			charged, c.charged = append(charged, *c), false
		}
	}
	_ = t.engine.amend(charged) // logged; nobody is left to tell
}
