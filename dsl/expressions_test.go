package dsl_test

import (
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

func TestExpressions(t *testing.T) {
	const locals = `locals {
  plans = { basic = 60, "gold plan" = 600 }
  names = ["Ann", "Bob", ""]
}
route "/:id" { policies = [policy.p] }
`
	for _, c := range []struct{ attribute, written, want string }{
		{"key", `[ip, user, method, host, route, path]`, ""},
		{"key", `[header("X-Key"), query("q"), cookie("c"), param("id"), claim("a.b"), body("user.email")]`, ""},
		{"key", `coalesce(lower(trim(user)), ip)`, ""},
		{"key", `"${(ip)}"`, `ip`},
		{"key", `user == "" ? "1" : "2"`, ""},
		{"key", `1 > 2 ? everyone : [ip, user]`, `[ip, user]`},
		{"key", `header("X-${lower(local.names[1])}")`, `header("X-Bob")`},
		{"when", `startswith(host, "a") || endswith(host, "b") && !matches(user, "^c")`, `startswith(host, "a") || (endswith(host, "b") && !matches(user, "^c"))`},
		{"when", `claim("id") == 9007199254740993`, ""},
		{"when", `claim("id") != -9007199254740993`, ""},
		{"when", `claim("admin") == true`, ""},
		{"when", `contains([for n in local.names : lower(n) if n != ""], user)`, `contains(["ann", "bob"], user)`},
		{"when", `number(query("n"), 0) <= "5" && number(query("n"), 0) >= 1`, `number(query("n"), 0) <= 5 && number(query("n"), 0) >= 1`},
		{"when", `contains(local.names, "Ann") && 1 < 2`, `true`},
		{"cost", `1 + number(query("n"), 1) * 1.5 / 2 - 7 % 4`, `(1 + ((number(query("n"), 1) * 1.5) / 2)) - 3`},
		{"cost", `-number(query("n"), -1)`, `0 - number(query("n"), -1)`},
		{"cost", `local.plans.basic + local.plans["gold plan"]`, `660`},
		{"cost", `local.plans.basic / 8`, `7.5`},
		{"cost", `user == "" ? "10" : "1"`, `user == "" ? 10 : 1`},
		{"cost", `user == "" ? "10" : host == "a" ? 5 : "1"`, `user == "" ? 10 : (host == "a" ? 5 : 1)`},
		{"cost", `true ? 1 : env("PENSTOCK_TEST_UNSET") / 0`, `1`},
	} {
		t.Run(c.written, func(t *testing.T) {
			p := parse(t, locals+policy(c.attribute+" = "+c.written)).Policies[0]
			got := map[string]core.Expr{"key": p.Key, "when": p.When, "cost": p.Cost}[c.attribute].String()
			if c.want == "" {
				c.want = c.written
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

const fromEnv = `
enabled         = env("P_ON", true)
trusted_proxies = env("P_PROXIES", ["private"])

policy "p" {
  algorithm    = "fixed_window"
  limit        = env("P_LIMIT", 10) * 2
  window       = env("P_WINDOW", "1m")
  mode         = env("P_STAGE", "dev") == "prod" ? "enforce" : "shadow"
  count_status = env("P_STATUS", "401, 403")
}
`

func TestEnv(t *testing.T) {
	for _, c := range []struct {
		name              string
		env               map[string]string
		disabled          bool
		proxies, statuses []string
		algorithm         core.FixedWindow
		mode              core.Mode
	}{
		{"unset", nil, false, []string{"private"}, []string{"401", "403"}, core.FixedWindow{Limit: 20, Window: time.Minute}, core.Shadow},
		{
			"empty", map[string]string{"P_ON": "", "P_PROXIES": "", "P_LIMIT": " ", "P_WINDOW": ""},
			false, nil, []string{"401", "403"}, core.FixedWindow{Limit: 20, Window: time.Minute}, core.Shadow,
		},
		{
			"set", map[string]string{"P_ON": "0", "P_PROXIES": "10.0.0.0/8, unix,", "P_LIMIT": "50\n", "P_WINDOW": "1 hour", "P_STAGE": "prod", "P_STATUS": "4xx"},
			true, []string{"10.0.0.0/8", "unix"}, []string{"4xx"}, core.FixedWindow{Limit: 100, Window: time.Hour}, core.Enforce,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			cfg := parse(t, fromEnv)
			if p := cfg.Policies[0]; cfg.Disabled != c.disabled || !slices.Equal(cfg.TrustedProxies, c.proxies) ||
				!slices.Equal(p.CountStatus, c.statuses) || p.Algorithm != c.algorithm || p.Mode != c.mode {
				t.Errorf("got %+v", cfg)
			}
		})
	}
}

func TestEnvOfTheWrongKind(t *testing.T) {
	for name, value := range map[string]string{"P_ON": "nope", "P_LIMIT": "NaN"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			_, err := dsl.Parse([]byte(fromEnv), "p.hcl")
			only(t, err, "Invalid environment variable")
		})
	}
}

func TestEmptySecretExemptsNobody(t *testing.T) {
	t.Setenv("P_TOKEN", "")
	_, err := dsl.Parse([]byte(policy()+`exempt_when = header("X-Token") == env("P_TOKEN")`), "p.hcl")
	only(t, err, "Environment variable not set")
}
