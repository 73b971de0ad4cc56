package core_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
	"github.com/penstock-go/penstock/internal/redistest"
)

const oneDay = 24 * time.Hour

func quotaOf(limit int64) core.Policy {
	return core.Policy{Algorithm: core.FixedWindow{Limit: limit, Calendar: core.Month}, Key: core.User()}
}

func claimed(name string, fallback int64) core.Expr {
	return core.Number(core.Claim(name), core.Int(fallback))
}

func annWith(name string, value any) request {
	return request{user: "ann", claims: map[string]any{name: value}}
}

func (r *rig) annBudget() *core.Budget { return must(r.Budget("p", core.Caller{User: "ann"})) }

func (r *rig) goTo(instant string) {
	r.clock.Advance(must(time.Parse(time.RFC3339, instant)).Sub(r.clock.Now()))
}

func resetOf(c *call) string {
	var seconds int64
	_, _ = fmt.Sscan(c.header("X-RateLimit-Reset"), &seconds) // 0 fails the comparison
	return time.Unix(seconds, 0).UTC().Format(time.RFC3339)
}

func TestPeriodsStartAtTheAnchor(t *testing.T) {
	berlin := must(time.LoadLocation("Europe/Berlin"))
	cases := []struct {
		name   string
		anchor any
		zone   *time.Location
		ends   []string
	}{
		{"the 31st", "2026-10-31", nil, []string{"2027-01-31T00:00:00Z", "2027-02-28T00:00:00Z", "2027-03-31T00:00:00Z", "2027-04-30T00:00:00Z"}},
		{"an instant", "2026-03-15T09:30:07Z", nil, []string{"2027-01-15T09:30:07Z", "2027-02-15T09:30:07Z"}},
		{"a time.Time", time.Date(2026, 12, 20, 5, 0, 0, 999, time.UTC), nil, []string{"2027-01-20T05:00:00Z", "2027-02-20T05:00:00Z"}},
		{"a date in a zone", "2026-06-29", berlin, []string{"2027-01-28T23:00:00Z", "2027-02-27T23:00:00Z", "2027-03-28T22:00:00Z"}},
		{"Unix seconds", float64(1768471200), nil, []string{"2027-01-15T10:00:00Z"}},
		{"empty", "", nil, []string{"2027-02-01T00:00:00Z", "2027-03-01T00:00:00Z"}},
		{"unreadable", "soon", nil, []string{"2027-02-01T00:00:00Z"}},
	}
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for _, c := range cases {
			policy := core.Policy{Algorithm: core.FixedWindow{Limit: 2, Calendar: core.Month, Timezone: c.zone}, Anchor: core.Claim("since")}
			r, ann := newRig(t, everywhere(policy), fresh()), annWith("since", c.anchor)
			for _, end := range c.ends {
				equal(t, c.name+": the reset", resetOf(r.expect(ann, 200, 200)), end)
				r.clock.Advance(must(time.Parse(time.RFC3339, end)).Sub(r.clock.Now()) - time.Second)
				equal(t, c.name+": Retry-After", r.expect(ann, 429).header("Retry-After"), "1")
				r.clock.Advance(time.Second)
			}
			equal(t, c.name+": a warning", r.log.count("anchor is no date") > 0, c.anchor == "soon")
		}
	})
}

func TestAChangedAnchorGivesNothingBackEarly(t *testing.T) {
	anchors := []string{"", "2026-01-02", "2026-01-11", "2026-01-15T12:00:00Z", "2026-01-31"}
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		policy := quotaOf(1)
		policy.Anchor = core.Claim("since")
		for _, first := range anchors {
			for _, second := range anchors {
				r := newRig(t, everywhere(policy), fresh())
				r.goTo("2027-01-10T00:00:00Z")
				end := resetOf(r.expect(annWith("since", first), 200))
				for r.clock.Now().Format(time.RFC3339) < end {
					equal(t, first+" to "+second, resetOf(r.expect(annWith("since", second), 429)), end)
					r.clock.Advance(12 * time.Hour)
				}
				r.expect(annWith("since", second), 200, 429)
			}
		}
	})
}

