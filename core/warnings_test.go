package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

// warningsOf lists "field: summary" for a file that may use the policies a, b and picked without binding them.
func warningsOf(t *testing.T, file string) (cfg core.Config, found []string) {
	t.Helper()
	cfg, err := dsl.Parse([]byte(file+"\n"+windowPolicy("a", "")+windowPolicy("b", "")+windowPolicy("picked", `key = [ip, lower(header("K"))]`)), "test.hcl")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range core.Warnings(cfg) {
		if w.Summary != "Unbound policy" || w.Subject == `policy "p"` {
			found = append(found, w.Field+": "+w.Summary)
		}
	}
	return cfg, found
}

func windowPolicy(name, more string) string {
	return fmt.Sprintf("policy %q {\nalgorithm = \"fixed_window\"\nlimit = 10\nwindow = \"1m\"\n%s\n}\n", name, more)
}

func globalPolicy(more string) string { return windowPolicy("p", more) + "global = [\"p\", \"a\"]\n" }

func freeSite(more string) string {
	return windowPolicy("p", more) + "route \"/*\" {\npolicies = [policy.p]\ncost = 0\n}\n"
}

func tiersWhen(conditions ...string) (text string) {
	for i, when := range conditions {
		text += fmt.Sprintf("tier \"t%d\" {\nwhen = %s\nlimit = 99\n}\n", i, when)
	}
	return text
}

// routesOf turns "/x a b; /y exempt" into route blocks.
func routesOf(short string) (text string) {
	for route := range strings.SplitSeq(short, "; ") {
		end := strings.Index(route, "/")
		end += strings.Index(route[end:]+" ", " ")
		body := "policies = ["
		for word := range strings.FieldsSeq(route[end:]) {
			if word == "exempt" || word == "inherit" {
				body = word + " = true\n" + body
			} else {
				body += "policy." + word + ","
			}
		}
		text += fmt.Sprintf("route %q {\n%s]\n}\n", route[:end], strings.Replace(body, "exempt = true\npolicies = [", "exempt = true\n#", 1))
	}
	return text
}

