package admin_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

func onPlan(name string) core.Expr { return core.Equal(core.Claim("plan"), core.Text(name)) }

func plans() core.Config {
	api := policy("api", 60, core.User())
	api.Tiers = []core.Tier{{Name: "premium", When: onPlan("premium"), Limit: core.Int(600)}, {Name: "staff", When: onPlan("staff"), Exempt: true}}
	return routed(api)
}

func TestTheTierIsThatOfTheLatestRequest(t *testing.T) {
	r := newRig(t, plans())
	r.send(61, "/api", "User", "ann")
	if b := r.search("ann").Budgets[0]; b.Verdict.Status != "refused" || b.Limit != 60 {
		t.Errorf("on the free plan: %+v", b)
	}
	r.send(10, "/api", "User", "ann", "Plan", "premium")
	if b := r.search("ann").Budgets[0]; b.Verdict.Status != "passing" || b.Tier != "premium" || b.Used != 70 || b.Limit != 600 || b.LimitUnknown {
		t.Errorf("after upgrading: %+v", b)
	}
	raised := plans()
	raised.Policies[0].Tiers[0].Limit = core.Int(900)
	r.reload(raised)
	if b := r.search("ann").Budgets[0]; b.Limit != 900 {
		t.Errorf("after a reload: %+v", b)
	}
	if p := r.state().Policies[0]; len(p.Tiers) != 2 || p.Tiers[0].Rule != "900 per 1h, fixed window" || p.Tiers[1].Rule != "exempt" {
		t.Errorf("the policy's card: %+v", p)
	}
}

func TestAnUnknownTierIsSaidToBe(t *testing.T) {
	server := redistest.Start(t)
	serving, operator := newRig(t, plans(), onRedis(server)), newRig(t, plans(), onRedis(server))
	serving.send(5, "/api", "User", "ann", "Plan", "premium")
	if b := operator.search("ann").Budgets[0]; b.Verdict.Status != "passing" || !b.LimitUnknown {
		t.Errorf("with room in every tier: %+v", b)
	}
	serving.send(65, "/api", "User", "ann", "Plan", "premium")
	b := operator.search("ann").Budgets[0]
	if b.Verdict.Status != "unknown" || b.Used != 70 || len(b.Tiers) != 2 || b.Tiers[0].Passes || !b.Tiers[1].Passes {
		t.Errorf("between the two limits: %+v", b)
	}
	// A refusal tells the whole fleet of the tier.
	serving.send(1, "/api", "User", "ann")
	if b := operator.await("ann", "refused").Budgets[0]; b.LimitUnknown || b.Limit != 60 {
		t.Errorf("after a refusal: %+v", b)
	}
}

func TestATierThatAnotherInstanceHasOutdatedIsNotTrusted(t *testing.T) {
	server := redistest.Start(t)
	serving, operator := newRig(t, plans(), onRedis(server)), newRig(t, plans(), onRedis(server))
	operator.send(61, "/api", "User", "ann")
	serving.send(10, "/api", "User", "ann", "Plan", "premium")
	if b := operator.await("ann", "unknown").Budgets[0]; b.Used != 70 || !b.LimitUnknown {
		t.Errorf("after an upgrade that this instance did not see: %+v", b)
	}
}

func TestTermsFromTheRequestAreRemembered(t *testing.T) {
	clock := core.NewManualClock(time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC))
	r := newRig(t, routed(core.Policy{
		Name: "api", Key: core.User(), Algorithm: core.FixedWindow{Calendar: core.Month}, Anchor: core.Header("Start"),
		LimitFrom: core.Number(core.Header("Quota"), core.Int(1)), Overage: core.Number(core.Header("Extra"), core.Int(0)),
	}), core.WithClock(clock), core.InMemory())
	ann := []string{"User", "ann", "Start", "2026-06-15", "Quota", "5", "Extra", "2"}
	r.send(6, "/api", ann...)
	if b := r.search("ann").Budgets[0]; b.Limit != 5 || b.Verdict.Status != "passing" || !strings.Contains(b.Verdict.Because, "overage") {
		t.Errorf("within the overage: %+v", b)
	}
	r.send(1, "/api", ann...)
	if v := r.search("ann").Verdict; v.Status != "refused" || !v.Until.Equal(time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("past the overage: %+v", v)
	}
}

