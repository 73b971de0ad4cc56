package keytable

import (
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// Answer is how a key stands after TakeDirectly. Its fields are those of store.Op.
type Answer struct {
	Used, Wait, ResetIn int64
	Receipt             algorithm.Receipt
	Fits                bool
}

// TakeDirectly does what a Step with the verb Take, a cost above 0 and no flags
// would. Filling in a Step and reading it takes as long as the counting itself,
// so the commonest decision does without one.
//
// It reports false, and changes nothing, for a key that has a penalty or finds no room.
func (t *Table) TakeDirectly(hash uint64, rule *algorithm.Rule, limit, cost, now int64, horizon store.Horizon, answer *Answer) bool {
	t.makeShards()
	sh := t.shardFor(hash)
	sh.mu.Lock()
	s := sh.find(hash)
	if s != nil && s.has(markPenalised) {
		sh.mu.Unlock()
		return false
	}
	var state algorithm.State
	if s != nil && rule.Stands(&s.state, now) {
		state = s.state
	} else {
		sh.current(s, rule, limit, now, &state)
	}
	answer.Fits = state.HasRoom(limit, cost)
	if answer.Fits && s == nil {
		s = t.admit(sh, hash, false, now)
		if s == nil {
			sh.mu.Unlock()
			return false
		}
	}
	if answer.Fits {
		answer.Receipt = rule.Take(&state, &sh.logs, cost, now)
		s.state = state
		s.markIfHeavy(state.Used, limit-rule.Overage, cost)
	} else {
		answer.Receipt.At = state.At
		answer.Wait = rule.Wait(&state, &sh.logs, limit, cost, now)
	}
	answer.Used = state.Used
	if horizon != store.NoHorizon {
		answer.ResetIn = rule.Until(&state, &sh.logs, limit, horizon.Target(state.Used, limit), now)
	}
	sh.mu.Unlock()
	return true
}
