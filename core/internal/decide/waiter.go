package decide

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/adaptive"
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/queue"
	"github.com/penstock-go/penstock/core/store"
)

// The first in line looks again for permits that another instance may have given back.
const (
	// storePoll is for a store that will not tell of them.
	storePoll = int64(75 * time.Millisecond)
	// watchedPoll is for one that will. It finds those that came back unannounced, as when a lease lapses.
	// Each wait is up to twice as long, so that keys which began to wait together drift apart.
	watchedPoll = int64(3 * time.Second)
)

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
	var earlier *queue.Waiter
	if terms.Earlier != nil {
		w.arrived, earlier = terms.Earlier.arrived, terms.Earlier.queued
	}
	remote := slices.ContainsFunc(w.charges, func(c Charge) bool { return c.Policy.InStore })
	w.queued = d.room.NewWaiter((*job)(w), remote, earlier)
	d.room.Join(w.queued, w.charges[w.line].queuePlace(), w.deadline)
	return w
}

// retryAt is when a blocked charge that is first in line should try again unasked, or 0 for never.
func (c *Charge) retryAt() int64 {
	wait := algorithm.Never
	if c.Policy.CountsOverTime() || c.UntilFit > 0 {
		wait = max(c.UntilFit, 1)
	}
	switch {
	case c.isAdaptive():
		wait = min(wait, adaptive.ScoutPause)
	case !c.Policy.InStore || !c.awaitsRelease():
	case c.watched:
		wait = min(wait, watchedPoll+rand.Int64N(watchedPoll))
	default:
		wait = min(wait, storePoll)
	}
	if wait == algorithm.Never {
		return 0
	}
	return c.at + wait
}

// awaitsRelease reports whether the charge's room comes when another request ends, and not with time.
func (c *Charge) awaitsRelease() bool { return c.undecided || !c.Policy.CountsOverTime() }

// job is a Waiter as the queue sees it. Nobody else may make an attempt for it.
type job Waiter

// Attempt is that of queue.Job.
func (j *job) Attempt(turn queue.Turn) queue.Answer {
	w := (*Waiter)(j)
	if !w.followReload() {
		w.decision = Decision{Outcome: Outdated}
		return queue.Answer{}
	}
	a := attempt{verb: store.Take, mayQueue: true, turn: &turn, client: w.client, waiter: w}
	w.decision = w.decider.attempt(context.Background(), w.charges, &a)
	answer := queue.Answer{Used: w.charges[w.line].Used}
	if w.decision.Outcome == Queued {
		w.line = a.line
		c := &w.charges[w.line]
		answer.Undecided, answer.Place, answer.RetryAt = true, c.queuePlace(), c.retryAt()
	}
	return answer
}

// describeLines tells the store, in each step that could wait, of this engine's waiters for the key.
func (d *Decider) describeLines(charges []Charge, b *batch, a *attempt) {
	if !a.mayQueue || d.Clock.IsManual() {
		return
	}
	for n, i := range b.charges {
		c := &charges[i]
		switch {
		case a.hasTurnIn(i):
			gate, hash := &c.Policy.counters.gate, c.Hash
			b.steps[n].Line = &store.Line{
				Engine: d.noLine.Engine, Permits: a.turn.Permits, Unserved: a.turn.Unserved,
				Wake: func() { d.room.Wake(gate, hash) },
			}
		case c.hasQueue():
			b.steps[n].Line = &d.noLine
		}
	}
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
	cause := [...]Reason{queue.Full: QueueFull, queue.TimedOut: QueueTimeout, queue.Closed: Closed}[end]
	c.Reason = c.reasonFor(cause)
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
