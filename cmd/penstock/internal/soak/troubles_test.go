//go:build soak

package soak

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

const (
	// roundTrip is how far away Redis is when all is well.
	roundTrip = 2 * time.Millisecond
	// tooLate is past the store's timeout.
	tooLate = 150 * time.Millisecond
)

// trouble is one way in which Redis fails.
type trouble struct{ begin, end func() }

func troublesOf(server *redistest.Server, network *redistest.Proxy) []trouble {
	network.DelayReplies(roundTrip)
	return []trouble{
		{server.Kill, server.Restart},
		{func() { network.DelayReplies(tooLate) }, func() { network.DelayReplies(roundTrip) }},
		{network.Freeze, network.Thaw},
		{func() { network.DelayRequests(tooLate) }, func() { network.DelayRequests(0) }},
		{func() { network.CutReplies(20) }, network.Cut},
		{network.Down, network.Up},
		{func() { server.Do("FLUSHALL") }, func() {}},
	}
}

// operate does what a program does beside serving requests, until ctx ends.
func operate(ctx context.Context, t *testing.T, engine *core.Engine) {
	tick := time.Tick(500 * time.Millisecond)
	for round := 0; ctx.Err() == nil; round++ {
		caller := core.Caller{User: userName(round % users)}
		for _, err := range []error{override(engine, caller), listBudgets(engine, caller), runJob(ctx, engine, caller)} {
			if err != nil && !errors.Is(err, core.ErrStoreUnavailable) {
				t.Error(err)
			}
		}
		<-tick
	}
}

func override(engine *core.Engine, caller core.Caller) error {
	budget, err := engine.Budget("tokens", caller)
	if err != nil {
		return err
	}
	return budget.Override(40, time.Now().Add(10*time.Second))
}

func listBudgets(engine *core.Engine, caller core.Caller) error {
	_, err := engine.Budgets(caller)
	return err
}

func runJob(ctx context.Context, engine *core.Engine, caller core.Caller) error {
	lease, err := engine.Acquire(ctx, caller, 1, "work", "tokens")
	defer lease.Release()
	if _, refused := errors.AsType[*core.RefusedError](err); refused || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
