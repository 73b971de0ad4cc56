package decide

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/penstock-go/penstock/core/store"
)

// ErrStoreUnavailable is in every error that comes from a failure of the store.
var ErrStoreUnavailable = errors.New("penstock: the store is unavailable")

// Names keeps the policies' names in the store right. lineage.Registry describes the methods.
type Names interface {
	// BeforeStoreCall's error counts as the store's.
	BeforeStoreCall(ctx context.Context) error
	BeforeRecording(ops []*store.Op)
	AfterLoss()
}

// countWithStore carries out a Take or a Check wherever each charge is counted,
// and reports whether all that can refuse fit. An error is the context's, or
// says that the store failed and a policy fails closed.
func (d *Decider) countWithStore(ctx context.Context, charges []Charge, verb store.Verb, a *attempt) (fits bool, err error) {
	shared := 0
	for i := range charges {
		c := &charges[i]
		c.place, c.standIn = inMemory, false
		if c.Policy.InStore {
			c.place = inStore
			shared++
		}
	}
	if shared == 0 {
		return d.countInMemory(charges, verb, a), nil
	}

	// Memory is asked first and charged last, so that no local permit is held
	// across a round trip only to be given back.
	mixed := shared < len(charges)
	fitsMemory := !mixed || d.countInMemory(charges, store.Check, a)
	storeVerb := verb
	if !fitsMemory {
		storeVerb = store.Check
	}
	b := newBatch(charges, inStore, storeVerb, a)
	defer b.free()
	d.describeLines(charges, b, a)
	err = d.callStore(ctx, b, a.now)
	switch {
	case errors.Is(err, ErrStoreUnavailable):
		return d.countWithoutStore(charges, b, verb, a, err)
	case err != nil:
		return false, err
	}
	fitsStore := d.acceptAll(charges, b, a)
	d.dropLiftedBans(charges)
	if !fitsStore || !fitsMemory {
		return false, nil
	}
	if mixed && verb == store.Take && !d.countInMemory(charges, store.Take, a) {
		d.undoStore(charges)
		return false, nil
	}
	return true, nil
}

// undoStore gives back what the store granted, after another request took the last room in memory.
func (d *Decider) undoStore(charges []Charge) {
	b := batches.Get().(*batch)
	defer b.free()
	for i := range charges {
		c := &charges[i]
		if c.place == inStore && c.Fits && c.Cost > 0 && !c.countsLater() {
			c.Used -= c.Cost
			step := b.add(i)
			c.prepare(step, store.Settle)
			step.Receipt = c.Receipt
		}
	}
	if len(b.steps) > 0 {
		_ = d.callStore(context.Background(), b, d.Clock.Now()) // logged; the charge then stands, which errs on the safe side
	}
}

// callStore has the store carry out a batch. Its error is the context's, or an ErrStoreUnavailable.
func (d *Decider) callStore(ctx context.Context, b *batch, now int64) error {
	for i := range b.steps {
		b.ops = append(b.ops, &b.steps[i].Op)
	}
	err := d.do(ctx, b.ops, now)
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // the caller gave up, which says nothing about the store
	}
	d.noteStoreCall(now, err)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrStoreUnavailable, err)
	}
	return nil
}

// do takes a store's panic for a failure. A waiter's call runs on a timer's
// goroutine, or on another request's, where a panic would end the process.
func (d *Decider) do(ctx context.Context, ops []*store.Op, now int64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the store panicked: %v", cause)
			d.Log.Error("", "penstock: the store panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	if recordsUse(ops) {
		d.Names.BeforeRecording(ops)
	} else if err := d.Names.BeforeStoreCall(ctx); err != nil {
		d.knowNothing(ops, now)
		return err
	}
	err = d.store.Do(ctx, ops, d.Clock.StoreTime(now))
	for _, op := range ops {
		if op.Restored {
			d.Names.AfterLoss()
		}
	}
	return err
}
