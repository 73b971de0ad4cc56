package scenario

import (
	"sync"
	"time"

	"github.com/penstock-go/penstock/core"
)

// clock is a manual clock that keeps a scenario on one goroutine, and so in one
// order. It catches up after each timer, so that a request which leaves a queue
// runs its handler at that instant, not when Advance ends.
type clock struct {
	*core.ManualClock

	mu  sync.Mutex // a store may call from goroutines of its own
	due []func()
}

func (c *clock) At(t time.Time, f func()) (stop func()) {
	if !t.After(c.Now()) {
		c.soon(f) // ManualClock would start a goroutine
		return func() {}
	}
	return c.ManualClock.At(t, func() {
		f()
		c.catchUp()
	})
}

// soon leaves f for the next catchUp.
func (c *clock) soon(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = append(c.due, f)
}

// catchUp runs what is due, and all that follows from it.
func (c *clock) catchUp() {
	for {
		c.mu.Lock()
		due := c.due
		c.due = nil
		c.mu.Unlock()
		if len(due) == 0 {
			return
		}
		for _, f := range due {
			f()
		}
	}
}
