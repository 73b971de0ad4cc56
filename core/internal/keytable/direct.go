package keytable

import (
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// Answer is how a key stands after a Take or a Check.
type Answer struct {
	// Used is the key's use, debt included.
	Used int64
	// UntilFit is the time until a cost that does not fit would, and UntilHorizon that until the horizon.
	UntilFit, UntilHorizon int64
	Receipt                algorithm.Receipt
	Fits                   bool
}

// TakeDirectly does what a Step with the verb Take, a cost above 0 and no flags
// would. Filling in a Step and reading it takes as long as the counting itself,
// so the commonest decision does without one.
//
// It reports false, and changes nothing, for a table's first key, a key that has
// a penalty, and a new key that cannot take the cost or finds no room.
func (t *Table) TakeDirectly(hash uint64, rule *algorithm.Rule, limit, cost, now int64, horizon store.Horizon, answer *Answer) bool {
	shards := t.shards.Load()
	if shards == nil {
		return false
	}
	sh := &shards[hash%shardCount]
	t.awaitSweep(sh)
	sh.mu.Lock()
	s := sh.find(hash)
	if s == nil && cost <= limit {
		s = t.admit(sh, hash, false, now)
	}
	if s == nil || s.has(markPenalised) {
		sh.mu.Unlock()
		return false
	}
	state := &s.state
	if !rule.Stands(state, now) {
		state = new(algorithm.State)
		sh.current(s, rule, limit, now, state)
	}
	answer.Fits = state.HasRoom(limit, cost)
	if answer.Fits {
		answer.Receipt, answer.UntilFit = rule.Take(state, &sh.logs, cost, now), 0
		s.state = *state
		s.markIfHeavy(state.Used, limit-rule.Overage, cost)
	} else {
		answer.Receipt, answer.UntilFit = algorithm.Receipt{At: state.At}, rule.Wait(state, &sh.logs, limit, cost, now)
	}
	answer.Used, answer.UntilHorizon = state.Used, 0
	if horizon != store.NoHorizon {
		answer.UntilHorizon = rule.Until(state, &sh.logs, limit, horizon.Target(state.Used, limit), now)
	}
	sh.mu.Unlock()
	return true
}
