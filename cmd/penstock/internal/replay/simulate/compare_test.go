package simulate

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
)

// threeCallers send 2, 4 and 7 requests at once.
var threeCallers = [][]logged{times(2, logged{caller: 2}), times(4, logged{caller: 4}), times(7, logged{caller: 7})}

func withShadow(now, next core.Algorithm) core.Config {
	return core.Config{
		Policies: []core.Policy{{Name: "now", Algorithm: now}, {Name: "next", Algorithm: next, Mode: core.Shadow}},
		Global:   []string{"now", "next"},
	}
}

func TestAStricterShadowPolicyNamesWhoIsNewlyRefused(t *testing.T) {
	r := replay(t, withShadow(perMinute(5), perMinute(3)), Options{}, threeCallers...)
	equal(t, "changes", r.Changes, []Change{{
		Shadow: "next", Replaces: "now",
		NewlyRefused: Affected{Callers: 1, Requests: 3, Most: []Caller{{Key: "192.0.2.4", Policy: "next", Refused: 1}}},
	}})
}

func TestALooserShadowPolicyNamesWhoIsFreedAndWhoIsNot(t *testing.T) {
	r := replay(t, withShadow(perMinute(3), perMinute(5)), Options{}, threeCallers...)
	equal(t, "changes", r.Changes, []Change{{
		Shadow: "next", Replaces: "now",
		NewlyFreed: Affected{Callers: 1, Requests: 3, Most: []Caller{{Key: "192.0.2.4", Policy: "now", Refused: 1}}},
	}})
	equal(t, "would still refuse", r.Policies[1].HitHardest, []Caller{{Key: "192.0.2.7", Refused: 2, Peak: 7}})
	equal(t, "by route", r.Routes[0].RefusedBy, map[string]int64{"now": 5, "next": 2})
}

func TestAShadowPolicyOfAnotherSpanMayBeAnAdditionOrASuccessor(t *testing.T) {
	r := replay(t, withShadow(perMinute(3), core.FixedWindow{Limit: 50, Window: time.Hour}), Options{Enforce: true}, threeCallers...)
	equal(t, "enforced", r.Enforced, []string{"next"})
	equal(t, "added", r.Changes[0], Change{Shadow: "next"})
	equal(t, "replacing", []any{r.Changes[1].Replaces, r.Changes[1].NewlyFreed.Callers}, []any{"now", int64(2)})
}

func TestAgainstAFileWithAnotherKey(t *testing.T) {
	with := func(key string, n int) []logged { return times(n, logged{more: `,"http_x_key":"` + key + `"`}) }
	old := global(core.Policy{Algorithm: perMinute(5), Key: core.Header("X-Key")})
	byAddress := global(core.Policy{Algorithm: perMinute(8), Key: core.IP()})

	change := replay(t, byAddress, Options{Against: &Baseline{"old.hcl", old}}, with("a", 6), with("b", 6)).Changes[0]
	equal(t, "the address was refused before too", change.NewlyRefused, Affected{Requests: 3})
	equal(t, "only the first key is freed", change.NewlyFreed.Most, []Caller{{Key: `header("X-Key") a`, Policy: "p", Refused: 1}})
}

func TestASharedBudgetNamesCallersByAddress(t *testing.T) {
	shared := global(core.Policy{Algorithm: perMinute(5), Key: core.Everyone()})
	old := &Baseline{"old.hcl", global(core.Policy{Algorithm: perMinute(6)})}
	refused := replay(t, shared, Options{Against: old}, threeCallers...).Changes[0].NewlyRefused
	equal(t, "callers", refused.Most, []Caller{{Key: "192.0.2.4", Policy: "p", Refused: 1}})
}

// With a queue the two sides conclude a request at different times, which must not change who is counted.
func TestChangesAgreeWithTwoSeparateReplays(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var traffic []logged
	for range 2000 {
		traffic = append(traffic, logged{second: random.Float64() * 600, caller: random.IntN(80)})
	}
	before := global(core.Policy{Algorithm: perMinute(4), Queue: core.Queue{Limit: 1}})
	after := global(core.Policy{Algorithm: core.TokenBucket{Limit: 4, Refill: 3, Period: time.Minute}})
	was, is := replay(t, before, Options{}, traffic), replay(t, after, Options{Against: &Baseline{"old.hcl", before}}, traffic)
	refused, freed := is.Changes[0].NewlyRefused, is.Changes[0].NewlyFreed
	if refused.Callers == 0 || freed.Callers == 0 {
		t.Fatalf("the traffic tests nothing: %+v", is.Changes)
	}
	equal(t, "requests", refused.Requests-freed.Requests, is.Refused-was.Refused)
	equal(t, "callers", refused.Callers-freed.Callers, is.Policies[0].CallersRefused-was.Policies[0].CallersRefused)
}

func TestDelayedCallersAreKeptApart(t *testing.T) {
	p := replay(t, global(core.Policy{Algorithm: perMinute(3), Queue: core.Queue{Limit: 2}}), Options{}, threeCallers...).Policies[0]
	equal(t, "refused, only delayed", []int64{p.CallersRefused, p.CallersDelayed}, []int64{1, 1})
	equal(t, "refused", p.HitHardest, []Caller{{Key: "192.0.2.7", Refused: 2, Delayed: 2, Peak: 7}})
	equal(t, "only delayed", p.DelayedMost, []Caller{{Key: "192.0.2.4", Delayed: 1, Peak: 4}})
}

func TestWarnings(t *testing.T) {
	const viaProxy = `10.0.0.7 - - [01/Jan/2027:10:00:00 +0000] "GET /v1/a HTTP/1.1" 200 5 "-" "-" "203.0.113.9"`
	for _, c := range []struct {
		route   core.Route
		proxies []string
		want    string
	}{
		{core.Route{Pattern: "/v1/*", Policies: []string{"p"}}, []string{"private"}, ""},
		{core.Route{Pattern: "/v1/*", Policies: []string{"p"}}, nil, "Most callers are private addresses"},
		{core.Route{Pattern: "/api/*", Policies: []string{"p"}}, []string{"private"}, "No request matched a route"},
		{core.Route{Pattern: "/v1/*", Exempt: true}, []string{"private"}, "No policy applied"},
	} {
		cfg := core.Config{Policies: []core.Policy{{Name: "p", Algorithm: perMinute(1)}}, Routes: []core.Route{c.route}, TrustedProxies: c.proxies}
		r, err := Run(t.Context(), cfg, []accesslog.Log{{Name: "log", Reader: strings.NewReader(viaProxy)}}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(r.Warnings, "\n"); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestLongNamesStayDistinctAndWhole(t *testing.T) {
	const family = "👨\u200d👩\u200d👧"
	start := "x" + strings.Repeat(family, 40)
	a, b := shorten(start+"a"), shorten(start+"b")
	if a == b || !utf8.ValidString(a) || !strings.Contains(a, family+"…") {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestUnits(t *testing.T) {
	for want, algorithm := range map[string]core.Algorithm{
		"a minute": perMinute(1), "an hour": core.SlidingWindow{Window: time.Hour}, "in 90 seconds": core.FixedWindow{Window: 90 * time.Second},
		"in 500ms": core.FixedWindow{Window: time.Second / 2}, "a month": core.FixedWindow{Calendar: "month"},
		"in a burst": core.TokenBucket{}, "at once": core.Concurrency{},
	} {
		equal(t, "unit", unitOf(algorithm), want)
	}
}
