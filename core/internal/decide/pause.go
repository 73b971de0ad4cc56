package decide

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// A pause is a block that a budget is given because the other side of an outgoing
// call has asked for one. The program's own work waits for its end in the policy's queue.

// Patience says what a charge will wait for, where its policy has a queue.
type Patience uint8

const (
	// AsRequest waits for permits. A block refuses it at once.
	AsRequest Patience = iota
	// AsJob also waits for the end of a block, if that comes within the queue's timeout.
	AsJob
	// AsOutgoingCall is AsJob with no timeout but one that the config sets. Its context ends the wait.
	AsOutgoingCall
)

// queueTimeout is the longest that the charge may wait in its policy's queue.
func (c *Charge) queueTimeout() int64 {
	if c.Patience == AsOutgoingCall && c.Policy.Queue.DefaultTimeout {
		return algorithm.LongestWait
	}
	return int64(c.Policy.Queue.Timeout)
}

// waitsOutBlock is false under a policy that bans, since a ban and a block look the same.
func (c *Charge) waitsOutBlock() bool {
	return c.Patience != AsRequest && c.hasQueue() && !c.Policy.HasBans() && c.banLeft <= c.queueTimeout()
}

// Pause blocks the budgets of the charges for a time, except those that are blocked for longer already.
func (d *Decider) Pause(charges []Charge, duration time.Duration) {
	// Refusals come in bunches, and a short pause must not get between the look and the block of a long one.
	d.pausing.Lock()
	defer d.pausing.Unlock()
	for i := range charges {
		looked := []Charge{d.onBudget(&charges[i])}
		c := &looked[0]
		if c.Policy.Shadow || c.overflow {
			continue
		}
		_ = d.look(context.Background(), looked) // logged; without the store, this instance at least is paused
		if c.banLeft < int64(duration) {
			_ = d.Block(context.Background(), c, duration) // likewise
		}
	}
}
