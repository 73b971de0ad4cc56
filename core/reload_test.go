package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

func TestReloadKeepsWaitersAndPermits(t *testing.T) {
	slots := func(limit int64) core.Config {
		return everywhere(core.Policy{Algorithm: core.Concurrency{Limit: limit}, Key: core.IP(), Queue: core.Queue{Limit: 5}})
	}
	r := newRig(t, slots(1))
	holder, first, second := r.send(request{}), r.send(request{}), r.send(request{})
	r.reload(slots(2))
	equal(t, "first waiter", first.status(), 200)
	equal(t, "second waiter", second.status(), 0)
	holder.finish(200)
	equal(t, "second waiter, after a permit from before came back", second.status(), 200)
}

func TestWaiterIsDecidedAnewUnderAChangedKey(t *testing.T) {
	keyed := func(key core.Expr) core.Config {
		return everywhere(core.Policy{Algorithm: perMinute(1), Key: key, Queue: core.Queue{Limit: 1}})
	}
	r := newRig(t, keyed(core.IP()))
	waiter := r.expect(request{user: "ann"}, 200, 0)
	r.reload(keyed(core.List(core.IP())))
	equal(t, "waiter, with the same key spelt anew", waiter.status(), 0)
	r.reload(keyed(core.User()))
	equal(t, "waiter, decided anew", waiter.status(), 200)
	r.expect(request{user: "ann"}, 0)
}

func TestSwitchingOffFreesWaitersAndKeepsUse(t *testing.T) {
	cfg := everywhere(core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1}})
	r := newRig(t, cfg)
	r.limiter().Try(ctx, "key", 1)
	waiter, job := r.expect(request{}, 200, 0), startWait(r.limiter(), "key", 1)
	cfg.Disabled = true
	r.reload(cfg)
	equal(t, "waiter", waiter.status(), 200)
	equal(t, "headers", len(waiter.Headers()), 0)
	equal(t, "job", job.result(t), nil)
	cfg.Disabled = false
	r.reload(cfg)
	r.expect(request{}, 0)
}

func TestLongerWindowRevivesNoUse(t *testing.T) {
	window := func(d time.Duration) core.Config {
		return everywhere(core.Policy{Algorithm: core.FixedWindow{Limit: 1, Window: d}})
	}
	r := newRig(t, window(time.Second))
	r.expect(request{user: "ann"}, 200)
	r.clock.Advance(time.Second)
	r.expect(request{user: "bob"}, 200)
	r.reload(window(time.Hour))
	r.expect(request{user: "ann"}, 200)
	r.clock.Advance(time.Minute)
	r.expect(request{user: "bob"}, 429)
	r.reload(window(time.Minute))
	r.expect(request{user: "bob"}, 200)
}

func TestReloadThatBreaksAMountIsRefused(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1)}))
	must(driver.NewMount(r.Engine, driver.MountConfig{Require: "p"}))
	r.expect(request{}, 200)
	for want, cfg := range map[string]core.Config{
		`no policy "p"`: everywhere(core.Policy{Name: "q", Algorithm: perMinute(9)}),
		"WithIdentity":  everywhere(core.Policy{Algorithm: perMinute(9), Key: core.User()}),
		"No policy":     {},
	} {
		if err := r.Reload(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	r.expect(request{}, 429)
	equal(t, "failed reloads", r.Metrics().Reloads.Failed, 3)
}

func TestCalendarKeepsUseInAnotherZone(t *testing.T) {
	monthly := func(zone string) core.Config {
		return everywhere(core.Policy{Algorithm: core.FixedWindow{Limit: 1, Calendar: core.Month, Timezone: must(time.LoadLocation(zone))}})
	}
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, monthly("UTC"), fresh())
		r.clock.Advance(30 * 24 * time.Hour)
		r.expect(request{}, 200)
		for zone, wait := range map[string]time.Duration{"Asia/Tokyo": 15 * time.Hour, "America/New_York": 29 * time.Hour} {
			r.reload(monthly(zone))
			equal(t, zone, r.expect(request{}, 429).Rejection().RetryAfter, wait)
		}
	})
}

func TestBanRemovedWhileALoginIsInFlight(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		login := core.Policy{Algorithm: perMinute(1), CountStatus: []string{"401"}, Ban: []time.Duration{time.Hour}}
		r := newRig(t, everywhere(login), fresh())
		guess := r.expect(request{}, 200)
		login.Ban = nil
		r.reload(everywhere(login))
		guess.finish(401)
		equal(t, "Retry-After", r.expect(request{}, 429).header("Retry-After"), "60")
	})
}
