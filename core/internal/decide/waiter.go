package decide

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core/internal/queue"
	"github.com/penstock-go/penstock/core/store"
)

// storePoll is how often the first in line looks for concurrency permits that
// were released on another instance.
const storePoll = int64(25 * time.Millisecond)

// Waiter is a Queued request. Other goroutines give it its turns, so it has its
// own copy of the charges, and nothing of the request itself.
type Waiter struct {
	decider *Decider
	version *Version
	charges []Charge
	client  Client

	queued            *queue.Waiter
	arrived, deadline int64
	// line is the charge in whose line it stands.
	line int
	// decision is that of the latest turn.
	decision Decision
	waited   time.Duration
}

// address is a Client that needs no request.
type address []byte

func (a address) AppendAddress(to []byte) []byte { return append(to, a...) }

// join puts a request into the line that an attempt has chosen.
func (d *Decider) join(charges []Charge, terms *Terms, a *attempt) *Waiter {
	w := &Waiter{decider: d, version: terms.Version, arrived: a.now, deadline: a.deadline(charges), line: a.line}
	w.charges = make([]Charge, len(charges))
	copy(w.charges, charges)
	if terms.Client != nil {
		w.client = address(terms.Client.AppendAddress(nil))
	}
	var rank *queue.Waiter
	if terms.Earlier != nil {
		w.arrived, rank = terms.Earlier.arrived, terms.Earlier.queued
	}
	w.queued = d.room.NewWaiter((*turn)(w), rank)
	d.room.Join(w.queued, w.place(), w.deadline)
	return w
}

func (w *Waiter) place() queue.Place {
	c := &w.charges[w.line]
	policy := c.Policy
	place := queue.Place{
		Gate: &policy.counters.gate, Hash: c.Hash, Cost: c.Cost,
		Limit: policy.Queue.Limit, NewestFirst: policy.Queue.NewestFirst,
	}
	switch {
	case policy.CountsOverTime():
		place.RetryAt = c.at + max(c.ownWait, 1)
	case policy.InStore:
		place.RetryAt = c.at + storePoll
	}
	return place
}

// turn is a Waiter as the queue sees it. Nobody else may make an attempt for it.
type turn Waiter

// Attempt is that of queue.Job.
func (t *turn) Attempt() (place queue.Place, undecided bool) {
	w := (*Waiter)(t)
	if !w.followReload() {
		w.decision = Decision{Outcome: Outdated}
		return queue.Place{}, false
	}
	a := attempt{verb: store.Take, mayQueue: true, inLine: true, client: w.client, waiter: w}
	w.decision = w.decider.attempt(context.Background(), w.charges, &a)
	if w.decision.Outcome != Queued {
		return queue.Place{}, false
	}
	w.line = a.line
	return w.place(), true
}

// followReload brings the charges up to the version in force. It reports false
// if that would take reading the request again.
func (w *Waiter) followReload() bool {
	latest := w.decider.Version()
	if w.version == latest {
		return true
	}
	for i := range w.charges {
		c := &w.charges[i]
		wasShadow := c.Policy.Shadow
		if !c.renew(latest) || c.Policy.Idle || c.Tier.Exempt || c.Policy.Shadow != wasShadow {
			return false
		}
	}
	w.version = latest
	return true
}

// OnReady has f called once, as soon as Wait would no longer block. f must not call the engine.
func (w *Waiter) OnReady(f func()) { w.decider.room.Notify(w.queued, f) }

// Wait blocks until the request is decided or ctx ends. It puts the answers into
// charges, which are those that the request was queued with.
func (w *Waiter) Wait(ctx context.Context, charges []Charge) Decision {
	select {
	case <-w.queued.Done():
	case <-ctx.Done():
		w.decider.room.Leave(w.queued)
		<-w.queued.Done()
	}
	end, at := w.queued.End()
	w.waited = time.Duration(at - w.arrived)
	decision := w.decision
	switch {
	case ctx.Err() != nil:
		w.decider.GiveBack(w.charges)
		decision = Decision{Outcome: Cancelled, Err: ctx.Err()}
	case end != queue.Decided:
		w.refuse(end)
		decision = Decision{Outcome: Refused}
	}
	copy(charges, w.charges)
	decision.Waiter = w
	return decision
}

// refuse gives a request that the queue has turned out its reason, and waits as of now.
func (w *Waiter) refuse(end queue.End) {
	// The attempt names no waiter: whoever comes back is a newcomer, behind all who wait.
	a := attempt{verb: store.Check, bans: banNone, client: w.client}
	_, _ = w.decider.ask(context.Background(), w.charges, &a) // logged; the waits of the last turn then stand
	c := &w.charges[w.line]
	if !c.blocked {
		c.block(0)
	}
	c.Reason = [...]Reason{queue.Full: QueueFull, queue.TimedOut: QueueTimeout, queue.Closed: Closed}[end]
	w.decider.startPostponedBans(context.Background(), w.charges, &a)
}

// Waited is the request's whole time in queues. A nil Waiter has not waited.
func (w *Waiter) Waited() time.Duration {
	if w == nil {
		return 0
	}
	return w.waited
}

// StoodIn reports whether the charge at index i is the one in whose line the request stood last.
func (w *Waiter) StoodIn(i int) bool { return w != nil && w.line == i }
