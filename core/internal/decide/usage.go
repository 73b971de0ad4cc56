package decide

import (
	"runtime/debug"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// This file tells the program of each charge whose cost is final. threshold.go has the other event.

// Listeners hear of usage and thresholds. Either may be nil.
type Listeners struct {
	Usage     func(Usage)
	Threshold func(Threshold)
}

// Event says which budget an event is about, and when it happened.
type Event struct {
	Policy, Tier string
	Key          []expr.KeyPart
	At           time.Time
	PeriodEnd    time.Time
}

// Usage has the fields of core.Usage, which describes them.
type Usage struct {
	Event
	Cost, Overage int64
	Correction    bool
}

// setUpEvents works out what a policy that is being installed has to do for the listeners.
func (p *Policy) setUpEvents(listeners Listeners) {
	counts := p.CountsOverTime() && !p.Shadow
	p.notifies = counts && listeners.Threshold != nil && len(p.Notify) > 0
	p.hasEvents = p.notifies || (counts && listeners.Usage != nil)
	p.tracksPending = p.Settles() && (p.notifies || (p.hasEvents && p.HasOverage()))
	p.NeedsKey = p.InStore || p.hasEvents
}

// settledLater reports whether the cost is not yet final when the charge is granted.
func (c *Charge) settledLater() bool {
	return c.Policy.Estimates || (c.Policy.CountStatus != nil && !c.NoResponse)
}

// pendingForEvents reports whether the counters must keep the cost apart until it is settled.
func (c *Charge) pendingForEvents() bool {
	return c.Policy.tracksPending && c.settledLater() && !c.countsLater() && !c.Preflight
}

// Account tells the listeners of a decision that is final. Reservations are left until they are settled.
func (d *Decider) Account(charges []Charge) {
	for i := range charges {
		c := &charges[i]
		switch {
		case !c.Policy.hasEvents || c.settledLater():
		case c.billable:
			d.account(c, Usage{Cost: c.Cost}, c.Used, c.standIn)
		case c.Reason != NotRefused && !c.Preflight:
			// The limit may have been lowered, or use from an outage added, since the key was last charged.
			d.notify(c, c.Used)
		}
	}
}

// accountSettled tells the listeners of a settlement. settled is the
// counters' answer to it, or nil if there is none.
func (d *Decider) accountSettled(m *amendment, settled *store.Op) {
	if !m.billable {
		return
	}
	usage := Usage{Cost: min(m.actual, algorithm.MaxUse), Correction: m.corrects}
	if m.corrects {
		usage.Cost -= m.Cost
	}
	if m.corrects && usage.Cost == 0 {
		return
	}
	var used int64
	switch {
	case m.countsLater() && settled == nil:
		used = m.Used + usage.Cost
	case m.countsLater():
		used, m.Receipt.At = settled.Used, settled.Receipt.At // nothing was reserved, so the cost is the present window's
	case m.windowEnded(d):
		// The budget is in another period by now, and any cost above the reservation has gone there.
		used = m.Used - m.Cost + min(m.actual, m.Cost)
	case settled == nil:
		used = m.Used - m.Cost + min(m.actual, algorithm.MaxUse)
	default:
		used = settled.Used
	}
	d.account(&m.Charge, usage, used, m.standIn || (m.place == inStore && settled == nil))
}

// windowEnded reports whether the fixed window in which a charge was taken is over.
func (c *Charge) windowEnded(d *Decider) bool {
	rule := &c.Tier.Rule
	return rule.Kind == algorithm.FixedWindow && c.now(d) >= rule.WindowEnd(c.Receipt.At)
}

// now is the present instant as the charge's counters see it.
func (c *Charge) now(d *Decider) int64 {
	if c.place == inStore || c.standIn {
		return d.Clock.Wall(d.Clock.Now())
	}
	return d.instant(&c.Tier.Rule, d.Clock.Now())
}

// account reports a final cost that has brought the budget's use to used.
// guessed says that the store has yet to record the cost.
func (d *Decider) account(c *Charge, usage Usage, used int64, guessed bool) {
	if listener := d.Listeners.Usage; listener != nil {
		usage.Event = d.event(c)
		if c.place != nowhere && !c.overflow {
			usage.Overage = c.overageAt(used) - c.overageAt(used-usage.Cost)
		}
		tell(d, listener, usage)
		if guessed {
			d.noteGuess(c, &usage)
		}
	}
	if guessed && c.Policy.notifies {
		d.notifyLater(c)
	} else {
		d.notify(c, used)
	}
}

// overageAt is the part of a budget's use that lies past the limit. What lies
// past the overage too is debt, and is paid with the next period's limit.
func (c *Charge) overageAt(used int64) int64 { return min(max(used-c.Limit, 0), c.Tier.Rule.Overage) }

func (d *Decider) event(c *Charge) Event {
	return Event{
		Policy: c.Policy.Name, Tier: c.Tier.Name, At: d.Clock.Time(d.Clock.Now()),
		Key: expr.ParseKey(c.Key, c.Policy.IPv6Prefix), PeriodEnd: d.periodEnd(c),
	}
}

// periodEnd is the end of the calendar's period in which a charge was taken, or zero without a calendar.
func (d *Decider) periodEnd(c *Charge) time.Time {
	rule := &c.Tier.Rule
	switch {
	case rule.Calendar == nil:
		return time.Time{}
	case c.Receipt.At == 0: // no counters were asked
		return d.Clock.FromUnix(rule.FreshEnd(d.Clock.Wall(c.at)))
	}
	return d.Clock.FromUnix(rule.WindowEnd(c.Receipt.At))
}

// tell survives a listener's panic, which may happen on a timer's goroutine, or
// with other policies still to settle.
func tell[E any](d *Decider, listener func(E), event E) {
	defer func() {
		if cause := recover(); cause != nil {
			d.Log.Error("", "penstock: a function of OnUsage or OnThreshold panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	listener(event)
}
