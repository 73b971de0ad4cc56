package keytable

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

type idleHost struct{}

func (idleHost) Waiting(uint64) bool { return false }
func (idleHost) SweepAt(int64)       {}

// On one core, requests run only where a sweep yields. Here they make its shard grow.
func TestSweepLetsRequestsInAndMissesNoKey(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const window, oldKeys, mostNewKeys = 100, 2000, 6000
	rule := &algorithm.Rule{Kind: algorithm.FixedWindow, Window: window}
	table, random := New(Settings{Rule: *rule, MaxKeys: 1e6}, idleHost{}), rand.New(rand.NewPCG(1, 1))
	addKeys := func(count int, home uint64, now int64) {
		for range count {
			hash := home | random.Uint64()>>16&^marks
			step := Step{Op: store.Op{Rule: rule, Limit: 1, Cost: 1}, Table: table, Hash: hash, Now: now}
			step.Do()
		}
	}
	// The old keys all belong at the start of one shard, so growth moves them to where the sweep has been.
	addKeys(oldKeys, 0, 0)

	swept := make(chan struct{})
	go func() {
		defer close(swept)
		table.Sweep(window)
	}()
	newKeys := 0
	for ; newKeys < mostNewKeys && table.Keys() > int64(newKeys); newKeys += 1000 {
		runtime.Gosched()
		addKeys(1000, 7<<61, window)
	}
	<-swept
	if newKeys < 2000 {
		t.Error("the sweep let no request in")
	}
	if got := table.Keys(); got != int64(newKeys) {
		t.Errorf("%d keys are left, want the %d new ones", got, newKeys)
	}
	table.Sweep(2 * window)
	if table.Keys() != 0 {
		t.Errorf("the next sweep left %d keys", table.Keys())
	}
}

func TestSweepGoesPastABusyShardAndComesBack(t *testing.T) {
	const window, busy, free = 100, 1 << 32, 1<<32 + 1
	rule := &algorithm.Rule{Kind: algorithm.FixedWindow, Window: window}
	table := New(Settings{Rule: *rule, MaxKeys: 10}, idleHost{})
	for _, hash := range []uint64{busy, free} {
		step := Step{Op: store.Op{Rule: rule, Limit: 1, Cost: 1}, Table: table, Hash: hash}
		step.Do()
	}

	table.shardFor(busy).mu.Lock()
	swept := make(chan struct{})
	go func() {
		defer close(swept)
		table.Sweep(window)
	}()
	for deadline := time.Now().Add(10 * time.Second); table.Keys() == 2; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Error("the sweep waited for the busy shard")
			break
		}
	}
	table.shardFor(busy).mu.Unlock()
	<-swept
	if table.Keys() != 0 {
		t.Errorf("the sweep left %d keys", table.Keys())
	}
}
