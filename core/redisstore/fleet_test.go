package redisstore

import (
	"log/slog"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

// fleet is one server, and a manual clock for the instances that use it.
type fleet struct {
	*redistest.Server
	t     *testing.T
	clock *core.ManualClock
}

func newFleet(t *testing.T, settings ...string) *fleet {
	return &fleet{redistest.Start(t, settings...), t, core.NewManualClock(time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC))}
}

// onEachClock runs a test with the server's clock too, which leaves the fleet's nil.
func onEachClock(t *testing.T, test func(t *testing.T, f *fleet)) {
	for _, name := range []string{"manual clock", "server's clock"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			if name != "manual clock" {
				f.clock = nil
			}
			test(t, f)
		})
	}
}

// instance is an engine with one policy, which reaches Redis through a proxy of its own.
type instance struct {
	*core.Limiter
	t      *testing.T
	engine *core.Engine
	store  *Store
	proxy  *redistest.Proxy
}

func (f *fleet) start(policy core.Policy) *instance {
	proxy := f.Proxy()
	in := f.startOn(proxy.Client(), policy)
	in.proxy = proxy
	return in
}

func (f *fleet) startOn(client redis.UniversalClient, policy core.Policy) *instance {
	in := f.startUnchecked(client, policy)
	in.drain()
	return in
}

func (f *fleet) startUnchecked(client redis.UniversalClient, policy core.Policy) *instance {
	f.t.Helper()
	in := &instance{t: f.t, store: New(client, "test")}
	policy.Name, policy.Key = "quota", core.IP()
	options := []core.Option{core.WithStore(in.store), core.WithLogger(slog.New(slog.DiscardHandler))}
	if f.clock != nil {
		options = append(options, core.WithClock(f.clock))
	}
	var err error
	in.engine, err = core.New(core.Config{Policies: []core.Policy{policy}, Global: []string{"quota"}}, options...)
	must(f.t, err)
	f.t.Cleanup(func() { in.engine.Close() })
	in.Limiter, err = in.engine.Limiter("quota")
	must(f.t, err)
	return in
}

func quota(algorithm core.Algorithm) core.Policy { return core.Policy{Algorithm: algorithm} }

func monthly(limit int64) core.Policy {
	return quota(core.FixedWindow{Limit: limit, Calendar: core.Month})
}

// slowAlgorithms give nothing back while a test runs.
func slowAlgorithms(limit int64) map[string]core.Algorithm {
	return map[string]core.Algorithm{
		"fixed":   core.FixedWindow{Limit: limit, Window: time.Hour},
		"sliding": core.SlidingWindow{Limit: limit, Window: time.Hour},
		"bucket":  core.TokenBucket{Limit: limit, Refill: 1, Period: time.Hour},
	}
}

// admit asks for one permit n times, and returns how many were granted.
func (in *instance) admit(key string, n int) (admitted int) {
	for range n {
		if in.Try(in.t.Context(), key, 1).Allowed() {
			admitted++
		}
	}
	return admitted
}

func (in *instance) drain() {
	in.t.Helper()
	drain(in.t, in.store)
}

// reset insists, since on a busy machine any call can miss the default timeout.
func (in *instance) reset(key string) {
	in.t.Helper()
	redistest.Eventually(in.t, "the key is reset", func() bool { return in.Reset(in.t.Context(), key) == nil })
}

// used is a key's use in Redis, once the instance has told it everything.
func (in *instance) used(key string) int64 {
	in.t.Helper()
	return in.stats(key).Used
}

func (in *instance) stats(key string) (stats core.Stats) {
	in.t.Helper()
	redistest.Eventually(in.t, "the store has the stats", func() bool {
		in.drain()
		in.forgetRefusals()
		var err error
		stats, err = in.Stats(in.t.Context(), key)
		return err == nil
	})
	return stats
}

// forgetRefusals stands for the second after which an instance asks Redis again.
func (in *instance) forgetRefusals() {
	for _, value := range in.store.memory.budgets.Range {
		all := value.(*sightings)
		all.mu.Lock()
		for key, seen := range all.byKey {
			older := *seen
			older.refused = false
			all.byKey[key] = &older
		}
		all.mu.Unlock()
	}
}
