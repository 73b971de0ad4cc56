package redisstore

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// TestFleetEqualsModel runs three engines against one Redis, each behind a proxy that delays,
// cuts and freezes, with flushes in between, and with two versions of the policy for odd seeds.
//
// The model is a sum for each key: what callers were granted, after their settlements.
// Redis must end each round with exactly that, and a key that every instance has seen
// used up must be refused whatever fails.
func TestFleetEqualsModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newFleetModel(t, seed)
			for range 8 {
				m.round()
			}
		})
	}
}

const modelLimit = 150

type fleetModel struct {
	*fleet
	random    *rand.Rand
	instances []*instance
	// used is by key. today leaves out the earlier days of the month.
	used, today map[string]int64
	// byDay is the instance that runs the other version, or nil.
	byDay *instance
}

func newFleetModel(t *testing.T, seed uint64) *fleetModel {
	m := &fleetModel{fleet: newFleet(t), random: rand.New(rand.NewPCG(seed, 3)), used: map[string]int64{}, today: map[string]int64{}}
	policy := monthly(modelLimit)
	if seed%4 == 2 {
		policy = quota(core.SlidingWindow{Limit: modelLimit, Window: 30 * 24 * time.Hour})
	}
	m.instances = []*instance{m.start(policy), m.start(policy)}
	if seed%2 == 1 {
		m.byDay = m.start(quota(core.FixedWindow{Limit: modelLimit, Calendar: core.Day}))
		m.instances = append(m.instances, m.byDay)
	} else {
		m.instances = append(m.instances, m.start(policy))
	}
	return m
}

var modelKeys = []string{"ann", "bob", "cat"}

// modelRequest is drawn before the round, so that the seed alone decides what is asked.
type modelRequest struct {
	key          string
	cost, actual int64
	// fault, if any, strikes just before the request or its settlement.
	fault         func(*instance)
	faultAfterTry bool
}

func (m *fleetModel) draw() modelRequest {
	r := modelRequest{key: pick(m.random, "ann", "ann", "ann", "bob", "cat"), cost: 1 + m.random.Int64N(3)}
	r.actual = pick(m.random, r.cost, r.cost, 0, r.cost-1)
	if m.random.IntN(8) == 0 {
		r.faultAfterTry = m.random.IntN(2) == 0
		r.fault = pick(m.random,
			func(in *instance) { in.proxy.Freeze() },
			func(in *instance) { in.proxy.Down() },
			func(in *instance) { in.proxy.Cut() },
			func(in *instance) { in.proxy.CutReplies(2) },
			func(in *instance) { in.proxy.DelayReplies(130 * time.Millisecond) },
			func(in *instance) { in.proxy.DelayRequests(130 * time.Millisecond) },
			(*instance).heal, (*instance).heal, (*instance).heal)
	}
	return r
}

func (in *instance) heal() {
	in.proxy.DelayReplies(0)
	in.proxy.DelayRequests(0)
	in.proxy.CutReplies(0)
	in.proxy.Up()
	in.proxy.Thaw()
}

// serve returns what the request used in the end.
func (r *modelRequest) serve(in *instance) int64 {
	if r.fault != nil && !r.faultAfterTry {
		r.fault(in)
	}
	lease := in.Try(in.t.Context(), r.key, r.cost)
	if r.fault != nil && r.faultAfterTry {
		r.fault(in)
	}
	if !lease.Allowed() {
		return 0
	}
	_ = lease.Settle(r.actual) // an error says only that it has to wait
	return r.actual
}

// round has two callers on each instance, and then compares.
func (m *fleetModel) round() {
	const callers, requests = 2, 12
	var wg sync.WaitGroup
	var mu sync.Mutex
	granted := map[*instance]map[string]int64{}
	for _, in := range m.instances {
		byKey := map[string]int64{}
		granted[in] = byKey
		for range callers {
			script := make([]modelRequest, requests)
			for i := range script {
				script[i] = m.draw()
			}
			wg.Go(func() {
				for _, request := range script {
					used := request.serve(in)
					mu.Lock()
					byKey[request.key] += used
					mu.Unlock()
				}
			})
		}
	}
	wg.Wait()
	for _, in := range m.instances {
		in.heal()
		for key, permits := range granted[in] {
			if room := max(modelLimit-m.usedFor(in, key), 0); permits > room {
				m.t.Fatalf("an instance granted %s %d permits, and had seen room for %d", key, permits, room)
			}
		}
	}
	for _, in := range m.instances {
		in.drain()
		for key, permits := range granted[in] {
			m.used[key] += permits
			m.today[key] += permits
		}
	}
	m.compare()

	if m.random.IntN(3) == 0 {
		m.clock.Advance(24 * time.Hour)
		clear(m.today)
		m.compare()
	}
	if m.random.IntN(2) == 0 {
		m.Do(pick(m.random, []any{"flushall"}, []any{"flushall"}, []any{"script", "flush"})...)
	}
}

func (m *fleetModel) usedFor(in *instance, key string) int64 {
	if in == m.byDay {
		return m.today[key]
	}
	return m.used[key]
}

func (m *fleetModel) compare() {
	for i, in := range m.instances {
		for _, key := range modelKeys {
			expect(m.t, fmt.Sprintf("use of %s on instance %d", key, i), in.used(key), m.usedFor(in, key))
		}
	}
	client := m.Client()
	defer client.Close()
	for _, name := range client.Keys(m.t.Context(), "*").Val() {
		expect(m.t, name+" has no expiry", client.Do(m.t.Context(), "pttl", name).Val() == int64(-1), false)
	}
}