func TestWarnings(t *testing.T) {
	const (
		dead     = "policy[0].tier[1].when: Unreachable tier"
		dropped  = "route[1].pattern: Dropped policy"
		defeated = "route[0].pattern: Defeated exemption"
		picks    = "route[0].pattern: Caller picks the key"
		slow     = "policy[0].queue.limit: Queue cannot drain"
	)
	bucket := func(queue int) string {
		return fmt.Sprintf("policy \"p\" {\nalgorithm = \"token_bucket\"\nlimit = 50\nrefill = 10\nperiod = \"20s\"\nqueue { limit = %d }\n}\nglobal = [\"p\"]", queue)
	}
	for _, c := range []struct{ name, file, want string }{
		{"unbound", windowPolicy("p", ""), "policy[0].name: Unbound policy"},
		{"unbound and off", windowPolicy("p", `mode = "off"`), ""},

		{"404s everywhere", globalPolicy("count_status = [404]"), "policy[0].count_status: Reservation on every page"},
		{"401s under a prefix", windowPolicy("p", "count_status = [401]") + routesOf("/api/* p"), "policy[0].count_status: Reservation on every page"},
		{"404s everywhere, not reserved", globalPolicy("count_status = [404]\nreserve = false"), ""},
		{"401s of a login", windowPolicy("p", "count_status = [401]") + routesOf("POST /login p"), ""},
		{"priority from a header", globalPolicy("queue {\nlimit = 1\npriority = number(header(\"P\"), 0)\n}"), "policy[0].queue.priority: Caller decides"},
		{"weight from a claim", globalPolicy("queue {\nlimit = 1\nshare_by = user\nweight = number(claim(\"w\"), 1)\n}"), ""},

		{"same condition", globalPolicy(tiersWhen(`user != ""`, `user != ""`)), dead},
		{"narrower tier last", globalPolicy(tiersWhen(`user != ""`, `user == "ann" && ip != "192.0.2.1"`)), dead},
		{"narrower tier first", globalPolicy(tiersWhen(`user == "ann"`, `user != ""`)), ""},
		{"value in an earlier list", globalPolicy(tiersWhen(`contains(["x", "y"], claim("p"))`, `claim("p") == "y"`)), dead},
		{"value of another claim", globalPolicy(tiersWhen(`claim("p") != ""`, `claim("q") == "y"`)), ""},
		{"higher threshold", globalPolicy(tiersWhen(`number(claim("n"), 0) > 10`, `number(claim("n"), 0) >= 100`)), dead},
		{"inner range", globalPolicy(tiersWhen(`in_cidr(ip, ["private"])`, `in_cidr(ip, ["10.1.0.0/16"])`)), dead},
		{"outer range", globalPolicy(tiersWhen(`in_cidr(ip, ["10.1.0.0/16"])`, `in_cidr(ip, ["private"])`)), ""},
		{"&& for ||", globalPolicy(tiersWhen(`user == "x"`, `claim("p") == "x" && claim("p") == "y"`)), dead},
		{"outside the policy's when", globalPolicy("when = user != \"ann\"\n" + tiersWhen(`user == "x"`, `user == "ann"`)), dead},
		{"exempt already", globalPolicy(tiersWhen(`user == "x"`, `user == "ann"`)) + `exempt_when = startswith(user, "a")`, dead},

		{"dropped", routesOf("/api/* a; GET /api/x b"), dropped},
		{"dropped by method", routesOf("/x/:id a; post,put /x/{id} b"), dropped},
		{"dropped by a rest", routesOf("GET /:t/* a; GET /x/y/{rest...} b"), dropped},
		{"dropped only once", routesOf("/api/* a; /api/v/* b; /api/v/x b"), dropped},
		{"a ban dropped", freeSite(`ban = "1h"`) + routesOf("/api/* b"), dropped},
		{"a ban inherited", freeSite(`ban = "1h"`) + routesOf("/api/* b inherit"), ""},
		{"a free route without a ban", freeSite("") + routesOf("/api/* b"), ""},
		{"listed again", routesOf("/api/* a; /api/x a b"), ""},
		{"inherited", routesOf("/api/* a; /api/x b inherit"), ""},
		{"default replaced", routesOf("/* a; /api/x b"), ""},
		{"emptied on purpose", routesOf("/api/* a; /api/x; /api/y exempt"), ""},
		{"still global", routesOf("/api/* a; /api/x b") + `global = ["a"]`, ""},
		{"shadow replaces nothing", windowPolicy("p", `mode = "shadow"`) + routesOf("/api/* a; /api/x p"), ""},
		{"mere overlap", routesOf("GET /api/* a; /api/x b; /api/:id/z a; /api/y/* a"), ""},

		{"preflights", routesOf("OPTIONS /* exempt; /api/* a"), defeated},
		{"preflights mended", routesOf("OPTIONS /* exempt; /api/* a; OPTIONS /api/* exempt"), ""},
		{"preflights half mended", routesOf("OPTIONS /* exempt; /api/* a; OPTIONS /api/x exempt"), defeated},
		{"crossing paths", routesOf("/public/* exempt; /:tenant/search a"), defeated},
		{"carved out", routesOf("/public/* exempt; /public/upload a"), ""},
		{"exempt path is narrower", routesOf("/api/health exempt; GET /api/* a"), ""},

		{"picked key", routesOf("/x picked"), picks},
		{"picked key, global too", routesOf("/x picked") + `global = ["picked"]`, picks},
		{"picked key, only global", `global = ["picked"]`, "global: Caller picks the key"},
		{"picked key and another", routesOf("/x picked a"), ""},
		{"picked key under global", routesOf("/x picked") + `global = ["a"]`, ""},
		{"picked key replaces the default", routesOf("/x picked; /* a"), picks},
		{"picked key inherits", routesOf("/x picked inherit; /* a"), ""},

		{"exempt by header", `exempt_when = user == "x" || header("X") == "1"`, "exempt_when: Caller decides"},
		{"exempt by header from inside", `exempt_when = in_cidr(ip, ["private"]) && header("X") == "1"`, ""},
		{"tier by query", globalPolicy(tiersWhen(`method == "GET" && query("plan") == "x"`)), "policy[0].tier[0].when: Caller decides"},
		{"tighter tier by header", globalPolicy(strings.Replace(tiersWhen(`header("User-Agent") == "bot"`), "99", "1", 1)), ""},
		{"limit by cookie", strings.Replace(globalPolicy(""), "10", `number(cookie("n"), 1)`, 1), "policy[0].limit: Caller decides"},
		{"when by header", globalPolicy(`when = header("X") == ""`), "policy[0].when: Caller decides"},
		{"when there is a key", globalPolicy("when = header(\"X\") != \"\"\nkey = header(\"X\")"), ""},
		{"estimate by body", globalPolicy(`estimate = number(body("n"), 1)`), ""},

		{"queue of one window", globalPolicy("queue { limit = 10 }"), ""},
		{"queue of more", globalPolicy("queue { limit = 11 }"), slow},
		{"timeout within the window", globalPolicy("queue {\nlimit = 1\ntimeout = \"59s\"\n}"), slow},
		{"queue that a bucket drains", bucket(30), ""},
		{"queue that it does not", bucket(31), slow},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, found := warningsOf(t, c.file)
			equal(t, "warnings", strings.Join(found, "; "), c.want)
		})
	}
}

func TestNoWarningsForInvalidConfig(t *testing.T) {
	equal(t, "warnings", len(core.Warnings(core.Config{Global: []string{"missing"}})), 0)
}

func TestUnreachableTiersAreNeverReached(t *testing.T) {
	atoms := []string{
		`claim("p") == "1"`, `claim("p") == 2`, `claim("p") != ""`, `claim("p") == ""`, `contains(claim("p"), "1")`, `!contains(claim("p"), "2")`,
		`contains(["1", "2"], claim("p"))`, `number(claim("p"), 0) > 1`, `number(claim("p"), 0) >= 1`, `number(claim("p"), 0) < 2`, `user == "1"`,
	}
	random, dead := rand.New(rand.NewPCG(1, 2)), 0
	atom := func() string { return atoms[random.IntN(len(atoms))] }
	condition := func() string { return atom() + []string{"", " && " + atom(), " || " + atom()}[random.IntN(3)] }
	for range 300 {
		file := globalPolicy("when = " + condition() + "\n" + tiersWhen(condition(), condition(), condition()))
		cfg, found := warningsOf(t, file)
		dead += len(found)
		engine := must(core.New(cfg))
		for _, claim := range []any{nil, "1", 2, "3", []string{"1", "2"}} {
			for _, user := range []string{"", "1"} {
				tier := engine.Explain(&request{user: user, claims: map[string]any{"p": claim}}).Policies[0].Tier
				if slices.Contains(found, "policy[0].tier["+strings.TrimPrefix(tier, "t")+"].when: Unreachable tier") {
					t.Fatalf("user %q with the claim %v reaches %s in\n%s", user, claim, tier, file)
				}
			}
		}
		engine.Close()
	}
	if dead == 0 {
		t.Error("no tier was found unreachable")
	}
}
