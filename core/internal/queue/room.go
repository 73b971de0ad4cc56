// Package queue keeps the requests that wait for permits.
//
// A waiter holds nothing, and stands in one line at a time: that of the policy
// which holds it up. At the head it tries all its policies at once, and moves to
// another line if that is where it is held up now. So no order of policies can
// deadlock, and waiting for one policy blocks no other's queue.
//
// Attempts run in whichever goroutine brought the change (a release, a timer),
// and outside the lock, as they may call a store.
package queue

import (
	"sync"
	"sync/atomic"
)

// MaxWaiters is how many requests one policy holds, unless its queue's limit is more.
const MaxWaiters = 10_000

// Job is a request's side of waiting.
type Job interface {
	// Attempt tries to decide the request. If it cannot, it says where to wait.
	Attempt() (place Place, undecided bool)
}

// Gate stands for one policy. The zero value is ready.
type Gate struct {
	waiters atomic.Int64
	joining int64 // guarded by Room.mu
}

// Place is where a request has to wait.
type Place struct {
	Gate *Gate
	Hash uint64
	Cost int64
	// Limit is the permits that the line holds.
	Limit       int64
	NewestFirst bool
	// RetryAt is when the head should try again unasked; 0 for never.
	RetryAt int64
}

// End is why a wait ended.
type End uint8

// The ends. Decided means that an Attempt decided the request, either way.
const (
	Decided End = iota
	Full
	TimedOut
	Left
	Closed
)

// Waiter is one waiting request.
type Waiter struct {
	job     Job
	arrival uint64
	done    chan struct{}

	// The rest is guarded by Room.mu.
	line         *line
	older, newer *Waiter
	cost         int64
	attempting   bool
	expired      bool
	ended        bool
	notify       func()
	end          End
	endedAt      int64
	timer        func()
}

// Done is closed when the wait has ended, and the job is the caller's again.
func (w *Waiter) Done() <-chan struct{} { return w.done }

// End says, after Done, why and when the wait ended.
func (w *Waiter) End() (End, int64) { return w.end, w.endedAt }

// Clock tells the time and runs timers, in Unix nanoseconds.
type Clock interface {
	Now() int64
	At(instant int64, f func()) (stop func())
}

// Room holds all the lines of an engine.
type Room struct {
	clock Clock
	// occupied counts lines by a part of their hash, so that a request whose key
	// has no waiters seldom needs the lock.
	occupied [4096]atomic.Int32
	// lineCount is the size of lines, to be read without the lock.
	lineCount atomic.Int64
	arrivals  atomic.Uint64

	mu     sync.Mutex
	lines  map[lineKey]*line
	closed bool
}

// NewRoom returns an empty room.
func NewRoom(clock Clock) *Room {
	return &Room{clock: clock, lines: make(map[lineKey]*line)}
}

// NewWaiter gives a job its rank. A job that has waited before keeps the rank it had then.
func (r *Room) NewWaiter(job Job, before *Waiter) *Waiter {
	w := &Waiter{job: job, done: make(chan struct{})}
	if before != nil {
		w.arrival = before.arrival
	} else {
		w.arrival = r.arrivals.Add(1)
	}
	return w
}

// Occupied is false if nobody waits at all. It takes no lock.
func (r *Room) Occupied() bool { return r.lineCount.Load() > 0 }

// MayHave is false if a key certainly has no waiters. It takes no lock.
func (r *Room) MayHave(gate *Gate, hash uint64) bool {
	return gate.waiters.Load() > 0 && r.occupied[hash%uint64(len(r.occupied))].Load() > 0
}

// withLine calls f, under the lock, if the key has a line.
func (r *Room) withLine(gate *Gate, hash uint64, f func(*line)) {
	if r.MayHave(gate, hash) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if l := r.lines[lineKey{gate, hash}]; l != nil {
			f(l)
		}
	}
}

// Has reports whether a key has waiters.
func (r *Room) Has(gate *Gate, hash uint64) (has bool) {
	r.withLine(gate, hash, func(*line) { has = true })
	return has
}

// Ahead fills in who would be served before self, or before a newcomer if self is nil.
func (r *Room) Ahead(gate *Gate, hash uint64, self *Waiter, s *Standing) {
	*s = Standing{Runs: s.Runs[:0]}
	r.withLine(gate, hash, func(l *line) { l.ahead(self, s) })
}

// Queued is the permits that wait for a key. Like Waiters, it counts a request
// only once its timers are set, so that a test which sees it may move the clock.
func (r *Room) Queued(gate *Gate, hash uint64) (permits int64) {
	r.withLine(gate, hash, func(l *line) { permits = max(l.permits-l.joining, 0) })
	return permits
}

// Waiters is the requests that wait for a policy.
func (r *Room) Waiters(gate *Gate) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(gate.waiters.Load()-gate.joining, 0)
}

// Wake lets a key's waiters try again.
func (r *Room) Wake(gate *Gate, hash uint64) { r.withLine(gate, hash, r.poke) }

// WakeAll lets every line try again.
func (r *Room) WakeAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := make([]*line, 0, len(r.lines))
	for _, l := range r.lines {
		lines = append(lines, l)
	}
	for _, l := range lines {
		r.poke(l)
	}
}

// Join starts a wait, which may have ended by the time it returns.
func (r *Room) Join(w *Waiter, place Place, deadline int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.enter(w, place)
	if l == nil {
		return
	}
	w.timer = r.clock.At(deadline, func() { r.expire(w) })
	l.joining += place.Cost
	place.Gate.joining++
	if l.head() == w { // a permit may have come back, unnoticed, since its last attempt
		r.poke(l)
	}
	l.joining -= place.Cost
	place.Gate.joining--
}

// Notify has f called, under the lock, once the wait has ended.
func (r *Room) Notify(w *Waiter, f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.notify = f
	if w.ended {
		f()
	}
}

// Leave ends a wait, unless an attempt under way decides it first. Done says when.
func (r *Room) Leave(w *Waiter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := w.line; l != nil {
		wasHead := l.head() == w
		r.dismiss(w, Left)
		if wasHead {
			r.poke(l)
		}
	}
}

// Close ends every wait, now and from now on.
func (r *Room) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, l := range r.lines {
		for l.oldest != nil {
			r.dismiss(l.oldest, Closed)
		}
		r.poke(l) // an empty line is only cleared away, with the lock held throughout
	}
}

// expire lets the line be served first: a permit that is due at the very deadline is in time.
func (r *Room) expire(w *Waiter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := w.line; l != nil {
		w.expired = true
		l.expired = append(l.expired, w)
		r.poke(l)
	}
}
