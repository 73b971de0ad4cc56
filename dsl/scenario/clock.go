package scenario

import (
	"sync"
	"time"

	"github.com/penstock-go/penstock/core"
)

// clock is a manual clock that calls fired after each timer, so that a request
// which leaves a queue runs its handler at that instant, not when Advance ends.
type clock struct {
	*core.ManualClock
	fired func()

	mu sync.Mutex // a store may set timers from goroutines of its own
	// overdue holds the timers that were due when they were set, which
	// ManualClock would run on other goroutines, in no certain order.
	overdue []func()
}

func (c *clock) At(t time.Time, f func()) (stop func()) {
	if t.After(c.Now()) {
		return c.ManualClock.At(t, func() {
			f()
			c.fired()
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.overdue = append(c.overdue, f)
	return func() {}
}

// fireOverdue reports whether there were any.
func (c *clock) fireOverdue() bool {
	c.mu.Lock()
	timers := c.overdue
	c.overdue = nil
	c.mu.Unlock()
	for _, f := range timers {
		f()
	}
	return len(timers) > 0
}