func TestTheAdaptiveLimitIsShown(t *testing.T) {
	r := newRig(t, routed(core.Policy{Name: "db", Key: core.Everyone(), Algorithm: core.Concurrency{Limit: 1000, Adaptive: &core.Adaptive{}}}))
	for range 1000 {
		lease, err := r.engine.Acquire(t.Context(), core.Caller{}, 1, "db")
		if err != nil {
			break
		}
		defer lease.Release()
	}
	present := r.engine.Metrics().Policies[0].AdaptiveLimit
	if b := r.search("ann").Budgets[0]; b.Limit != present || !strings.Contains(b.Verdict.Because, "overloaded") || r.state().Policies[0].AdaptiveLimit != present {
		t.Errorf("at a limit of %d: %+v", present, b)
	}
}

func TestTheCostDecidesTheVerdict(t *testing.T) {
	clock := core.NewManualClock(time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC))
	cfg := routed(core.Policy{Name: "api", Key: core.User(), Algorithm: core.TokenBucket{Limit: 10, Refill: 1, Period: time.Minute}})
	cfg.Routes[0].Cost = core.Number(core.Header("Items"), core.Int(1))
	r := newRig(t, cfg, core.WithClock(clock))
	r.send(2, "/api", "User", "ann", "Items", "7")
	b := r.search("ann").Budgets[0]
	if v := b.Verdict; b.Cost != 7 || !v.Until.Equal(clock.Now().Add(4*time.Minute)) || v.Because != "a request costs 7, and they have 3 of 10 left" {
		t.Errorf("at a cost of 7: %+v", b)
	}
	clock.Advance(4 * time.Minute)
	r.expect(200, "/api", "User", "ann", "Items", "7")
	r.expect(429, "/api", "User", "ann", "Items", "11")
	if b := r.search("ann").Budgets[0]; b.Remedy != "" || !b.Verdict.Until.IsZero() || !strings.Contains(b.Verdict.Because, "more than the whole limit") {
		t.Errorf("at a cost of 11: %+v", b)
	}
	if costs := r.state().Policies[0].Costs; !slices.Equal(costs, []string{`cost number(header("Items"), 1) on /api`}) {
		t.Errorf("costs: %q", costs)
	}
}

func TestAnExemptCallerIsNotReportedAsBlocked(t *testing.T) {
	cfg := plans()
	cfg.Policies = append(cfg.Policies, policy("flood", 9, core.IP()), policy("free", 9, core.User()))
	cfg.Policies[2].When = core.Not(onPlan("premium"))
	cfg = routed(cfg.Policies...)
	cfg.ExemptWhen = core.Or(core.Or(core.InCIDR(core.IP(), core.List(core.Text("10.0.0.0/8"))), onPlan("admin")), core.Equal(core.Header("Probe"), core.Text("1")))
	r := newRig(t, cfg)
	r.send(1, "/api", "User", "sam", "Plan", "staff")
	r.send(1, "/api", "User", "root", "Plan", "admin")
	r.send(1, "/free", "User", "pam", "Plan", "premium")
	r.send(1, "/api", "User", "ann", "Probe", "1")

	for text, policy := range map[string]string{"sam": "api", "root": "api", "pam": "free", "10.1.2.3": "flood"} {
		found := r.search(text)
		b := found.Budgets[0]
		if found.Verdict.Status != "exempt" || b.Policy != policy || len(b.Actions) > 0 {
			t.Errorf("%s: %+v", text, found)
		}
		q := b.query().lasting(60)
		q.Search = text
		wantFailure(t, r.post("block", q), 409, "no effect")
		q.Force = true
		if forced := r.act("block", q); forced.Verdict.Status != "exempt" || !strings.Contains(forced.Warning, "no effect") {
			t.Errorf("%s, blocked by force: %+v", text, forced)
		}
	}
	// One exempt request does not make its caller exempt, but the page cannot promise a block either.
	if b := r.act("block", query{Policy: "api", Values: values{"user": "ann"}, Seconds: 60}); b.Verdict.Status != "refused" || b.Warning == "" {
		t.Errorf("a caller of whom nothing is known: %+v", b)
	}
}

