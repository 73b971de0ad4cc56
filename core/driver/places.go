package driver

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// places knows where an engine's mounts stand, and so what a request may still meet after one of them.
type places struct {
	mu sync.Mutex // guards changes
	// census is replaced and never changed, so that requests read it without a lock.
	census atomic.Pointer[census]
}

type placesKey struct{}

// census counts the places of each kind of mount.
type census struct {
	// mounts counts each mount at least once, even while it stands nowhere.
	mounts                   int
	middlewares, beforeAuths int
	// required is by the policy's name.
	required map[string]int
	// anonymous is the part of required whose mounts cannot tell who is calling.
	anonymous map[string]int

	// overlap is for the latest plan that a request has asked about.
	overlap *atomic.Pointer[overlap]
}

// overlap is what the mounts of a census have in common under one plan.
type overlap struct {
	plan *plan.Plan
	// shared says, by a policy's index, that more than one place may charge a request for it.
	shared        []bool
	lacksIdentity bool
}

func (c *census) overlapUnder(p *plan.Plan) *overlap {
	if known := c.overlap.Load(); known != nil && known.plan == p {
		return known
	}
	o := &overlap{plan: p, shared: make([]bool, len(p.Policies)), lacksIdentity: c.lacksIdentity(p)}
	for i, policy := range p.Policies {
		o.shared[i] = c.enforcing(policy) > 1
	}
	c.overlap.Store(o)
	return o
}

func placesOf(engine internals) *places {
	fresh := new(places)
	fresh.census.Store(&census{required: map[string]int{}, anonymous: map[string]int{}})
	shared, _ := engine.Shared().LoadOrStore(placesKey{}, fresh)
	return shared.(*places)
}

// SetPlaces says in how many places the mount stands, which is one until then. It is for
// middleware that is made first and applied afterwards. To say two for any more is enough.
func (m *Mount) SetPlaces(n int) {
	m.places.mu.Lock()
	defer m.places.mu.Unlock()
	c := *m.places.census.Load()
	c.required, c.anonymous = maps.Clone(c.required), maps.Clone(c.anonymous)
	c.overlap = new(atomic.Pointer[overlap])

	added := n - m.placed
	c.mounts += max(n, 1) - m.counted
	m.placed, m.counted = n, max(n, 1)
	switch config := m.reading.Mount; {
	case config.BeforeAuth:
		c.beforeAuths += added
	case config.Require == "":
		c.middlewares += added
	case config.Identity:
		addTo(c.required, config.Require, added)
	default:
		addTo(c.required, config.Require, added)
		addTo(c.anonymous, config.Require, added)
	}
	m.places.census.Store(&c)
}

func addTo(counts map[string]int, name string, n int) {
	counts[name] += n
	if counts[name] == 0 {
		delete(counts, name)
	}
}

// Alone reports whether no request can pass another of the engine's mounts, or this one twice.
func (m *Mount) Alone() bool { return m.places.census.Load().mounts == 1 }

// enforcing counts the places that may charge a request for a policy.
func (c *census) enforcing(policy *plan.Policy) int {
	n := c.required[policy.Name]
	if policy.Bound {
		n += c.middlewares
		if policy.BeforeAuth {
			n += c.beforeAuths
		}
	}
	return n
}

// lacksIdentity reports whether some mount would count by the user, if an earlier one told it how.
func (c *census) lacksIdentity(p *plan.Plan) bool {
	for name := range c.anonymous {
		if policy := p.ByName[name]; policy != nil && policy.Key.Reads(expr.User) {
			return true
		}
	}
	return false
}
