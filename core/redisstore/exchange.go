package redisstore

import (
	"cmp"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

// exchange sends steps to Redis and fills in their answers. Steps that can
// share a batch are carried out as one. It may sort steps by tag.
func (s *Store) exchange(steps []step) {
	s.attempt(steps, 2)
}

func (s *Store) attempt(steps []step, retries int) {
	sharded := s.sharded.Load()
	if sharded && len(steps) > 1 {
		sortByTag(steps)
	}
	for rest := steps; len(rest) > 0; {
		lane, size := s.nextGroup(rest, sharded)
		lane.submit(rest[:size])
		rest = rest[size:]
	}
	for rest := steps; len(rest) > 0; {
		_, size := s.nextGroup(rest, sharded)
		for i := range size {
			rest[i].await()
		}
		if rest[0].err != nil && retries > 0 {
			s.retry(rest[:size], retries-1)
		}
		rest = rest[size:]
	}
}

func sortByTag(steps []step) {
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.id.tag, b.id.tag) })
}

// nextGroup returns the lane of the first step, and how many steps go with it.
func (s *Store) nextGroup(steps []step, sharded bool) (*lane, int) {
	if !sharded {
		return &s.lanes[0], len(steps)
	}
	size := 1
	for size < len(steps) && steps[size].id.tag == steps[0].id.tag {
		size++
	}
	return &s.lanes[steps[0].id.tag], size
}

// retry sends a group again if Redis has turned its batch away untouched, for
// a reason that the store can do something about.
func (s *Store) retry(group []step, retries int) {
	switch err := group[0].err; {
	case errors.Is(err, errClockSkew):
		s.attempt(group, retries)
	case redis.HasErrorPrefix(err, "CROSSSLOT"): // a Cluster behind one address
		s.sharded.Store(true)
		s.attempt(group, retries)
	case redis.IsTryAgainError(err), redis.IsOOMError(err) && group[0].verb != store.Take:
		// A slot that is moving serves one key at a time, and a full server only what takes no permits.
		for i := range group {
			s.lanes[group[i].id.tag].submitAlone(&group[i])
		}
		for i := range group {
			group[i].await()
		}
	}
}