func TestConcurrencyCannotBeReset(t *testing.T) {
	r := newRig(t, routed(core.Policy{Name: "exports", Key: core.User(), Algorithm: core.Concurrency{Limit: 1}}))
	lease := must(r.engine.Acquire(t.Context(), core.Caller{User: "ann"}, 1, "exports"))
	defer lease.Release()
	b := r.search("ann").Budgets[0]
	if b.Verdict.Status != "refused" || !b.Verdict.Until.IsZero() || b.Remedy != "" || slices.Contains(b.Actions, "reset") {
		t.Errorf("with all permits out: %+v", b)
	}
	wantFailure(t, r.post("reset", b.query()), 409, "concurrency")
}

func TestAShadowPolicyRefusesNobody(t *testing.T) {
	trial := policy("trial", 1, core.User())
	trial.Mode, trial.Ban = core.Shadow, []time.Duration{time.Hour}
	r := newRig(t, routed(trial))
	r.send(3, "/trial", "User", "ann")
	if v := r.search("ann").Verdict; v.Status != "passing" || !strings.Contains(v.Because, "shadow") || len(r.inForce(0).Measures) > 0 {
		t.Errorf("verdict: %+v", v)
	}
}

func TestDuringAnOutageThePageGoesByThisInstance(t *testing.T) {
	local, open, closed := policy("local", 2, core.User()), policy("open", 2, core.User()), policy("closed", 2, core.User())
	open.OnStoreError, closed.OnStoreError = core.FailAllow, core.FailReject
	server := redistest.Start(t)
	r := newRig(t, routed(local, open, closed), onRedis(server))
	server.Kill()
	r.send(3, "/local", "User", "ann")

	found := r.search("ann")
	var got []string
	for _, b := range found.Budgets {
		got = append(got, strings.Join([]string{b.Policy, b.Verdict.Status, b.Scope, b.Remedy}, " "))
	}
	if want := []string{"local refused fallback reset", "closed refused fallback ", "open passing fallback "}; !slices.Equal(got, want) || found.Incomplete == "" {
		t.Fatalf("got %q, want %q, in %+v", got, want, found)
	}
	ann := found.Budgets[0].query()
	wantFailure(t, r.post("reset", ann), 503, "on this instance only")
	r.expect(200, "/local", "User", "ann")
	wantFailure(t, r.post("block", ann.lasting(600)), 503, `"kind":"block"`)
	r.expect(429, "/local", "User", "ann")
	if listed := r.inForce(0); len(listed.Measures) != 1 || listed.Measures[0].Operator != "olga" || listed.Incomplete == "" {
		t.Errorf("in force: %+v", listed)
	}

	w := r.post("block", query{Policy: "open", Values: values{"user": "ann"}, Seconds: 60})
	wantFailure(t, w, 503, "store")
	if strings.Contains(w.Body.String(), "done") {
		t.Errorf("a block that stops nobody: %s", w.Body)
	}
	if log := r.log.String(); strings.Count(log, "done_on_this_instance=true") != 2 || strings.Contains(log, "changed a budget") {
		t.Errorf("log:\n%s", log)
	}
}

func TestAnOutageGoesOnFromTheStoresLastAnswer(t *testing.T) {
	for _, algorithm := range []core.Algorithm{
		core.FixedWindow{Limit: 2, Calendar: core.Month}, core.SlidingWindow{Limit: 2, Window: time.Hour}, core.TokenBucket{Limit: 2, Refill: 1, Period: time.Hour},
	} {
		server := redistest.Start(t)
		r := newRig(t, routed(core.Policy{Name: "api", Key: core.User(), Algorithm: algorithm}), onRedis(server))
		r.send(2, "/api", "User", "ann")
		r.send(2, "/api", "User", "bob")
		server.Kill()
		b := r.search("ann").Budgets[0]
		if b.Verdict.Status != "refused" || b.Used != 2 || b.Scope != "fallback" {
			t.Fatalf("%T: %+v", algorithm, b)
		}
		for _, user := range []string{"ann", "bob"} { // bob's count has not been looked at
			wantFailure(t, r.post("reset", query{Policy: "api", Values: values{"user": user}}), 503, "on this instance only")
			r.expect(200, "/api", "User", user)
			r.expect(200, "/api", "User", user)
			r.expect(429, "/api", "User", user)
		}
	}
}
