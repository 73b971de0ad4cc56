package core_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

func TestBansRiseAndStartAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Ban: []time.Duration{10 * time.Second, time.Hour}}), fresh())
		for _, step := range []struct {
			after      time.Duration
			retryAfter string
		}{
			{0, "60"}, // never shorter than the wait for a permit
			{time.Minute, "3600"},
			{2*time.Hour - time.Second, "3600"},
			{2 * time.Hour, "60"},
		} {
			r.clock.Advance(step.after)
			equal(t, "Retry-After", r.expect(request{}, 200, 429, 429).header("Retry-After"), step.retryAfter)
		}
		equal(t, "bans", r.metrics("p").Bans, 4)
	})
}

func TestOnlyAUsedUpKeyIsBanned(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(3), Cost: costFromHeader, Ban: []time.Duration{time.Hour}}))
	r.expect(costing(4), 429)
	r.expect(costing(2), 200, 429)
	r.expect(costing(1), 200)
	equal(t, "bans", r.metrics("p").Bans, 0)
}

func TestQueuedRequestIsNotBanned(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1}, Ban: []time.Duration{time.Hour}}))
	r.expect(request{}, 200, 0)
	equal(t, "bans while there is room to wait", r.metrics("p").Bans, 0)
	equal(t, "Retry-After with the queue full", r.expect(request{}, 429).header("Retry-After"), "3600")
}

func TestGoodLoginsInFlightBanNobody(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(3), CountStatus: []string{"4xx"}, Ban: []time.Duration{time.Hour}}), fresh())
		bad, good, alsoGood := r.send(request{}), r.send(request{}), r.send(request{})
		bad.finish(401)
		good.finish(200)
		alsoGood.finish(200)
		equal(t, "bans after one failure", r.metrics("p").Bans, 0)
		r.expect(request{}, 200).finish(403)
		r.expect(request{}, 200).finish(401)
		equal(t, "Retry-After after three", r.expect(request{}, 429).header("Retry-After"), "3600")
	})
}

func TestBudgetFromOutside(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(2), Key: core.List(core.IP(), core.Lower(core.Query("name")))}), fresh())
		q := request{peer: "[2001:db8:0:1::1]:80", target: "/?name=Ann"}
		budget := must(r.Budget("p", core.Caller{IP: "2001:db8::/56", Values: map[string]string{`query("name")`: "ANN"}}))
		r.expect(q, 200)
		equal(t, "stats", must(budget.Stats()), core.Stats{Limit: 2, Used: 1, Available: 1, ResetAt: start.Add(time.Minute)})
		equal(t, "Block", budget.Block(time.Hour), nil)
		equal(t, "reason", r.expect(q, 429).Rejection().Reason, core.Banned)
		equal(t, "banned until", must(budget.Stats()).BannedUntil, start.Add(time.Hour))
		equal(t, "Unban", budget.Unban(), nil)
		r.expect(q, 200, 429)
		equal(t, "Reset", budget.Reset(), nil)
		r.expect(q, 200, 200, 429)

		for _, caller := range []core.Caller{{}, {IP: "nobody"}, {IP: "192.0.2.1", Values: map[string]string{"name": "ann"}}} {
			if _, err := r.Budget("p", caller); err == nil {
				t.Errorf("Budget(%+v) gave no error", caller)
			}
		}
	})
}

func TestObserverLeadsBackToTheBudget(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Key: core.Coalesce(core.Claim("org.id"), core.Host())}))
	var callers []core.Caller
	r.CountRequests()
	stop := r.Observe(core.Observer{Refused: func(d core.Decision) { callers = append(callers, d.Caller()) }})
	r.expect(request{claims: map[string]any{"org": map[string]int{"id": 42}}}, 200, 429)
	r.expect(request{host: "Example.COM.:8080"}, 200, 429)
	r.expect(request{peer: "@"}, 200, 429)
	r.limiter().Try(ctx, "job", 1)
	r.limiter().Try(ctx, "job", 1)
	stop()
	r.expect(request{peer: "@"}, 429)
	equal(t, "refusals observed", len(callers), 4)
	for _, caller := range callers {
		equal(t, "use", must(must(r.Budget("p", caller)).Stats()).Used, 1)
	}
	requests := r.metrics("p").Tiers[0].Requests
	equal(t, "admitted", requests[core.ResultAdmitted], 4)
	equal(t, "refused", requests[core.ResultRefused], 5)
}