func TestAReloadThatMovesOrRemovesTheAnchorKeepsTheRunningPeriod(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		policy := quotaOf(1)
		policy.Anchor = core.Time(time.Date(2026, 5, 12, 0, 0, 30, 0, time.UTC))
		r, ann := newRig(t, everywhere(policy), fresh()), request{user: "ann"}
		r.goTo("2027-01-20T00:00:00Z")
		r.expect(ann, 200)
		r.reload(everywhere(quotaOf(1)))
		r.goTo("2027-02-12T00:00:00Z")
		equal(t, "the reset", resetOf(r.expect(ann, 429)), "2027-02-12T00:00:30Z")
		r.clock.Advance(30 * time.Second)
		equal(t, "the next reset", resetOf(r.expect(ann, 200)), "2027-03-01T00:00:00Z")
	})
}

func TestOverageAdmitsPastTheLimitAndIsNoDebt(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		policy := quotaOf(2)
		policy.Overage = claimed("extra", 0)
		policy.Tiers = []core.Tier{{Name: "pro", When: core.Equal(core.Claim("plan"), core.Text("pro")), Overage: core.Int(3)}}
		r, pro := newRig(t, everywhere(policy), fresh()), annWith("plan", "pro")
		r.expect(request{user: "bob"}, 200, 200, 429)
		r.expect(request{user: "bob", claims: map[string]any{"extra": 1}}, 200, 429)

		last := r.expect(pro, 200, 200, 200, 200)
		equal(t, "the limit", last.header("X-RateLimit-Limit"), "2")
		equal(t, "remaining", last.header("X-RateLimit-Remaining"), "0")
		budget := must(r.Budget("p", core.Caller{User: "ann", Claims: pro.claims}))
		want := core.Stats{Tier: "pro", Limit: 2, Used: 4, Overage: 2, ResetAt: start.AddDate(0, 1, 0)}
		equal(t, "stats", must(budget.Stats()), want)
		r.expect(pro, 200, 429)

		r.goTo("2027-02-01T00:00:00Z")
		equal(t, "next month", r.expect(pro, 200).header("X-RateLimit-Remaining"), "1")
	})
}

func TestRefillFromTheRequest(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		policy := core.Policy{Algorithm: core.TokenBucket{Period: time.Minute}, LimitFrom: core.Int(2), RefillFrom: claimed("rate", 60)}
		r := newRig(t, everywhere(policy), fresh())
		slow, usual := annWith("rate", 1), request{user: "bob"}
		equal(t, "the slow wait", r.expect(slow, 200, 200, 429).header("Retry-After"), "60")
		equal(t, "the usual wait", r.expect(usual, 200, 200, 429).header("Retry-After"), "1")
		// Sweeps run meanwhile, and must not take the slow bucket for full.
		for range 5 {
			r.clock.Advance(11 * time.Second)
		}
		r.expect(slow, 429)
		r.expect(usual, 200, 200, 429)
		r.clock.Advance(5 * time.Second)
		r.expect(slow, 200, 429)
	})
}

func TestAFreeRouteShowsTheQuotaAndCountsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		cfg := everywhere(quotaOf(2))
		cfg.Routes = []core.Route{{Pattern: "GET /usage", Policies: []string{"p"}, Cost: core.Int(0)}}
		r, usage := newRig(t, cfg, fresh()), request{user: "ann", target: "/usage"}
		equal(t, "at first", r.expect(usage, 200, 200, 200).header("X-RateLimit-Remaining"), "2")
		equal(t, "keys", r.metrics("p").Keys, 0)
		r.expect(request{user: "ann"}, 200)
		r.expect(request{user: "ann", target: "/USAGE"}, 200, 429)
		equal(t, "used up", r.expect(usage, 200).header("X-RateLimit-Remaining"), "0")

		cfg.Policies[0].Algorithm = core.FixedWindow{Limit: 1, Calendar: core.Month}
		r.reload(cfg)
		r.expect(usage, 200)
		must(0, r.annBudget().Block(time.Minute))
		equal(t, "the wait is the block's alone", r.expect(usage, 429).header("Retry-After"), "60")
	})
}

