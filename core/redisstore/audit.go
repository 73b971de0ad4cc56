package redisstore

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// Where Redis has lost one key it has probably lost others, and their next requests may
// go to instances that have never seen them. So an instance that notices a loss asks about
// every heavy key that it remembers, which restores those that are gone.

const (
	// spotChecks is how many keys of each budget a ping asks about.
	spotChecks = 4
	// After an audit the next one waits for auditRest times as long as it took, and at least
	// auditPause. A Redis that keeps evicting is then not kept busy by audits too.
	auditRest  = 20
	auditPause = time.Second
)

type auditor struct {
	mu sync.Mutex
	// due says that an audit is to come or under way.
	due       bool
	notBefore time.Time
}

// auditSoon starts an audit of all heavy keys, unless one is due already.
func (s *Store) auditSoon() {
	a := &s.auditor
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.due {
		return
	}
	a.due = true
	time.AfterFunc(time.Until(a.notBefore), func() {
		began := time.Now()
		s.audit(context.Background(), math.MaxInt)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.due, a.notBefore = false, time.Now().Add(max(auditRest*time.Since(began), auditPause))
	})
}

// audit inspects up to most heavy keys of each budget, a batch at a time so that requests do not queue behind them all.
func (s *Store) audit(ctx context.Context, most int) {
	for _, all := range s.memory.budgets.Range {
		for some := range slices.Chunk(all.(*sightings).heavy(most), fullBatch) {
			steps := make([]step, len(some))
			for i, key := range some {
				steps[i].task = key.inspection(s.manualNow.Load())
			}
			s.memory.attach(steps)
			s.exchange(ctx, steps)
			for i := range steps {
				if st := &steps[i]; st.err == nil && st.restoring {
					s.memory.remember(st, false)
				}
			}
		}
	}
}

type heavyKey struct {
	digest [16]byte
	*sighting
}

func (k heavyKey) inspection(manualNow int64) task {
	t := task{order: order{rule: k.rule, verb: inspect, limit: k.limit, manual: k.manual}, id: keyID{k.digest, k.tag}}
	if k.manual {
		t.at = max(k.now/micro, manualNow)
	}
	return t
}

// heavy returns up to most of the heavy keys that Redis should still have, from a random place on.
func (all *sightings) heavy(most int) (keys []heavyKey) {
	now, visited := sinceStart(), 0
	all.mu.Lock()
	defer all.mu.Unlock()
	for digest, seen := range all.eachLocked {
		if seen.heavy && !seen.stale(now) && seen.rule.Kind != store.Concurrency {
			keys = append(keys, heavyKey{digest, seen})
		}
		visited++
		if len(keys) == most || visited/sweepStride >= most {
			break
		}
	}
	return keys
}
