package decide

import (
	"context"
	"errors"

	"github.com/penstock-go/penstock/core/internal/queue"
	"github.com/penstock-go/penstock/core/store"
)

// Outcome is what became of a request.
type Outcome uint8

const (
	// Granted means that every policy has room.
	Granted Outcome = iota
	// Refused means that some charge has a Reason. Nothing was counted.
	Refused
	// Queued means that the request waits, and Decision.Waiter will tell how that ends.
	Queued
	// Unavailable means that the store failed, and a policy turns requests away then.
	Unavailable
	// Cancelled means that the request's context ended first. Nothing was counted.
	Cancelled
	// Outdated means that a reload took away a policy that the request waited
	// for. It has to be read and decided anew.
	Outdated
)

// Decision is the answer for all of a request's charges. Each policy's quota is in its Charge.
type Decision struct {
	Outcome Outcome
	// Err is the cause of Unavailable or Cancelled.
	Err error
	// Waiter is set if the request is Queued, or has been.
	Waiter *Waiter
}

// Terms is what a decision depends on besides the charges.
type Terms struct {
	// Version is the one that the charges were read under.
	Version *Version
	// Client may be nil.
	Client Client
	// MayQueue lets the request wait, where the policies that hold it up have a queue.
	MayQueue bool
	// Earlier is the Waiter of an Outdated decision on the same request, which keeps its rank and its deadline.
	Earlier *Waiter
}

// Decide takes the permits of all the charges, or of none, and notes in each
// how its budget stands. The charges must be for different policies.
func (d *Decider) Decide(ctx context.Context, charges []Charge, terms *Terms) Decision {
	if len(charges) == 1 && charges[0].Policy.direct {
		if outcome, decided := d.DecideDirectly(&charges[0]); decided {
			return Decision{Outcome: outcome, Waiter: terms.Earlier}
		}
	}
	var a attempt
	a.verb, a.mayQueue, a.client, a.waiter = store.Take, terms.MayQueue, terms.Client, terms.Earlier
	decision := d.attempt(ctx, charges, &a)
	decision.Waiter = terms.Earlier
	if decision.Outcome == Queued {
		decision.Waiter = d.join(charges, terms, &a)
	}
	return decision
}

// Check answers as Decide would, but takes nothing and joins no queue. A request
// that would have had to wait comes out as Granted.
func (d *Decider) Check(ctx context.Context, charges []Charge, terms *Terms) Decision {
	a := attempt{verb: store.Check, mayQueue: terms.MayQueue, client: terms.Client, waiter: terms.Earlier}
	decision := d.attempt(ctx, charges, &a)
	decision.Waiter = terms.Earlier
	if decision.Outcome == Queued {
		decision.Outcome = Granted
	}
	return decision
}

// attempt is one round of asking every policy of a request.
type attempt struct {
	verb     store.Verb
	mayQueue bool
	// turn is set if the request has a place in a line, and its turn has come.
	turn   *queue.Turn
	bans   banRule
	client Client
	// waiter is nil for a request that has not waited.
	waiter *Waiter

	now int64
	// standings has, for each charge, who would be served first. It is nil if nobody waits for any of the keys.
	standings []queue.Standing
	// line is the charge in whose line a Queued request has to wait.
	line int
}

// attempt asks every policy once. Queued means that the request could wait in a.line.
func (d *Decider) attempt(ctx context.Context, charges []Charge, a *attempt) Decision {
	blocked, err := d.ask(ctx, charges, a)
	switch {
	case err != nil:
		return failed(err)
	case !blocked:
		return Decision{Outcome: Granted}
	case a.chooseLine(charges):
		return Decision{Outcome: Queued}
	}
	d.startPostponedBans(ctx, charges, a)
	return Decision{Outcome: Refused}
}

func failed(err error) Decision {
	if errors.Is(err, ErrStoreUnavailable) {
		return Decision{Outcome: Unavailable, Err: err}
	}
	return Decision{Outcome: Cancelled, Err: err}
}

// ask puts the charges to the counters, and reports whether any is blocked.
func (d *Decider) ask(ctx context.Context, charges []Charge, a *attempt) (blocked bool, err error) {
	a.now = d.Clock.Now()
	if d.adjusts.Load() {
		for i := range charges {
			d.adjust(&charges[i], a.now)
		}
	}
	verb := a.verb
	if d.room.Occupied() && d.wouldOvertake(charges, a) {
		verb = store.Check
	}
	var fits bool
	if d.store == nil {
		fits = d.countInMemory(charges, verb, a)
	} else {
		fits, err = d.countWithStore(ctx, charges, verb, a)
		if fits && verb != a.verb && a.roomForAll(charges) {
			verb, a.standings = a.verb, nil
			fits, err = d.countWithStore(ctx, charges, verb, a)
		}
	}
	if err != nil {
		return false, err
	}
	for i := range charges {
		c := &charges[i]
		if fits && verb == store.Take {
			c.grant()
			if c.taken && c.hasTenant() {
				place := c.queuePlace()
				d.room.Granted(&place)
			}
		} else {
			a.measureWait(c, i)
			blocked = blocked || c.blocked
		}
	}
	if d.adjusts.Load() {
		d.measure(charges)
	}
	return blocked, nil
}