func TestABanAtTheLoginClosesTheSite(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, core.Config{
			Policies: []core.Policy{
				{Name: "login", Algorithm: perMinute(2), Key: core.IP(), CountStatus: []string{"401"}, Ban: []time.Duration{time.Hour}},
				{Name: "p", Algorithm: perMinute(10), Key: core.User()},
			},
			Global: []string{"p"},
			Routes: []core.Route{
				{Pattern: "/*", Policies: []string{"login"}, Cost: core.Int(0)},
				{Pattern: "POST /login", Policies: []string{"login"}},
			},
		}, fresh())
		page := request{user: "ann", target: "/news"}
		r.expect(page, 200).finish(401)
		for range 2 {
			r.expect(page, 200)
			r.expect(request{method: "POST", target: "/login"}, 200).finish(401)
		}
		equal(t, "Retry-After", r.expect(page, 429).header("Retry-After"), "3600")
		equal(t, "the other policy's use", must(r.annBudget().Stats()).Used, 3)
		r.expect(request{target: "/news", peer: "192.0.2.2:1"}, 200)
	})
}

func TestAFreeRouteKeepsWhatElseItInherits(t *testing.T) {
	r := newRig(t, core.Config{
		Policies: []core.Policy{{Name: "p", Algorithm: perMinute(1)}, {Name: "burst", Algorithm: perMinute(3)}},
		Routes: []core.Route{
			{Pattern: "/*", Policies: []string{"p", "burst"}},
			{Pattern: "/usage", Policies: []string{"p"}, Cost: core.Int(0), Inherit: true},
		},
	})
	r.expect(request{user: "ann", target: "/usage"}, 200, 200, 200, 429)
	equal(t, "the use", must(r.annBudget().Stats()).Used, 0)
}

func TestAPolicyThatWasFreeAtOneMountIsChargedWhereItIsRequired(t *testing.T) {
	r := newRig(t, core.Config{
		Headers:  core.IETF10,
		Policies: []core.Policy{{Name: "p", Algorithm: perMinute(10), Estimate: core.Int(2)}},
		Routes:   []core.Route{{Pattern: "/*", Policies: []string{"p"}, Cost: core.Int(0)}},
	})
	required := must(driver.NewMount(r.Engine, driver.MountConfig{Require: "p", Identity: true}))
	c := r.expect(request{user: "ann"}, 200)
	c.outcome = required.Decide(&c.Exchange, &request{user: "ann"})
	equal(t, "the header", c.header("RateLimit"), `"p";r=8;t=60`)
	c.settleAt(5)
	c.outcome = required.Decide(&c.Exchange, &request{user: "ann"})
	equal(t, "the use", must(r.annBudget().Stats()).Used, 5)
}

func TestAFreeRequestPassesThoseWhoWait(t *testing.T) {
	cfg := everywhere(core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1, Timeout: time.Hour}})
	cfg.Routes = []core.Route{{Pattern: "/usage", Policies: []string{"p"}, Cost: core.Int(0)}}
	r := newRig(t, cfg)
	r.expect(request{}, 200, 0)
	r.expect(request{target: "/usage"}, 200)
}

