package decide

import (
	"hash/maphash"
	"sync"

	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/store"
)

// countInMemory carries out a Take or a Check for the charges whose place is
// memory, and reports whether all that can refuse fit.
func (d *Decider) countInMemory(charges []Charge, verb store.Verb, a *attempt) (fits bool) {
	for {
		var full *Charge
		if len(charges) == 1 {
			fits, full = d.countOne(&charges[0], verb, a)
		} else {
			fits, full = d.countTogether(charges, verb, a)
		}
		if full == nil {
			return fits
		}
		d.overflow(full, a.client)
	}
}

// countOne is countTogether for a single charge, which needs no order of locks and no batch.
func (d *Decider) countOne(c *Charge, verb store.Verb, a *attempt) (fits bool, full *Charge) {
	if c.place != inMemory {
		return true, nil
	}
	var step keytable.Step
	a.prepare(&step, c, 0, verb)
	step.Now = d.instant(step.Rule, a.now)
	step.Do()
	if step.NoRoom {
		return false, c
	}
	return d.accept(c, 0, &step.Op, a), nil
}

// countTogether counts all or nothing. If a key is new and its table is full, it
// counts nothing and returns that charge.
func (d *Decider) countTogether(charges []Charge, verb store.Verb, a *attempt) (fits bool, full *Charge) {
	b := newBatch(charges, inMemory, verb, a)
	defer b.free()
	for i := range b.steps {
		step := &b.steps[i]
		step.Now = d.instant(step.Rule, a.now)
		b.locked = append(b.locked, step)
	}
	keytable.TakeAll(b.locked)
	for i, index := range b.charges {
		if b.steps[i].NoRoom {
			full = &charges[index]
		}
	}
	return d.acceptAll(charges, b, a), full
}

// prepare makes a zero step into the attempt's question about the charge at index i.
func (a *attempt) prepare(step *keytable.Step, c *Charge, i int, verb store.Verb) {
	c.prepare(step, verb)
	if c.Policy.HasBans() {
		step.MayBan = a.mayBan(c)
	}
	if a.standings != nil {
		step.WantSnapshot = len(a.standings[i].Runs) > 0
	}
}

// accept records the answer for the charge at index i, and reports whether it lets the request go on.
func (d *Decider) accept(c *Charge, i int, op *store.Op, a *attempt) bool {
	c.record(op, a.now)
	if op.BanLeft > 0 {
		d.noteBan(c, &op.Result)
	}
	if op.Snapshot != nil {
		c.wait = c.Tier.Rule.WaitBehind(op.Snapshot, a.standings[i].Runs, c.ceiling(), c.Cost)
	} else {
		c.wait = 0
	}
	return op.Fits || op.Shadow
}

func (d *Decider) acceptAll(charges []Charge, b *batch, a *attempt) (fits bool) {
	fits = true
	for i, index := range b.charges {
		accepted := d.accept(&charges[index], index, &b.steps[i].Op, a)
		fits = fits && accepted
	}
	return fits
}

// Client is who sent a request.
type Client interface {
	// AppendAddress appends bytes that are the same for all requests from the client's address.
	AppendAddress(to []byte) []byte
}

const overflowBudgets = 65_536

// overflow moves a charge whose key found no room to a budget that it shares
// with strangers. That goes by the client's address, so that one caller's flood
// of invented keys uses up only one such budget.
func (d *Decider) overflow(c *Charge, client Client) {
	caller := c.Hash
	if client != nil {
		caller = maphash.Bytes(d.overflowSeed, client.AppendAddress(nil))
	}
	c.Hash = maphash.Comparable(d.overflowSeed, caller%overflowBudgets)
	c.overflow = true
	c.Policy.totals.overflows.Add(1)
	d.Log.Warn(c.Policy.Name, "penstock: max_keys reached and no key can be evicted; new keys share overflow budgets")
}

// batch is the steps for several charges. Key tables and stores take pointers to
// them, which puts them on the heap, so batches are used again.
type batch struct {
	steps []keytable.Step
	// charges has, for each step, the index of its charge.
	charges []int
	// locked and ops are room for the pointers.
	locked []*keytable.Step
	ops    []*store.Op
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// newBatch has a step for each charge that is counted at a place.
func newBatch(charges []Charge, at place, verb store.Verb, a *attempt) *batch {
	b := batches.Get().(*batch)
	for i := range charges {
		if charges[i].place == at {
			a.prepare(b.add(i), &charges[i], i, verb)
		}
	}
	return b
}

// add returns a zero step for the charge at an index. It is valid until the next call.
func (b *batch) add(index int) *keytable.Step {
	b.charges = append(b.charges, index)
	b.steps = append(b.steps, keytable.Step{})
	return &b.steps[len(b.steps)-1]
}

func (b *batch) free() {
	b.steps, b.charges, b.locked, b.ops = b.steps[:0], b.charges[:0], b.locked[:0], b.ops[:0]
	batches.Put(b)
}
