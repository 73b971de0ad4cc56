package keytable

import (
	"math/rand/v2"
	"testing"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// One table gets every take as a Step, and the other directly wherever that answers.
func TestTakeDirectlyAgreesWithAStep(t *testing.T) {
	const window, takes, keys = 1000, 20_000, 40
	for _, rule := range []*algorithm.Rule{
		{Kind: algorithm.FixedWindow, Window: window},
		{Kind: algorithm.FixedWindow, Window: window, Overage: 3},
		{Kind: algorithm.SlidingWindow, Window: window, Segments: 4},
		{Kind: algorithm.TokenBucket, Window: window, Refill: 7, SlowestRefill: 7},
		{Kind: algorithm.Concurrency},
	} {
		random := rand.New(rand.NewPCG(1, uint64(rule.Kind)))
		settings := Settings{Rule: *rule, MaxKeys: keys}
		byStep, direct := New(settings, idleHost{}), New(settings, idleHost{})
		var now int64
		granted, refused := 0, 0
		for i := range takes {
			now += random.Int64N(10)
			hash := (1 + random.Uint64N(keys)) * 0x9e3779b97f4a7c15
			op := store.Op{Rule: rule, Limit: 8 + random.Int64N(3), Cost: 1 + random.Int64N(11), Horizon: store.Horizon(random.IntN(3))}
			if random.IntN(4) == 0 { // permits come back, and debt comes about
				op.Verb, op.Actual, op.Receipt = store.Settle, random.Int64N(3)*random.Int64N(5), store.Receipt{At: now}
			}
			want := Step{Op: op, Table: byStep, Hash: hash, Now: now}
			want.Do()

			var got Answer
			if op.Verb != store.Take || !direct.TakeDirectly(hash, rule, op.Limit, op.Cost, now, op.Horizon, &got) {
				step := Step{Op: op, Table: direct, Hash: hash, Now: now}
				step.Do()
				continue
			}
			if wanted := (Answer{want.Used, want.Wait, want.ResetIn, want.Receipt, want.Fits}); got != wanted {
				t.Fatalf("%v, take %d: got %+v, want %+v", rule.Kind, i, got, wanted)
			}
			if got, want := direct.shardFor(hash).find(hash), byStep.shardFor(hash).find(hash); *got != *want {
				t.Fatalf("%v, take %d: the slot is %+v, want %+v", rule.Kind, i, *got, *want)
			}
			if got.Fits {
				granted++
			} else {
				refused++
			}
		}
		if min(granted, refused) < takes/20 {
			t.Errorf("%v: only %d grants and %d refusals were direct", rule.Kind, granted, refused)
		}
	}
}