func budgetsConfig() core.Config {
	isPlan := func(name string) core.Expr { return core.Equal(core.Claim("plan"), core.Text(name)) }
	quota := quotaOf(5)
	quota.Name, quota.Tiers = "quota", []core.Tier{{Name: "staff", When: isPlan("staff"), Exempt: true}}
	cfg := everywhere(
		quota,
		core.Policy{Name: "writes", Algorithm: perMinute(3), When: core.Equal(core.Method(), core.Text("POST"))},
		core.Policy{Name: "trial", Algorithm: perMinute(1), When: core.And(isPlan("trial"), core.Equal(core.Method(), core.Text("GET")))},
		core.Policy{Name: "accounts", Algorithm: perMinute(9), Key: core.Header("X-Account")},
		core.Policy{Name: "next", Algorithm: perMinute(1), Mode: core.Shadow},
		core.Policy{Name: "off", Algorithm: perMinute(1), Mode: core.Off},
	)
	cfg.ExemptWhen = core.Or(core.Equal(core.User(), core.Text("root")), core.Equal(core.Header("X-Probe"), core.Text("")))
	return cfg
}

func TestBudgetsListsWhatAppliesInOneCall(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		calls := 0
		r := newRig(t, budgetsConfig(), fresh())
		r.expect(request{user: "ann", method: "POST", header: http.Header{"X-Probe": {"no"}}}, 200)
		r.Observe(core.Observer{StoreCalled: func(time.Duration, error) { calls++ }})

		got := must(json.Marshal(must(r.Budgets(core.Caller{User: "ann", IP: "192.0.2.1"}))))
		equal(t, "the JSON", string(got), `[{"policy":"quota","limit":5,"used":1,"available":4,"overage":0,"reset_at":"2027-02-01T00:00:00Z"},`+
			`{"policy":"writes","limit":3,"used":1,"available":2,"overage":0,"reset_at":"2027-01-01T00:01:00Z"}]`)
		equal(t, "at most one call", calls <= 1, true)

		caller := core.Caller{User: "bob", Claims: map[string]any{"plan": "trial"}, Values: map[string]string{`header("X-Account")`: "7"}}
		var names []string
		for _, budget := range must(r.Budgets(caller)) {
			names = append(names, budget.Policy)
		}
		equal(t, "the policies", strings.Join(names, " "), "quota writes trial accounts")
		equal(t, "nobody's", string(must(json.Marshal(must(r.Budgets(core.Caller{}))))), "[]")
	})
}

func TestBudgetsListsAnUnboundPolicyOnlyOnceItCounts(t *testing.T) {
	r := newRig(t, core.Config{Policies: []core.Policy{{Name: "jobs", Algorithm: perMinute(5)}, {Name: "exports", Algorithm: perMinute(5)}}})
	ann := core.Caller{User: "ann"}
	equal(t, "at first", len(must(r.Budgets(ann))), 0)
	must(driver.NewMount(r.Engine, driver.MountConfig{Require: "exports"}))
	equal(t, "one that a mount requires", must(r.Budgets(ann))[0].Policy, "exports")
	must(r.Acquire(ctx, ann, 1, "jobs"))
	equal(t, "after a job", len(must(r.Budgets(ann))), 2)
}

func TestStatsShowNoLimitThatIsNotInForce(t *testing.T) {
	r := newRig(t, budgetsConfig(), core.InMemory())
	for _, c := range []struct {
		policy, user, plan string
		want               core.Stats
	}{
		{"quota", "ann", "", core.Stats{Limit: 5, Available: 5}},
		{"quota", "ann", "staff", core.Stats{Tier: "staff", Exempt: true}},
		{"quota", "root", "", core.Stats{Exempt: true}},
		{"trial", "ann", "pro", core.Stats{NotApplicable: true}},
		{"trial", "ann", "trial", core.Stats{Limit: 1, Available: 1}},
		{"off", "ann", "", core.Stats{NotApplicable: true}},
	} {
		got := must(must(r.Budget(c.policy, core.Caller{User: c.user, Claims: map[string]any{"plan": c.plan}})).Stats())
		got.ResetAt = time.Time{}
		equal(t, fmt.Sprint(c.policy, " ", c.user, " ", c.plan), got, c.want)
	}
}

