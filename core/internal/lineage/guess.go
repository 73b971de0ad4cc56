package lineage

import (
	"maps"
	"slices"

	"github.com/penstock-go/penstock/core/store"
)

// An engine that starts during an outage has to guess its budgets' names, and records what it
// grants under those. The guess is wrong if a policy's key or name was ever edited. So the
// registry keeps a copy of that use, and records it again if it learns of other names.

// mostGuessedUses bounds the copy. One entry holds all of a key's grants in one window or segment.
const mostGuessedUses = 200_000

// guessedUse is the Adds and Settles that were made under guessed names, in their order.
type guessedUse struct {
	ops  []*store.Op
	adds map[addID]*store.Op
}

// addID is equal for Adds that can be summed.
type addID struct {
	budget, key string
	at          int64
}

func (g *guessedUse) keep(op *store.Op) {
	id := addID{op.Rule.Budget, string(op.Key), op.Receipt.At}
	if earlier := g.adds[id]; earlier != nil && op.Verb == store.Add {
		earlier.Actual += op.Actual
		earlier.Receipt.Used = max(earlier.Receipt.Used, op.Receipt.Used)
		return
	}
	if len(g.ops) >= mostGuessedUses {
		return
	}
	kept := &store.Op{
		Verb: op.Verb, Rule: op.Rule, Key: slices.Clone(op.Key),
		Limit: op.Limit, Cost: op.Cost, Actual: op.Actual, Receipt: op.Receipt,
	}
	g.ops = append(g.ops, kept)
	if op.Verb != store.Add {
		return
	}
	if g.adds == nil {
		g.adds = make(map[addID]*store.Op)
	}
	g.adds[id] = kept
}

// BeforeRecording is told of Adds and Settles on their way to the store. If one has a
// name that has just turned out wrong, it gives it the right one.
func (r *Registry) BeforeRecording(ops []*store.Op) {
	if !r.guessed.Load() && !r.corrected.Load() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, op := range ops {
		// A concurrency permit stays under the name that it was taken under, as its release must find it.
		if op.Rule.Kind == store.Concurrency || op.Actual == op.Cost {
			continue
		}
		if !correct(op, r.corrections) && r.guessed.Load() {
			r.guessedUse.keep(op)
		}
	}
}

// correct reports whether an op's name was wrong.
func correct(op *store.Op, corrections map[string]string) bool {
	right, wrong := corrections[op.Rule.Budget]
	if wrong {
		rule := *op.Rule
		rule.Budget = right
		op.Rule = &rule
	}
	return wrong
}

// rename puts the names of the records in force, and moves the use of those that were guessed wrong.
func (r *Registry) rename() {
	r.mu.Lock()
	before := r.named
	r.mu.Unlock()

	r.reinstall()

	for _, op := range r.correctGuesses(before) {
		_ = r.store.Do(r.lifetime, []*store.Op{op}, r.clock.StoreTime(r.clock.Now())) // a store keeps what it cannot record yet
	}
}

// correctGuesses notes which of the names have changed, and returns the use that has to follow them.
func (r *Registry) correctGuesses(before map[string]string) (moved []*store.Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	inUse := slices.Collect(maps.Values(r.named))
	r.corrections = make(map[string]string)
	for id, right := range r.named {
		if guess, found := before[id]; found && !slices.Contains(inUse, guess) {
			r.corrections[guess] = right
		}
	}
	r.corrected.Store(len(r.corrections) > 0)
	for _, op := range r.guessedUse.ops {
		if correct(op, r.corrections) {
			moved = append(moved, op)
		}
	}
	r.guessedUse = guessedUse{}
	return moved
}
