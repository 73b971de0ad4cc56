package core

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/store"
)

// ErrStoreUnavailable is in every error that comes from a failure of the store.
var ErrStoreUnavailable = errors.New("penstock: the store is unavailable")

const overflowBudgets = 65_536

// count carries out a Take or a Check wherever the claims are counted, and
// reports whether all that can refuse fit. An error means that the store failed
// and a policy fails closed.
func (t *ticket) count(verb store.Verb) (fits bool, err error) {
	if t.engine.store == nil {
		return t.countInMemory(verb), nil
	}
	t.ops = t.ops[:0]
	for i := range t.claims {
		c := &t.claims[i]
		if c.venue = inMemory; c.policy.inStore {
			c.venue, t.ops = inStore, append(t.ops, &c.Op)
		}
	}
	if len(t.ops) == 0 {
		return t.countInMemory(verb), nil
	}
	// Memory is asked first and charged last, so that no local permit is held
	// across a round trip only to be given back.
	mixed := len(t.ops) < len(t.claims)
	storeVerb := verb
	fits = !mixed || t.countInMemory(store.Check)
	if !fits {
		storeVerb = store.Check
	}
	for _, op := range t.ops {
		op.Verb, op.Result = storeVerb, store.Result{}
	}
	if err := t.engine.callStore(t.ops, t.now); err != nil {
		return t.fallBack(verb, err)
	}
	for i := range t.claims {
		if c := &t.claims[i]; c.venue == inStore {
			t.engine.noteBan(c)
			fits = fits && (c.Fits || c.Shadow)
		}
	}
	if mixed && fits && verb == store.Take && !t.countInMemory(store.Take) {
		t.undoStore()
		return false, nil
	}
	return fits, nil
}

// undoStore gives back what the store granted, after memory was lost to a race.
func (t *ticket) undoStore() {
	var undo []*store.Op
	for _, op := range t.ops {
		if op.Fits {
			op.Used -= op.Cost
			settle := *op
			settle.Verb, settle.Actual, settle.MayBan = store.Settle, 0, false
			undo = append(undo, &settle)
		}
	}
	if len(undo) > 0 {
		_ = t.engine.callStore(undo, t.now) // logged; the charge then stands, which errs on the safe side
	}
}

func (t *ticket) fallBack(verb store.Verb, err error) (bool, error) {
	for i := range t.claims {
		switch c := &t.claims[i]; {
		case c.venue != inStore:
		case c.failsClosed():
			return false, err
		case c.policy.onStoreError == FailLocal:
			c.venue = inMemory
		default:
			c.venue, c.Result = nowhere, store.Result{Fits: true}
		}
	}
	return t.countInMemory(verb), nil
}

func (t *ticket) countInMemory(verb store.Verb) bool {
	t.steps = t.steps[:0]
	for i := range t.claims {
		if c := &t.claims[i]; c.venue == inMemory {
			c.Verb, c.Now = verb, t.engine.instant(c.Rule, t.now)
			t.steps = append(t.steps, &c.Step)
		}
	}
	if len(t.steps) == 1 {
		t.steps[0].Do()
	} else {
		keytable.TakeAll(t.steps)
	}
	fits, spilled := true, false
	for i := range t.claims {
		if c := &t.claims[i]; c.venue == inMemory {
			t.engine.noteBan(c)
			fits = fits && (c.Fits || c.Shadow)
			if c.NoRoom {
				t.spill(c)
				spilled = true
			}
		}
	}
	if spilled {
		return t.countInMemory(verb)
	}
	return fits
}

// spill moves a claim whose key found no room to an overflow budget. It goes by
// the client's address, so that one caller's flood fills only one of them.
func (t *ticket) spill(c *claim) {
	e, caller := t.engine, c.Hash
	if t.request != nil {
		caller = maphash.Bytes(e.overflowSeed, expr.AppendAddress(nil, t.request.Addr(), t.plan.ipv6Prefix))
	}
	c.Hash, c.Overflow, c.NoRoom = maphash.Comparable(e.overflowSeed, caller%overflowBudgets), true, false
	c.policy.ledger.accounts.overflows.Add(1)
	e.log.warn(c.policy.name, "penstock: max_keys reached and no key can be evicted; new keys share overflow budgets")
}

func (e *Engine) callStore(ops []*store.Op, now int64) error {
	err := e.store.Do(context.Background(), ops, e.clock.storeTime(now))
	for _, o := range e.observing() {
		if o.StoreCalled != nil {
			o.StoreCalled(time.Duration(e.clock.Now()-now), err)
		}
	}
	if changed := e.health.record(err); err != nil {
		e.log.warn("", "penstock: the store is failing; on_store_error is in force", "error", err)
		return fmt.Errorf("%w: %w", ErrStoreUnavailable, err)
	} else if changed {
		e.log.warn("", "penstock: the store answers again")
	}
	return nil
}
