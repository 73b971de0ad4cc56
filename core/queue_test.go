package core_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
)

func TestWaitersMoveUpWhenOneLeaves(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(3), Cost: costFromHeader, Queue: core.Queue{Limit: 5}}))
	r.expect(costing(2), 200)
	large, small := r.expect(costing(3), 0), r.send(costing(1))
	equal(t, "behind a waiter, with a known wait past the timeout", small.status(), 429)

	r = newRig(t, everywhere(core.Policy{Algorithm: perMinute(3), Cost: costFromHeader, Queue: core.Queue{Limit: 5, Timeout: time.Hour}}))
	large.leave()
	r.expect(costing(2), 200)
	large, small = r.expect(costing(3), 0), r.expect(costing(1), 0)
	large.leave()
	equal(t, "the one that left", large.status(), 499)
	equal(t, "the one behind it", small.status(), 200)
}

func TestPermitDueAtTheDeadlineIsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := must(core.NewLimiter(core.Policy{Algorithm: perMinute(3), Queue: core.Queue{Limit: 3, Timeout: time.Minute}}))
		defer l.Close()
		l.Try(ctx, "key", 3)
		for _, w := range []*waiting{startWait(l, "key", 1), startWait(l, "key", 1), startWait(l, "key", 1)} {
			<-w.done
			equal(t, "Wait", w.err, nil)
		}
	})
}

func TestWaitingForTimeHoldsNoPermit(t *testing.T) {
	r := newRig(t, everywhere(
		core.Policy{Name: "slots", Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: core.Queue{Limit: 1, Timeout: time.Hour}},
		core.Policy{Name: "rate", Algorithm: perMinute(1), Queue: core.Queue{Limit: 1, Timeout: time.Hour}},
	))
	first := r.expect(request{user: "ann"}, 200)
	ann, bob := r.expect(request{user: "ann"}, 0), r.expect(request{user: "bob"}, 0)
	first.finish(200)
	equal(t, "bob, who came after ann", bob.status(), 200)
	r.clock.Advance(time.Minute)
	equal(t, "ann, whose window is open while bob runs", ann.status(), 0)
	bob.finish(200)
	equal(t, "ann", ann.status(), 200)
	equal(t, "ann's wait", ann.Waited(), time.Minute)
}

func TestShortestTimeoutCoversTheWholeWait(t *testing.T) {
	r := newRig(t, everywhere(
		core.Policy{Name: "slots", Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: core.Queue{Limit: 1, Timeout: time.Hour}},
		core.Policy{Name: "rate", Algorithm: perMinute(1), Queue: core.Queue{Limit: 1, Timeout: 90 * time.Second}},
	))
	waiter := r.expect(request{}, 200, 0)
	r.clock.Advance(89 * time.Second)
	equal(t, "before the timeout", waiter.status(), 0)
	r.clock.Advance(time.Second)
	equal(t, "at the timeout", waiter.status(), 429)
	equal(t, "reason", waiter.Rejection().Reason, core.QueueTimeout)
	equal(t, "Retry-After", waiter.header("Retry-After"), "1")
}

func TestWaitersAreCapped(t *testing.T) {
	for queueLimit, want := range map[int64]int64{2: 10_000, 12_000: 12_000} {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: queueLimit, Timeout: 400 * 24 * time.Hour}}))
		for i := range 50_000 {
			r.send(request{user: fmt.Sprint(i % 6000)})
		}
		equal(t, "waiters", r.metrics("p").Waiters, want)
		r.Close()
		equal(t, "waiters after Close", r.metrics("p").Waiters, 0)
	}
}

func TestCloseRefusesWaiters(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1}}))
	l := r.limiter()
	l.Try(ctx, "key", 1)
	before := startWait(l, "key", 1)
	r.Close()
	for _, w := range []*waiting{before, startWait(l, "key", 1)} {
		refusal, _ := errors.AsType[*core.RefusedError](w.result(t))
		equal(t, "refusal", *refusal, core.RefusedError{Policy: "p", Reason: core.Closed, RetryAfter: time.Minute})
	}
	equal(t, "a key with room, after Close", l.Try(ctx, "other", 1).Allowed(), true)
}

func TestGrantAfterLeavingIsGivenBack(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.IP(), Queue: core.Queue{Limit: 1}}))
	holder, waiter := r.send(request{}), r.send(request{})
	holder.finish(200) // grants the waiter, who has not looked yet
	waiter.leave()
	equal(t, "status", waiter.status(), 499)
	r.expect(request{}, 200)
}
