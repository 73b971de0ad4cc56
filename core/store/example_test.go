package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
)

// mapStore is the least that a store can be. It takes and checks, and knows no bans or settlements.
type mapStore struct {
	mu     sync.Mutex
	states map[store.Alias]store.State
	logs   store.Logs
}

func (m *mapStore) Do(_ context.Context, ops []*store.Op, at time.Time) error {
	if at.IsZero() {
		at = time.Now()
	}
	now := at.UnixNano()
	m.mu.Lock()
	defer m.mu.Unlock()

	states, allFit := make([]store.State, len(ops)), true
	for i, op := range ops {
		if op.Verb > store.Check {
			return errors.ErrUnsupported
		}
		states[i] = m.states[store.AliasOf(op.Rule.Budget, op.Key)]
		op.Rule.Advance(&states[i], &m.logs, op.Limit, now)
		op.Fits = op.Cost <= max(op.Limit-states[i].Used, 0)
		allFit = allFit && (op.Fits || op.Shadow)
	}
	for i, op := range ops {
		if op.Verb == store.Take && op.Fits && allFit {
			op.Receipt = op.Rule.Take(&states[i], &m.logs, op.Cost, now)
		}
		op.Describe(&states[i], &m.logs, now)
		m.states[store.AliasOf(op.Rule.Budget, op.Key)] = states[i]
	}
	return nil
}

// Two limiters on one store share their counts.
func Example() {
	shared := &mapStore{states: make(map[store.Alias]store.State)}
	policy := core.Policy{Algorithm: core.FixedWindow{Limit: 1, Window: time.Hour}}
	for range 2 {
		limiter, err := core.NewLimiter(policy, core.WithStore(shared))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(limiter.Try(context.Background(), "ann", 1).Allowed())
		limiter.Close()
	}
	// Output:
	// true
	// false
}
