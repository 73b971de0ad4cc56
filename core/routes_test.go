package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
)

func TestWhichPoliciesApply(t *testing.T) {
	to := func(pattern string, policies ...string) core.Route {
		return core.Route{Pattern: pattern, Policies: policies}
	}
	cfg := core.Config{
		Global: []string{"global"},
		Routes: []core.Route{
			to("/*", "default"), to("/api/*", "api"), to("POST /*", "writes"),
			to("/api/items/:id", "item"), to("/api/:kind/7", "seven"), to("/api/free"),
			to("/api/new", "shadow"), to("/api/old", "off"), to("/api/beta", "sometimes"),
			{Pattern: "/api/more", Policies: []string{"item"}, Inherit: true},
			{Pattern: "/public/*", Exempt: true}, to("/public/upload", "item"), to("/public/try", "shadow"),
			{Pattern: "GET /health", Exempt: true}, {Pattern: "/{$}", Exempt: true},
		},
	}
	for _, name := range []string{"global", "default", "api", "writes", "item", "seven"} {
		cfg.Policies = append(cfg.Policies, core.Policy{Name: name, Algorithm: perMinute(1)})
	}
	cfg.Policies = append(cfg.Policies,
		core.Policy{Name: "shadow", Algorithm: perMinute(1), Mode: core.Shadow},
		core.Policy{Name: "off", Algorithm: perMinute(1), Mode: core.Off},
		core.Policy{Name: "sometimes", Algorithm: perMinute(1), When: core.Equal(core.Query("on"), core.Bool(true))},
	)
	r := newRig(t, cfg)
	for line, want := range map[string]string{
		"GET /other": "default global", "POST /other": "global writes", "BREW /other": "default global", "OPTIONS *": "default global",
		"GET /api": "api global", "GET /api/": "api global", "GET /api/x/": "api global", "POST /api/x": "api global writes",
		"GET /api/items/1": "global item", "GET /api/items/a%40b.org": "global item", "GET /api/items/7": "global item seven",
		"GET /api/items/1/": "api global item", "GET /api/Items/1": "api global item", "GET /api/%69tems/1": "api global item",
		"GET /api/items/a%2Fb": "default api global item", "GET /api/items/%zz": "default api global item",
		"GET /api/free": "global", "GET /api/new": "api global shadow", "GET /api/old": "api global",
		"GET /api/beta": "api global", "GET /api/beta?on=true": "global sometimes", "GET /api/more": "api global item",
		"GET /public/a/b/": "", "POST /public/a": "", "GET /public/.well-known": "", "GET /public/try": "shadow",
		"GET /public/upload": "global item", "POST /public/upload": "global item writes",
		"GET /public/../api/x": "api default global", "GET /public/..;/api/x": "api default global", `GET /public/a\b`: "default global",
		"GET /public/a//": "default global", "GET //public/a": "default global", "GET /public/%2e%2E": "default global",
		"GET /health": "", "HEAD /health": "", "get /health": "default global", "PUT /health": "default global",
		"GET /health/": "default global", "GET /HEALTH": "default global", "GET /": "",
	} {
		method, target, _ := strings.Cut(line, " ")
		var got []string
		for _, p := range r.Explain(&request{method: method, target: target}).Policies {
			if p.Counted {
				got = append(got, p.Name)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(want))) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestPolicyBoundTwiceIsChargedOnceAtTheHighestCost(t *testing.T) {
	cfg := everywhere(core.Policy{Algorithm: perMinute(10)})
	cfg.Routes = []core.Route{
		{Pattern: "/a/*", Policies: cfg.Global, Cost: core.Int(2)},
		{Pattern: "/:x/b", Policies: cfg.Global, Cost: core.Int(3)},
	}
	equal(t, "remaining", newRig(t, cfg).expect(request{target: "/a/b"}, 200).header("X-RateLimit-Remaining"), "7")
}

func TestEachOfManyRoutesIsFound(t *testing.T) {
	cfg := core.Config{Policies: []core.Policy{{Name: "p", Algorithm: perMinute(1), Key: core.List(core.RoutePattern(), core.Param("rest"))}}}
	for i := range 3000 {
		cfg.Routes = append(cfg.Routes, core.Route{Pattern: fmt.Sprintf("/É%d/{rest...}", i), Policies: []string{"p"}})
	}
	r := newRig(t, cfg)
	for i := range 3000 {
		key := r.Explain(&request{target: fmt.Sprintf("/%%C3%%A9%d/a/%%37/", i)}).Policies[0].Key
		equal(t, "key", fmt.Sprint(key), fmt.Sprintf(`[{route /É%d/{rest...}} {param("rest") a/7}]`, i))
	}
}

func TestParameterThatRoutersReadDifferently(t *testing.T) {
	r := newRig(t, core.Config{
		Policies: []core.Policy{{Name: "p", Algorithm: perMinute(1), Key: core.Param("id")}},
		Routes: []core.Route{
			{Pattern: "/docs/:id/*", Policies: []string{"p"}},
			{Pattern: "/a/:id", Policies: []string{"p"}}, {Pattern: "/a/:id/x/*", Policies: []string{"p"}},
		},
	})
	r.expect(request{target: "/docs/7/a"}, 200)
	for target, want := range map[string]int{
		"/docs/%37//b/": 429, "/docs/7/a%2Fb": 429, "/a/7%2F": 429, "/a/group%2Fproject": 200,
		"/docs/7%2Fa/b": 400, "/docs//7/a": 400, "/docs/x/../7/a": 400, "/a/7%2Fx%2Fy": 400,
	} {
		r.expect(request{target: target}, want)
	}
}

// What applies to the commonest paths is worked out at load. A dot in the last
// segment makes no difference to any route, but has it worked out for the request.
func TestBindingAtLoadAgreesWithBindingForTheRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	policies := []core.Policy{
		{Name: "always"}, {Name: "other"}, {Name: "shadow", Mode: core.Shadow},
		{Name: "sometimes", When: core.Equal(core.Query("k"), core.Text("1"))},
	}
	for i := range policies {
		policies[i].Algorithm = perMinute(1)
	}
	someNames := func() (names []string) {
		for _, i := range random.Perm(len(policies))[:random.IntN(3)] {
			names = append(names, policies[i].Name)
		}
		return names
	}
	for range 200 {
		cfg := core.Config{Policies: policies, Global: someNames()}
		for _, pattern := range []string{"/*", "POST /*", "/a/*", "GET /a/*", "/a/:id", "POST /a/:id", "/:any/:id", "/b/:id"} {
			if kind := random.IntN(6); kind == 0 {
				cfg.Routes = append(cfg.Routes, core.Route{Pattern: pattern, Exempt: true})
			} else if kind < 4 {
				cfg.Routes = append(cfg.Routes, core.Route{Pattern: pattern, Policies: someNames(), Inherit: kind == 1})
			}
		}
		r := newRig(t, cfg)
		for _, method := range []string{"GET", "POST", "PUT"} {
			for _, target := range []string{"/%s", "/a/%s", "/a/%s?k=1", "/b/%s", "/b/%s?k=1"} {
				explain := func(segment string) string {
					return fmt.Sprintf("%+v", r.Explain(&request{method: method, target: fmt.Sprintf(target, segment)}))
				}
				equal(t, fmt.Sprintf("%s %s under %+v", method, target, cfg.Routes), explain("x7"), explain("x.7"))
			}
		}
	}
}
