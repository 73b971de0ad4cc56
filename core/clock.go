package core

import (
	"container/heap"
	"sync"
	"time"
)

// Clock tells the time and runs timers. Tests use a ManualClock.
type Clock interface {
	Now() time.Time
	// At calls f once the clock has reached t. It must not call f itself, as the
	// caller may hold a lock that f takes.
	At(t time.Time, f func()) (stop func())
}

// ManualClock moves only when told to. It is safe for concurrent use.
type ManualClock struct {
	advancing sync.Mutex

	mu     sync.Mutex
	now    time.Time
	timers timerHeap
	made   uint64
}

// NewManualClock returns a clock that stands at start.
func NewManualClock(start time.Time) *ManualClock { return &ManualClock{now: start} }

// Now returns the time at which the clock stands.
func (c *ManualClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// At has Advance call f. If t has come already, f runs in a goroutine of its own.
func (c *ManualClock) At(t time.Time, f func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !t.After(c.now) {
		go f()
		return func() {}
	}
	c.made++
	timer := &manualTimer{due: t, order: c.made, f: f}
	heap.Push(&c.timers, timer)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if timer.index >= 0 {
			heap.Remove(&c.timers, timer.index)
		}
	}
}

// Advance moves the clock forward by d, and fires what falls due in order, each
// at its own instant. When it returns, the waiters that were due are decided.
// A negative d sets the clock back.
func (c *ManualClock) Advance(d time.Duration) {
	c.advancing.Lock()
	defer c.advancing.Unlock()
	c.mu.Lock()
	end := c.now.Add(d)
	for len(c.timers) > 0 && !c.timers[0].due.After(end) {
		timer := heap.Pop(&c.timers).(*manualTimer)
		c.now = timer.due
		c.mu.Unlock()
		timer.f()
		c.mu.Lock()
	}
	c.now = end
	c.mu.Unlock()
}

type manualTimer struct {
	due   time.Time
	order uint64
	index int // in the heap; below 0 once out of it
	f     func()
}

type timerHeap []*manualTimer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].due.Before(h[j].due) || (h[i].due.Equal(h[j].due) && h[i].order < h[j].order)
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	timer := x.(*manualTimer)
	timer.index = len(*h)
	*h = append(*h, timer)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	timer := (*h)[last]
	(*h)[last], timer.index = nil, -1
	*h = (*h)[:last]
	return timer
}
