package core_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

func lockout(limit int64) core.Policy {
	return core.Policy{Algorithm: core.FixedWindow{Limit: limit, Window: 15 * time.Minute}, CountStatus: []string{"401"}}
}

func TestARequestWaitsForUndecidedReservations(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(lockout(2)), fresh())
		good, bad := r.expect(request{}, 200), r.expect(request{}, 200)
		third, fourth := r.expect(request{}, 0), r.expect(request{}, 0)
		bad.finish(401)
		equal(t, "after a failure", third.status(), 0)
		good.Hold().Responded(200)
		equal(t, "after a success", third.status(), 200)
		third.finish(401)
		equal(t, "once the limit has really been used", fourth.status(), 429)
		equal(t, "its reason", fourth.Rejection().Reason, core.LimitReached)
		equal(t, "its Retry-After", fourth.header("Retry-After"), "900")
	})
}

func TestTheWaitForReservationsEnds(t *testing.T) {
	for timeout, queue := range map[time.Duration]core.Queue{10 * time.Second: {}, 3 * time.Second: {Limit: 5, Timeout: 3 * time.Second}} {
		policy := lockout(1)
		policy.Queue = queue
		r := newRig(t, everywhere(policy))
		waiter := r.expect(request{}, 200, 0)
		r.clock.Advance(timeout - 1)
		equal(t, "before the timeout", waiter.status(), 0)
		r.clock.Advance(1)
		equal(t, "Retry-After", waiter.header("Retry-After"), "1")
	}
}

func TestAReservationOfAnotherInstanceIsWaitedFor(t *testing.T) {
	shared := core.WithStore(redisStores(t)())
	here, there := newRig(t, everywhere(lockout(1)), shared), newRig(t, everywhere(lockout(1)), shared)
	running, waiter := there.expect(request{}, 200), here.expect(request{}, 0)
	running.finish(200)
	here.clock.Advance(100 * time.Millisecond)
	equal(t, "status", waiter.status(), 200)
}

func TestALeaseIsNoReservation(t *testing.T) {
	l := newRig(t, everywhere(lockout(1))).limiter()
	l.Try(ctx, "key", 1)
	equal(t, "RetryAfter", l.Try(ctx, "key", 1).RetryAfter(), 15*time.Minute)
}

func TestWithoutAReservationOnlyResponsesCount(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		policy := lockout(2)
		policy.NoReserve = true
		r := newRig(t, everywhere(policy, core.Policy{Name: "all", Algorithm: perMinute(100)}), fresh())
		used := func(name string) int64 { return must(must(r.Budget(name, core.Caller{IP: "192.0.2.1"})).Stats()).Used }
		good, abandoned, bad, worse := r.expect(request{}, 200), r.expect(request{}, 200), r.expect(request{}, 200), r.expect(request{}, 200)
		good.finish(200)
		abandoned.finish(0)
		equal(t, "use before any failure", used("p"), 0)
		bad.finish(401)
		worse.finish(401)
		equal(t, "Retry-After", r.expect(request{}, 429).header("Retry-After"), "900")
		equal(t, "use of the other policy", used("all"), 4)
	})
}
