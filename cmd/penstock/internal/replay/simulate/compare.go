package simulate

import (
	"net/netip"

	"github.com/cespare/xxhash/v2"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// comparison plays the same requests through two configs, and finds who is refused by only one.
//
// The two may have different keys, so callers cannot be matched by name. Instead each
// request's two outcomes are put side by side. A caller is refused by one side alone if
// that side refused some request of theirs, and the other side refused none of them.
type comparison struct {
	Change
	before, after side
	// waiting has the requests that only one side has concluded so far.
	waiting map[*accesslog.Entry]*sighting
	spare   []*sighting
}

// side watches one of the two engines.
type side struct {
	comparison *comparison
	engine     *core.Engine
	extras     []accesslog.Extra
	ids        identifier
	current    *sighting

	// requests counts those that this side alone refused.
	requests int64
	callers  sample
	ranking  ranking
}

// These are the marks in side.callers, where the higher one stays.
const (
	refusedHere = 1 + iota
	refusedThere
)

// sighting is what one side made of one request.
type sighting struct {
	side    *side
	refused bool
	keys    []sightedKey
}

type sightedKey struct {
	id callerID
	// policy and name are set if a policy refused this key.
	policy, name string
}

func newComparison(change Change) *comparison {
	c := &comparison{Change: change, waiting: make(map[*accesslog.Entry]*sighting)}
	for _, s := range []*side{&c.before, &c.after} {
		s.comparison, s.current = c, &sighting{side: s}
	}
	return c
}

func (s *side) decided(d core.Decision) {
	key := sightedKey{id: s.ids.of(d)}
	if d.Result == core.ResultRefused {
		key.policy, key.name = d.Policy, keyName(d)
	}
	s.current.keys = append(s.current.keys, key)
}

func (s *side) concluded(e *accesslog.Entry, _ *driver.Exchange, outcome driver.Outcome) func() {
	c, seen := s.comparison, s.current
	seen.refused = outcome != driver.Admitted
	other, bothDone := c.waiting[e]
	if !bothDone {
		c.waiting[e] = seen
		s.current = c.newSighting(s)
		return nil
	}
	delete(c.waiting, e)
	seen.count(e, other.refused)
	other.count(e, seen.refused)
	seen.keys, c.spare = seen.keys[:0], append(c.spare, other)
	return nil
}

func (c *comparison) newSighting(s *side) *sighting {
	if len(c.spare) == 0 {
		return &sighting{side: s}
	}
	reused := c.spare[len(c.spare)-1]
	c.spare = c.spare[:len(c.spare)-1]
	*reused = sighting{side: s, keys: reused.keys[:0]}
	return reused
}

// count adds a request to its side's figures, once the other side's outcome is known.
func (v *sighting) count(e *accesslog.Entry, otherRefused bool) {
	if !v.refused && !otherRefused {
		return
	}
	s := v.side
	if !otherRefused {
		s.requests++
	}
	var counted callerID
	for _, key := range v.keys {
		if key.id == everyone {
			// A budget that all share names nobody, so the client's address stands for the caller.
			key.name = addressName(clientOf(s.engine, s.extras, e))
			key.id = callerID(xxhash.Sum64String(key.name))
		}
		switch {
		case otherRefused:
			s.callers.raise(key.id, refusedThere)
		case key.policy != "" && counted == 0: // a request that two policies refuse is still one caller's
			counted = key.id
			s.callers.raise(key.id, refusedHere)
			caller := s.ranking.find(key.id, func() string { return key.name })
			caller.Policy = key.policy
			caller.Refused++
		}
	}
}

func (s *side) result(top int) Affected {
	affected := Affected{Requests: s.requests, Callers: s.callers.count(refusedHere), Estimated: s.callers.isPartial()}
	affected.Most = s.ranking.top(top, func(id callerID, _ *Caller) bool { return s.callers.of(id) == refusedHere })
	return affected
}

func (c *comparison) result(top int) Change {
	change := c.Change
	change.NewlyRefused, change.NewlyFreed = c.after.result(top), c.before.result(top)
	return change
}

// clientOf finds the client's address as the engine's policies do.
func clientOf(engine *core.Engine, extras []accesslog.Extra, e *accesslog.Entry) netip.Addr {
	if e.Extras == nil {
		return e.Peer // there is no forwarding header
	}
	peer := "@" // how net/http names a unix socket's peer
	if e.Peer.IsValid() {
		peer = netip.AddrPortFrom(e.Peer, 0).String()
	}
	client, _ := engine.Client(peer, (&request{e, extras}).Header)
	return client
}

func addressName(address netip.Addr) string {
	if !address.IsValid() {
		return unixSocket
	}
	return address.String()
}
