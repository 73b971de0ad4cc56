package core_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// faultyStore is a real store behind a switch, which can also run something during a call.
type faultyStore struct {
	store.Store
	down   atomic.Bool
	during func()
}

func (s *faultyStore) Do(ctx context.Context, ops []*store.Op, at time.Time) error {
	if s.down.Load() {
		return errors.New("switched off")
	}
	if len(ops) == 0 {
		return nil // a ping, which may come at any time
	}
	if during := s.during; during != nil {
		s.during = nil
		during()
	}
	return s.Store.Do(ctx, ops, at)
}

func TestStoreErrorModes(t *testing.T) {
	newStore := redisStores(t)
	for mode, statuses := range map[core.StoreErrorMode][]int{
		core.FailLocal:  {200, 200, 429},
		core.FailAllow:  {200, 200, 200},
		core.FailReject: {503, 503, 503},
	} {
		s := &faultyStore{Store: newStore()}
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(2), OnStoreError: mode}), core.WithStore(s))
		r.expect(request{}, 200)
		s.down.Store(true)
		r.expect(request{}, statuses...)
		equal(t, "failing", r.Metrics().Store.Failing, true)
		equal(t, "log lines", r.log.count("store is failing"), 1)
		equal(t, "Limiter fails closed", errors.Is(r.limiter().Try(ctx, "key", 1).Err(), core.ErrStoreUnavailable), mode == core.FailReject)
		s.down.Store(false)
		r.expect(request{}, 200, 429)
		equal(t, "failing after recovery", r.Metrics().Store.Failing, false)
	}
}

func TestBansOutliveAnyStoreUntilTheyAreLifted(t *testing.T) {
	shared := redisStores(t)()
	cfg := everywhere(core.Policy{Algorithm: perMinute(1), Ban: []time.Duration{time.Hour}})
	s := &faultyStore{Store: shared}
	r, other := newRig(t, cfg, core.WithStore(s)), newRig(t, cfg, core.WithStore(struct{ store.Store }{shared}))
	try := func() *core.Lease { return r.limiter().Try(ctx, "key", 1) }
	try()
	try()
	s.down.Store(true)
	r.clock.Advance(59 * time.Minute)
	equal(t, "wait", try().RetryAfter(), time.Minute)

	s.down.Store(false)
	equal(t, "reset elsewhere", other.limiter().Reset(ctx, "key"), nil)
	equal(t, "allowed by the store", try().Allowed(), true)
	s.down.Store(true)
	equal(t, "allowed without it", try().Allowed(), true)
}

func TestReleaseGoesWhereThePermitCameFrom(t *testing.T) {
	s := &faultyStore{Store: redisStores(t)()}
	r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.IP()}), core.WithStore(s))
	shared := r.expect(request{}, 200)
	s.down.Store(true)
	local := r.expect(request{}, 200)
	s.down.Store(false)
	local.finish(200)
	r.expect(request{}, 429)
	shared.finish(200)
	r.expect(request{}, 200).finish(200)
}

func TestMixedScopesAreAllOrNothing(t *testing.T) {
	s := &faultyStore{Store: redisStores(t)()}
	r := newRig(t, everywhere(
		core.Policy{Name: "fleet", Algorithm: perMinute(1), Key: core.User()},
		core.Policy{Name: "here", Algorithm: perMinute(2), Key: core.Everyone(), Scope: core.Instance},
	), core.WithStore(s))
	used := func(user string) int64 { return must(must(r.Budget("fleet", core.Caller{User: user})).Stats()).Used }
	r.expect(request{user: "ann"}, 200, 429, 429)
	s.during = func() { r.expect(request{user: "cat"}, 200) } // takes the last local permit while bob is at the store
	r.expect(request{user: "bob"}, 429, 429)
	equal(t, "bob's use", used("bob"), 0)
	equal(t, "cat's use", used("cat"), 1)
}

func TestAStoreThatPanicsDuringAWaitersTurnIsAFailure(t *testing.T) {
	s := &faultyStore{Store: redisStores(t)()}
	policy := core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1, Timeout: time.Hour}, OnStoreError: core.FailReject}
	r := newRig(t, everywhere(policy), core.WithStore(s))
	waiter := r.expect(request{}, 200, 0)
	s.during = func() { panic("a bug in the store") }
	r.clock.Advance(time.Minute)
	equal(t, "status", waiter.status(), 503)
	equal(t, "log lines", r.log.count("penstock: the store panicked"), 1)
}

// silentStore answers nothing until its caller gives up.
type silentStore struct{}

func (silentStore) Do(ctx context.Context, _ []*store.Op, _ time.Time) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestALimitersDeadlineEndsAStoreCall(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1)}), core.WithStore(silentStore{}))
	hurried, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
	defer cancel()
	equal(t, "error", r.limiter().Try(hurried, "key", 1).Err(), context.DeadlineExceeded)
	equal(t, "store failing", r.Metrics().Store.Failing, false)
}

func TestGoodLoginsThatMeetLateRepliesLockNobodyOut(t *testing.T) {
	proxy := redistest.Start(t).Proxy()
	shared := redisstore.New(proxy.Client(), "test")
	policy := core.Policy{Algorithm: perMinute(5), CountStatus: []string{"401"}, Ban: []time.Duration{15 * time.Minute}}
	r := newRig(t, everywhere(policy), core.WithStore(shared))
	heal := func() {
		proxy.DelayReplies(0)
		equal(t, "drained", shared.Drain(ctx), nil)
		redistest.Eventually(t, "the store answers", func() bool { return shared.Do(ctx, nil, time.Time{}) == nil })
	}
	r.expect(request{}, 200).finish(200)
	for i := range 10 {
		if i < 5 {
			heal() // then each login is a new failure; the rest meet a Redis that stays slow
		}
		proxy.DelayReplies(150 * time.Millisecond)
		r.expect(request{}, 200).finish(200)
	}
	heal()
	for range 5 {
		r.expect(request{}, 200).finish(401)
	}
	r.expect(request{}, 429)
}
