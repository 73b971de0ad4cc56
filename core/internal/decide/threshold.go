package decide

import (
	"context"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/store"
)

// A threshold must fire once, though many requests on many instances find the use
// above it. So each key, period and percentage has a mark: a budget with a limit
// of 1. Whoever takes that one permit tells the listener. Memory has a copy of
// the marks, so that an instance asks the store once for each.

// Threshold has the fields of core.Threshold, which describes them.
type Threshold struct {
	Event
	Percent     int
	Limit, Used int64
}

// mark names a mark within its policy.
type mark struct {
	hash uint64
	// period is the start of a fixed window. The other algorithms have none.
	period  int64
	percent int
}

// notify fires the thresholds that a budget's use has reached, unless that has been done.
func (d *Decider) notify(c *Charge, used int64) {
	if !c.Policy.notifies || c.overflow {
		return
	}
	if c.Policy.InStore && c.place != inStore {
		d.notifyLater(c)
		return
	}
	m := mark{hash: c.Hash}
	if c.Tier.Rule.Kind == algorithm.FixedWindow {
		m.period = c.Receipt.At
	}
	for _, m.percent = range c.Policy.Notify {
		if used == 0 || used*100 < int64(m.percent)*c.Limit {
			return
		}
		first, err := d.takeMark(c, m)
		if err != nil {
			d.notifyLater(c)
			return
		}
		if first {
			tell(d, d.Listeners.Threshold, Threshold{d.event(c), m.percent, c.Limit, used})
		}
	}
}

// takeMark reports whether this is the first call for a mark in the whole fleet.
func (d *Decider) takeMark(c *Charge, m mark) (first bool, err error) {
	if !c.Policy.InStore {
		return d.markInMemory(c.Policy, m, store.Take), nil
	}
	if !d.markInMemory(c.Policy, m, store.Check) {
		return false, nil
	}
	key := binary.BigEndian.AppendUint64(slices.Clone(c.Key), uint64(m.period))
	key = binary.BigEndian.AppendUint16(key, uint16(m.percent))
	b := batches.Get().(*batch)
	defer b.free()
	step := b.add(0)
	step.Op = store.Op{Verb: store.Take, Rule: &c.Policy.marks.Base.Rule, Key: key, Limit: 1, Cost: 1}
	if err := d.callStore(context.Background(), b, d.Clock.Now()); err != nil {
		return false, err
	}
	d.markInMemory(c.Policy, m, store.Take)
	return step.Fits, nil
}

// markInMemory carries out a Take or a Check, and reports whether the mark was free.
func (d *Decider) markInMemory(p *Policy, m mark, verb store.Verb) (free bool) {
	step := keytable.Step{Table: p.marks.counters.table, Hash: maphash.Comparable(d.requestSeed, m), Now: d.Clock.Now()}
	step.Op = store.Op{Verb: verb, Rule: &p.marks.Base.Rule, Limit: 1, Cost: 1}
	step.Do()
	return step.Fits && !step.NoRoom
}

// setUpMarks gives a policy that is being installed the marks of the one before it, which may be nil, or new ones.
func (d *Decider) setUpMarks(p, previous *Policy) {
	if !p.notifies {
		return
	}
	// A mark outlasts its window, however long a calendar's period is. With no windows,
	// it lasts as long as the limit takes to come back.
	rule := &p.Base.Rule
	lasts := 2 * rule.Window
	if rule.Kind != algorithm.FixedWindow {
		lasts = rule.Span(max(p.Base.Limit.Fixed, rule.Refill), 0) / 1e3 * 1e3
	}
	const periodsKept = 3
	marks := &plan.Policy{Name: p.Name, MaxKeys: p.MaxKeys * periodsKept * int64(len(p.Notify))}
	marks.Base.Rule = algorithm.Rule{Budget: rule.Budget + " notify", Kind: algorithm.FixedWindow, Window: lasts}
	p.marks = &Policy{Policy: marks}
	if previous != nil && previous.marks != nil && previous.counters == p.counters {
		p.marks.counters = previous.marks.counters
		p.marks.counters.adopt(marks)
	} else {
		p.marks.counters = newCounters(d, marks)
	}
}

const (
	// mostUnnotified bounds the budgets that wait for the store. Any others are looked at with their next request.
	mostUnnotified = 100_000
	notifyRetry    = time.Second
	// notifyLooks is more than one because other instances may take a moment to add what they granted.
	notifyLooks = 3
)

// unnotified are the budgets that were charged while the store failed. Only the store
// knows their whole use, so their thresholds wait until it is back.
type unnotified struct {
	mu sync.Mutex
	// budgets is nil unless a timer is running.
	budgets map[budgetID]*unnotifiedBudget
}

// budgetID names a budget within this process.
type budgetID struct {
	counters *counters
	hash     uint64
}

func (c *Charge) budgetID() budgetID { return budgetID{c.Policy.counters, c.Hash} }

type unnotifiedBudget struct {
	charge Charge
	looks  int
}

func (d *Decider) notifyLater(c *Charge) {
	u := &d.unnotified
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.budgets == nil {
		u.budgets = make(map[budgetID]*unnotifiedBudget)
		d.retryNotifying()
	}
	if len(u.budgets) < mostUnnotified {
		budget := &unnotifiedBudget{charge: *c}
		budget.charge.Key = slices.Clone(c.Key)
		u.budgets[c.budgetID()] = budget
	}
}

// retryNotifying goes by the system's clock, as the store's recovery does.
func (d *Decider) retryNotifying() {
	decider := weak.Make(d)
	time.AfterFunc(notifyRetry, func() {
		if alive := decider.Value(); alive != nil && !alive.closed.Load() {
			alive.notifyOverdue()
		}
	})
}

func (d *Decider) notifyOverdue() {
	u := &d.unnotified
	u.mu.Lock()
	due := maps.Clone(u.budgets)
	u.mu.Unlock()

	for _, budget := range due {
		looked := []Charge{d.onBudget(&budget.charge)}
		if d.closed.Load() || d.look(context.Background(), looked) != nil {
			break
		}
		budget.looks++
		d.notify(&looked[0], looked[0].Used)
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.budgets, func(_ budgetID, budget *unnotifiedBudget) bool { return budget.looks >= notifyLooks })
	if len(u.budgets) == 0 {
		u.budgets = nil
		return
	}
	d.retryNotifying()
}