func TestMistakesInAPlan(t *testing.T) {
	bucket, always := core.TokenBucket{Limit: 1, Refill: 1, Period: time.Second}, core.Equal(core.User(), core.Text("ann"))
	month := quotaOf(1).Algorithm
	for want, policy := range map[string]core.Policy{
		"anchor: Anchor without calendar":                 {Algorithm: perMinute(1), Anchor: core.Text("2027-01-15")},
		"anchor: Invalid anchor":                          {Algorithm: month, Anchor: core.Text("2027-02-30")},
		"anchor: Identity before authentication":          {Algorithm: month, Anchor: core.Claim("since"), BeforeAuth: true},
		"overage: Overage without a fixed window":         {Algorithm: bucket, Overage: core.Int(1)},
		"overage: Number out of range":                    {Algorithm: month, Overage: core.Int(-1)},
		"refill: Refill without a bucket":                 {Algorithm: month, RefillFrom: claimed("rate", 1)},
		"refill: Number out of range":                     {Algorithm: bucket, RefillFrom: core.Int(0)},
		"notify[1]: Number out of range":                  {Algorithm: month, Notify: []int{80, 0}},
		"notify: Notify on concurrency":                   {Algorithm: core.Concurrency{Limit: 1}, Key: core.IP(), Notify: []int{80}},
		"cost: Number out of range":                       {Algorithm: month, Cost: core.Int(0)},
		"tier[0].exempt: Exempt tier with numbers":        {Algorithm: month, Tiers: []core.Tier{{Name: "t", When: always, Exempt: true, Overage: core.Int(1)}}},
		"tier[0].overage: Overage without a fixed window": {Algorithm: bucket, Tiers: []core.Tier{{Name: "t", When: always, Overage: core.Int(1)}}},
	} {
		if err := core.Validate(everywhere(policy)); !strings.Contains(fmt.Sprint(err), "policy[0]."+want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestWarningsAboutAPlan(t *testing.T) {
	bucket := core.TokenBucket{Refill: 10, Period: time.Minute}
	for _, c := range []struct {
		policy core.Policy
		want   []string
	}{
		{core.Policy{Algorithm: bucket, LimitFrom: claimed("rate", 10)}, []string{"policy[0].limit: Computed limit with a fixed refill"}},
		{core.Policy{Algorithm: bucket, LimitFrom: claimed("rate", 10), RefillFrom: claimed("rate", 10)}, nil},
		{core.Policy{Algorithm: quotaOf(1).Algorithm, Anchor: core.Header("X-Since")}, []string{"policy[0].anchor: Caller decides"}},
		{core.Policy{Algorithm: perMinute(1), Overage: core.Number(core.Query("n"), core.Int(0))}, []string{"policy[0].overage: Caller decides"}},
	} {
		var got []string
		for _, warning := range core.Warnings(everywhere(c.policy)) {
			got = append(got, warning.Field+": "+warning.Summary)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAnAnchoredQuotaStaysUsedUpThroughAnOutageAndAFlush(t *testing.T) {
	server, policy := redistest.Start(t), quotaOf(3)
	policy.Anchor = core.Claim("since")
	proxy, ann := server.Proxy(), annWith("since", "2026-03-01T00:00:01Z")
	r := fleetOn(t, proxy, 1, everywhere(policy), patience)[0]
	r.clock.Advance(time.Minute)
	r.expect(ann, 200, 200)
	proxy.Down()
	equal(t, "during", resetOf(r.expect(ann, 200, 429)), "2027-02-01T00:00:01Z")
	proxy.Up()
	redistest.Eventually(t, "the store has it all", func() bool {
		stats, err := r.annBudget().Stats()
		return err == nil && stats.Used == 3
	})
	must(0, server.Do("flushall").Err())
	r.goTo("2027-01-20T00:00:00Z")
	equal(t, "after the flush", resetOf(r.expect(annWith("since", "2026-03-19"), 429)), "2027-02-01T00:00:01Z")
	r.goTo("2027-02-01T00:00:01Z")
	r.expect(ann, 200, 200, 200, 429)
}
