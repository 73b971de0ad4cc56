package queue

import (
	"math"
	"slices"
	"sync"
	"time"
)

// This file gives waiters their turns. It is called with Room.mu held, and
// releases it for the length of each attempt.
//
// One goroutine serves a line at a time. The one that brought the change, such as
// a release, hands its permits on if that is done in memory and in a moment. A
// store's round trips, and long runs of waiters, get a goroutine of their own.
// Under a manual clock nothing does, so that a test finds its waiters decided.

const (
	// borrowedTurns is how many turns in memory a goroutine gives before it goes back to its own request.
	borrowedTurns = 8
	// maxBatch is how many waiters of a line ask a store at once.
	maxBatch = 256
	// lastChance is how long an expired waiter stays in a line that keeps moving.
	lastChance = int64(50 * time.Millisecond)
)

// poke has the line's waiters try again.
func (r *Room) poke(l *line) {
	l.poked = true
	r.serveIfDue(l)
}

// serveIfDue serves a line that has been poked, unless another goroutine is at it.
func (r *Room) serveIfDue(l *line) {
	if l.poked && !l.serving && r.lines[l.key] == l {
		l.serving = true
		r.serve(l, !r.clock.IsManual())
	}
}

func (r *Room) serveApart(l *line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serve(l, false)
}

// serve decides waiters in order, until all that are left have to stay. borrowed
// says that the goroutine has work of its own to get back to.
func (r *Room) serve(l *line, borrowed bool) {
	used := int64(math.MaxInt64) // of the key's permits, as last seen
	for turns := 0; ; turns++ {
		// Stalled waiters try again only when no other can, so that they crowd out no other lane.
		if l.poked && (len(l.stalled) == 0 || l.next() == nil) {
			clear(l.stalled)
			l.poked, l.stalled = false, l.stalled[:0]
		}
		w := l.next()
		if w == nil {
			break
		}
		if borrowed && (w.remote || turns == borrowedTurns) {
			go r.serveApart(l)
			return
		}
		overdue := len(l.expired)
		if w.remote && !r.clock.IsManual() && w.fits(used) {
			used = r.attemptTogether(l, l.batch(used))
		} else {
			used = r.attempt(l, w)
		}
		r.timeOut(l, overdue)
	}
	l.serving = false
	l.stopTimer()
	if l.count == 0 {
		r.clearAway(l)
	} else {
		r.setTimer(l)
	}
}

func (w *Waiter) fits(used int64) bool { return used <= w.flow.lane.class.Limit-w.place.Cost }

// batch lists the next waiters, as many as fit beside the use that was last seen.
// As all should be granted, the order in which they reach the store does not matter.
func (l *line) batch(used int64) (batch []*Waiter) {
	type balance struct {
		held    int64
		service float64
	}
	// Each grant changes who is next. So they are entered here one by one, and then taken back.
	before := make(map[*account]balance)
	for w := l.next(); w != nil && w.fits(used) && len(batch) < maxBatch; w = l.next() {
		batch, used = append(batch, w), used+w.place.Cost
		a := w.flow.account
		if _, noted := before[a]; !noted {
			before[a] = balance{a.held, a.service}
		}
		w.flow.head = w.flow.after(w)
		w.flow.lane.flows.update(w.flow)
		a.take(&w.place)
	}
	for a, was := range before {
		a.held, a.service = was.held, was.service
		for _, f := range a.flows {
			f.rewind()
		}
		a.reorder()
	}
	return batch
}

func (r *Room) turnIn(l *line) Turn { return Turn{l.permits, r.clock.Now() - l.servedAt} }

// attempt gives one waiter its turn, and returns the key's use afterwards.
func (r *Room) attempt(l *line, w *Waiter) (used int64) {
	turn := r.turnIn(l)
	w.attempting = true
	r.mu.Unlock()
	answer := w.job.Attempt(turn)
	r.mu.Lock()
	r.conclude(l, w, &answer)
	return answer.Used
}

// attemptTogether gives waiters their turns at once, so that a store can answer them in one round trip.
func (r *Room) attemptTogether(l *line, batch []*Waiter) (used int64) {
	turn := r.turnIn(l)
	for _, w := range batch {
		w.attempting = true
	}
	r.mu.Unlock()
	answers := make([]Answer, len(batch))
	var attempts sync.WaitGroup
	for i, w := range batch {
		attempts.Go(func() { answers[i] = w.job.Attempt(turn) })
	}
	attempts.Wait()
	r.mu.Lock()
	for i, w := range batch {
		r.conclude(l, w, &answers[i])
		used = max(used, answers[i].Used)
	}
	return used
}

// conclude acts on the answer to an attempt.
func (r *Room) conclude(l *line, w *Waiter, answer *Answer) {
	w.attempting = false
	switch {
	case !answer.Undecided:
		if w.line != nil {
			r.takeOut(w)
		}
		r.finish(w, Decided)
		l.servedAt = w.endedAt
	case w.line == nil: // it was dismissed meanwhile
		r.finish(w, w.end)
	case answer.Place.lineKey() == l.key:
		w.retryAt = answer.RetryAt
		w.flow.lane.renew(answer.Place.Class)
		l.setOrder(answer.Place.NewestFirst)
		l.stalled = append(l.stalled, w)
	case w.expired:
		r.takeOut(w)
		r.finish(w, TimedOut)
	default:
		r.takeOut(w)
		r.enter(r.open(&answer.Place), w, answer.Place)
	}
}

// timeOut refuses those of the first n expired waiters that have had their last chance.
func (r *Room) timeOut(l *line, n int) {
	if n == 0 {
		return
	}
	moving, now := l.poked || l.next() != nil, r.clock.Now()
	done := 0
	for _, w := range l.expired[:n] {
		if w.line == l {
			if moving && now-w.deadline < lastChance {
				break
			}
			r.dismiss(w, TimedOut)
		}
		done++
	}
	l.expired = slices.Delete(l.expired, 0, done)
}

// setTimer has the line poked when the first of its stalled waiters wants to try again.
func (r *Room) setTimer(l *line) {
	var at int64
	for _, w := range l.stalled {
		if w.retryAt != 0 && (at == 0 || w.retryAt < at) {
			at = w.retryAt
		}
	}
	if at != 0 {
		key := l.key
		l.timer = r.clock.At(at, func() { r.Wake(key.gate, key.hash) })
	}
}
