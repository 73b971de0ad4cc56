package redisstore

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// maxRetries is enough for a Cluster behind one address, a skewed clock and a lost key, all in one call.
const maxRetries = 3

// exchange sends steps to Redis and fills in their answers. Steps that can share a batch
// are carried out as one. Those that fail are left to their lane. It may reorder steps.
func (s *Store) exchange(ctx context.Context, steps []step) {
	s.attempt(ctx, steps, maxRetries)
	for i := range steps {
		if st := &steps[i]; st.err != nil {
			st.batch.lane.takeOver(st)
		}
	}
}

func (s *Store) attempt(ctx context.Context, steps []step, retries int) {
	sharded := s.sharded.Load()
	if sharded && len(steps) > 1 {
		sortByTag(steps)
	}
	for rest := steps; len(rest) > 0; {
		lane, size := s.nextGroup(rest, sharded)
		lane.submit(ctx, rest[:size])
		rest = rest[size:]
	}
	for rest := steps; len(rest) > 0; {
		_, size := s.nextGroup(rest, sharded)
		failed := false
		for i := range size {
			rest[i].await(ctx)
			failed = failed || rest[i].err != nil
		}
		if failed && retries > 0 && ctx.Err() == nil {
			s.retry(ctx, rest[:size], retries-1)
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

// retry sends a group again if Redis has turned it away untouched, for a reason
// that the store can do something about.
func (s *Store) retry(ctx context.Context, group []step, retries int) {
	switch err := group[0].err; {
	case slices.ContainsFunc(group, func(st step) bool { return errors.Is(st.err, errLost) }):
		s.restoreAndRetry(ctx, group, retries)
	case err == nil, group[0].batch.inDoubt:
	case errors.Is(err, errClockSkew):
		s.attempt(ctx, group, retries)
	case isCrossSlot(err): // a Cluster behind one address
		s.sharded.Store(true)
		s.attempt(ctx, group, retries)
	case redis.IsTryAgainError(err): // a slot that is moving serves one key at a time
		for i := range group {
			s.lanes[group[i].id.tag].submitAlone(&group[i])
		}
		for i := range group {
			group[i].await(ctx)
		}
	}
}

// restoreAndRetry repeats a group that met a lost record, after restoring it. A take that met one has
// charged nothing, so all of it is repeated. Of amendments, the others have been carried out.
func (s *Store) restoreAndRetry(ctx context.Context, group []step, retries int) {
	s.auditSoon()
	var again []step
	for _, st := range group {
		lost := errors.Is(st.err, errLost)
		if lost && st.op != nil {
			st.op.Restored = true
		}
		if lost || (st.deciding() && !st.charged) {
			st.restoring = st.restoring || lost
			again = append(again, st)
		}
	}
	s.attempt(ctx, again, retries)
	for _, st := range again {
		first := &group[slices.IndexFunc(group, func(other step) bool { return other.id == st.id })]
		st.banStarted = st.banStarted || first.banStarted
		*first = st
	}
}
