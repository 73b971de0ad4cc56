package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

func onRedis(server *redistest.Server) core.Option {
	return core.WithStore(redisstore.New(server.Client(), "test", redisstore.WithTimeout(20*time.Second)))
}

func throughProxy(proxy *redistest.Proxy) core.Option {
	return core.WithStore(redisstore.New(proxy.Client(), "test", redisstore.WithTimeout(20*time.Second)))
}

func TestActions(t *testing.T) {
	api := policy("api", 2, core.Header("X-Api-Key"))
	api.Ban = []time.Duration{2 * time.Hour}
	cfg := routed(api)

	// The operator's instance is not the one that the caller comes back to, where a store lets them differ.
	story := func(t *testing.T, operator, other *rig) {
		caller := []string{"X-Api-Key", "sk_live_sesame"}
		operator.send(4, "/api", caller...)
		listed := operator.state().RefusedMost[0]
		byRow, byValue := listed.query(), query{Policy: "api", Values: values{apiKey: "sk_live_sesame"}}
		if listed.Count != 2 || listed.Reason != "banned" || !listed.Key[0].Masked {
			t.Fatalf("row: %+v", listed)
		}
		for _, q := range []query{byRow, byValue} {
			if b := operator.lookUp(q); b.Used != 2 || b.BannedUntil.IsZero() || b.Key[0] != listed.Key[0] || b.Refused.Count != 2 {
				t.Fatalf("%+v: %+v", q, b)
			}
		}
		if b := operator.act("unban", byRow); b.Used != 2 || !b.BannedUntil.IsZero() {
			t.Fatalf("after unban: %+v", b)
		}
		if b := operator.act("reset", byValue); b.Available != 2 {
			t.Fatalf("after reset: %+v", b)
		}
		other.expect(200, "/api", caller...)
		if b := operator.act("block", byRow.lasting(600)); time.Until(b.BannedUntil).Round(5*time.Minute) != 10*time.Minute {
			t.Fatalf("after block: %+v", b)
		}
		other.expect(429, "/api", caller...)
		other.expect(200, "/api", "X-Api-Key", "another")
		operator.act("unban", byValue)
		redistest.Eventually(t, "the unban", func() bool { return other.send(1, "/api", caller...) == 200 }) // a store remembers a refusal for a second

		log := operator.log.String()
		line := `action=block policy=api key="header(\"X-Api-Key\")=masked:` + listed.Key[0].Text + `" operator=olga from=198.51.100.7 for=10m0s`
		if !strings.Contains(log, line) || strings.Count(log, "an operator changed a budget") != 4 {
			t.Errorf("want four changes, one of them %s, in:\n%s", line, log)
		}
	}
	t.Run("memory", func(t *testing.T) {
		r := newRig(t, cfg)
		story(t, r, r)
	})
	t.Run("redis", func(t *testing.T) {
		server := redistest.Start(t)
		story(t, newRig(t, cfg, onRedis(server)), newRig(t, cfg, onRedis(server)))
	})
}

func TestSecretsStayInside(t *testing.T) {
	own := core.Func(func(r core.Request) string { return r.Header("X-Api-Key")[0] })
	for _, key := range []core.Expr{
		core.Header("X-Api-Key"), core.Query("k"), core.Cookie("c"), core.Body("api_key"), own,
		core.List(core.IP(), core.Lower(core.Trim(core.Query("k")))), core.Coalesce(core.User(), core.Cookie("c")),
	} {
		t.Run(key.String(), func(t *testing.T) {
			r := newRig(t, routed(policy("api", 1, key)))
			target, headers := "/api?k=sesame&api_key=sesame", []string{"X-Api-Key", "sesame", "Cookie", "c=sesame"}
			r.send(2, target, headers...)
			limiter := must(r.engine.Limiter("api"))
			limiter.Try(t.Context(), "sesame", 1)
			limiter.Try(t.Context(), "sesame", 1)

			rows := r.state().RefusedMost
			for _, row := range rows {
				r.lookUp(row.query())
				r.act("reset", row.query())
			}
			r.lookUp(query{Policy: "api", LimiterKey: "sesame"})
			r.expect(200, target, headers...)
			if len(rows) != 2 || !limiter.Try(t.Context(), "sesame", 1).Allowed() {
				t.Errorf("the Limiter's key was not reset: %+v", rows)
			}
			if all := r.seen.String() + r.log.String(); strings.Contains(all, "sesa") || strings.Contains(all, "same") {
				t.Errorf("the secret is in:\n%s", all)
			}
		})
	}
}

func TestLookUpUnderAllPolicies(t *testing.T) {
	r := newRig(t, routed(policy("api", 5, core.Expr{}), policy("flood", 9, core.IP()), policy("partner", 1, core.Header("X-Api-Key"))))
	r.send(3, "/api", "User", "ann")
	r.send(1, "/partner", "X-Api-Key", "k")
	found := decode[findings](r, r.post("lookup", query{Values: values{"user": "ann", `header("x-api-key")`: "k"}}))
	if b := found.Budgets; len(b) != 2 || b[0].Available != 2 || b[0].Key[0] != (keyPart{Source: "user", Text: "ann"}) || b[1].Available != 0 {
		t.Errorf("budgets: %+v", b)
	}
	if len(found.Skipped) != 1 || !strings.Contains(found.Skipped["flood"], "ip") {
		t.Errorf("skipped: %v", found.Skipped)
	}
}

func TestLookUpFindsTheTier(t *testing.T) {
	api := policy("api", 1, core.User())
	api.Tiers = []core.Tier{{Name: "premium", When: core.Equal(core.Claim("plan"), core.Text("premium")), Limit: core.Int(3)}}
	r := newRig(t, routed(api))
	r.send(4, "/api", "User", "ann", "Plan", "premium")
	if b := r.lookUp(query{Policy: "api", Values: values{"user": "ann", `claim("plan")`: "free"}}); b.Limit != 1 {
		t.Errorf("a typed plan does not count: %+v", b)
	}
	for _, q := range []query{
		r.state().RefusedMost[0].query(),
		{Policy: "api", Values: values{"user": "ann"}},
		{Policy: "api", Values: values{"user": "bob", `claim("plan")`: "premium"}},
	} {
		if b := r.lookUp(q); b.Tier != "premium" || b.Limit != 3 {
			t.Errorf("%+v: %+v", q, b)
		}
	}
}

func TestRowCannotLeadToAnotherBudget(t *testing.T) {
	r := newRig(t, routed(policy("api", 1, core.Expr{})))
	r.send(2, "/api", "User", "ann")
	ann := r.state().RefusedMost[0]
	r.reload(routed(policy("api", 1, core.Coalesce(core.Claim("plan"), core.User()))))
	r.lookUp(ann.query()) // still her budget
	r.reload(routed(policy("api", 1, core.IP())))
	wantFailure(t, r.post("block", ann.query().lasting(60)), 410, "key has changed")
	r.expect(200, "/api", "User", "bob")
}

func TestIPv6CallersAreOneRow(t *testing.T) {
	r := newRig(t, routed(policy("api", 0, core.IP())))
	r.send(1, "/api", "Peer", "[2001:db8::1]:1")
	r.send(1, "/api", "Peer", "[2001:db8::2]:1")
	rows := r.state().RefusedMost
	if len(rows) != 1 || rows[0].Key[0].Text != "2001:db8::/56" {
		t.Fatalf("rows: %+v", rows)
	}
	if b := r.lookUp(query{Policy: "api", Values: values{"ip": rows[0].Key[0].Text}}); b.Refused.Count != 2 {
		t.Errorf("budget: %+v", b)
	}
}
