package decide

import (
	"maps"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/internal/adaptive"
)

// An adaptive policy is a concurrency policy whose limit is lowered, before each
// decision, to what package adaptive has found for the key.

const (
	// maxServices is how many keys of a policy have a limit of their own. Further ones get the ceiling.
	maxServices = 10_000
	// serviceMemory is how long what is known of a key is kept after its last request.
	serviceMemory = int64(10 * time.Minute)
	servicePrune  = int64(10 * time.Second)
)

// services is what an adaptive policy knows of the service behind each of its keys.
type services struct {
	mu       sync.Mutex
	byHash   map[uint64]*adaptive.State
	prunedAt int64
}

// measurement is a grant of an adaptive policy, which its release completes.
type measurement struct {
	rule   adaptive.Rule
	state  *adaptive.State
	ticket adaptive.Ticket
}

func (c *Charge) isAdaptive() bool { return c.Policy.Adaptive != nil && !c.Preflight }

// lowerLimit brings a charge's limit down from its ceiling to the present one.
func (c *Charge) lowerLimit() {
	s := &c.Policy.counters.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.byHash[c.Hash]; state != nil {
		// A cost above the present limit is no reason to refuse for ever. It runs alone.
		c.Limit = min(c.Limit, max(c.Policy.Adaptive.Limit(state), c.Cost))
	}
}

// measure tells the adaptive policies among the charges what an attempt came to.
func (d *Decider) measure(charges []Charge) {
	for i := range charges {
		if c := &charges[i]; c.isAdaptive() && (c.taken || c.blocked || !c.Fits) {
			d.measureCharge(c)
		}
	}
}

func (d *Decider) measureCharge(c *Charge) {
	s, rule := &c.Policy.counters.services, *c.Policy.Adaptive
	s.mu.Lock()
	defer s.mu.Unlock()
	now := d.Clock.Now() // read under the lock, so that the state sees time in order
	state := s.openLocked(c.Hash, now)
	switch {
	case state == nil:
		d.Log.Warn(c.Policy.Name, "penstock: an adaptive policy has too many keys; new ones get the ceiling as their limit")
	case c.taken:
		c.measurement = &measurement{rule, state, rule.Grant(state, c.Cost, now)}
	case c.Cost <= c.Limit && c.banLeft == 0:
		rule.TurnAway(state, now)
	}
}

// openLocked returns a key's state, or nil if there is no room for it.
func (s *services) openLocked(hash uint64, now int64) *adaptive.State {
	if now-s.prunedAt >= servicePrune {
		s.prunedAt = now
		since := now - serviceMemory
		if len(s.byHash) >= maxServices {
			since = now - servicePrune
		}
		maps.DeleteFunc(s.byHash, func(_ uint64, state *adaptive.State) bool { return state.Idle(since) })
	}
	if s.byHash == nil {
		s.byHash = make(map[uint64]*adaptive.State)
	}
	if s.byHash[hash] == nil && len(s.byHash) < maxServices {
		s.byHash[hash] = new(adaptive.State)
	}
	return s.byHash[hash]
}

// completeMeasurement tells of a release. failed says that the request got an error, or no answer.
func (d *Decider) completeMeasurement(c *Charge, failed bool) {
	s, m := &c.Policy.counters.services, c.measurement
	s.mu.Lock()
	defer s.mu.Unlock()
	m.rule.Release(m.state, m.ticket, c.Cost, d.Clock.Now(), failed)
}

// adaptiveLimit is the lowest present limit among the policy's keys, or 0 if it is not adaptive.
func (p *Policy) adaptiveLimit() int64 {
	if p.Adaptive == nil {
		return 0
	}
	s := &p.counters.services
	s.mu.Lock()
	defer s.mu.Unlock()
	lowest := p.Adaptive.Max
	for _, state := range s.byHash {
		lowest = min(lowest, p.Adaptive.Limit(state))
	}
	return lowest
}

// reasonFor is the reason that a charge is refused with. An adaptive policy that
// has no room says so of the service, whether or not it has a queue.
func (c *Charge) reasonFor(cause Reason) Reason {
	noRoom := cause == LimitReached || cause == QueueFull || cause == QueueTimeout
	if noRoom && c.Policy.Adaptive != nil && c.banLeft == 0 {
		return Overloaded
	}
	return cause
}
