// Package queue keeps the requests that wait for permits.
//
// A waiter holds nothing, and stands in one line at a time: that of the policy
// which holds it up. In its turn it tries all its policies at once, and moves to
// another line if that is where it is held up now. So no order of policies can
// deadlock, and waiting for one policy blocks no other's queue.
//
// line.go has a line's structure, share.go the order of service, and serve.go
// gives the turns. Joining and leaving take time in the logarithm of the number
// of tenants, however many wait.
package queue

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// MaxWaiters is how many requests one policy holds, unless its queue's limit is more.
const MaxWaiters = 10_000

// Job is a request's side of waiting.
type Job interface {
	// Attempt tries to decide the request. It is called without the room's lock.
	Attempt(turn Turn) Answer
}

// Turn describes the line in which a waiter's turn has come.
type Turn struct {
	// Permits is what all its waiters ask for.
	Permits int64
	// Unserved is the time since one of them was last decided, or else since the line opened.
	Unserved int64
}

// Answer is the result of an attempt.
type Answer struct {
	// Undecided says that the request has to wait on, at Place.
	Undecided bool
	Place     Place
	// RetryAt is when it should try again unasked; 0 for never.
	RetryAt int64
	// Used is how much of its Class's limit was not to be had afterwards.
	Used int64
}

// Gate stands for one policy. The zero value is ready.
type Gate struct {
	waiters atomic.Int64

	// The rest is guarded by Room.mu.
	joining       int64
	lines         ranking[*line]
	tenants       ranking[*tenant]
	tenantsByHash map[uint64]*tenant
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
	job Job
	// remote says that an attempt takes a round trip to a store.
	remote  bool
	arrival uint64
	done    chan struct{}

	// The rest is guarded by Room.mu.
	place             Place
	line              *line
	flow              *flow
	older, newer      *Waiter
	enrolment         *list.Element // in its tenant's waiters
	deadline, retryAt int64
	attempting        bool
	expired           bool
	ended             bool
	end               End
	endedAt           int64
	notify            func()
	timer             func()
}

func (w *Waiter) rank() rank { return w.line.rankOf(&w.place, w.flow.account, w.arrival) }

// Done is closed when the wait has ended, and the job is the caller's again.
func (w *Waiter) Done() <-chan struct{} { return w.done }

// End says, after Done, why and when the wait ended.
func (w *Waiter) End() (End, int64) { return w.end, w.endedAt }

// Clock tells the time and runs timers, in Unix nanoseconds.
type Clock interface {
	Now() int64
	At(instant int64, f func()) (stop func())
	// IsManual reports whether a test or a simulation moves the clock.
	IsManual() bool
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

	mu       sync.Mutex
	lines    map[lineKey]*line
	accounts map[accountKey]*account
	closed   bool
}

// NewRoom returns an empty room.
func NewRoom(clock Clock) *Room {
	return &Room{clock: clock, lines: make(map[lineKey]*line), accounts: make(map[accountKey]*account)}
}

// NewWaiter notes a job's arrival. A job that has waited before keeps the one it
// had then. remote says that its attempts call a store.
func (r *Room) NewWaiter(job Job, remote bool, before *Waiter) *Waiter {
	w := &Waiter{job: job, remote: remote, done: make(chan struct{})}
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
	for _, l := range slices.Collect(maps.Values(r.lines)) {
		r.poke(l)
	}
}

// Join starts a wait, which may have ended by the time it returns.
func (r *Room) Join(w *Waiter, place Place, deadline int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		r.finish(w, Closed)
		return
	}
	w.deadline = deadline
	w.timer = r.clock.At(deadline, func() { r.expire(w) })
	l := r.open(&place)
	l.joining += place.Cost
	place.Gate.joining++
	r.enter(l, w, place)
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
		r.dismiss(w, Left)
		r.serveIfDue(l)
	}
}

// Close ends every wait, now and from now on.
func (r *Room) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, l := range r.lines {
		for l.count > 0 {
			r.dismiss(l.last(), Closed)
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
