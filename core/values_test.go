package core_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

func TestMistakesInReadingNameTheirFix(t *testing.T) {
	limited := func(lines string) string { return globalPolicy(lines) + windowPolicy("a", "") }
	for file, says := range map[string]string{
		limited("") + `trusted_proxies = ["0.0.0.0/0"]`:                    "trusted_hops = N",
		limited("") + `trusted_proxies = ["loopback", "::/0"]`:             "trusted_hops = N",
		limited("") + `trusted_proxies = ["::ffff:0:0/96"]`:                "trusted_hops = N",
		limited("") + `trusted_proxies = ["0.0.0.0/1", "128.0.0.0/1"]`:     "trusted_hops = N",
		limited("") + `trusted_hops = -1`:                                  "from 0 to",
		limited("") + `route "/login.:format" { policies = [] }`:           `"login.{format}"`,
		limited("") + `route "/api/v:n/media" { policies = [] }`:           `\:`,
		limited("") + `route "/a" { max_body = 0 }`:                        "from 1 to",
		limited("") + "route \"/a\" {\nmax_body = 9\nexempt = true\n}":     "max_body",
		limited("ipv6_prefix = 129"):                                       "from 1 to 128",
		limited(`key = "bearer"`):                                          "Did you mean bearer",
		limited(`cost = number(body(""), 1)`):                              "length",
		limited(`key = replace(user, "(", "")`):                            "regexp",
		limited(`key = replace(user, host, "")`):                           "must be constants",
		limited(`when = fold(user) == "Ann"`):                              `fold("Ann")`,
		limited(`cost = refusal.limit`):                                    "reject block",
		limited(`key = [ip, "${refusal.policy}!"]`):                        "reject block",
		limited(`reject { body = refusal.retry }`):                         "retry_after",
		limited(`reject { body = user }`):                                  "from the request",
		limited(`reject { headers = { X-Who = header("X") } }`):            "from the request",
		limited(`reject { headers = { "a b" = 1 } }`):                      "not the name",
		limited(`reject { headers = { X = "${refusal.limit}\r\nY: 1" } }`): "one line",
		limited(`reject { headers = { content-length = 1 } }`):             "The server writes",
		limited(`reject { headers = { X = 1, x = 2 } }`):                   "stands twice",
		limited(`reject { headers = ["X"] }`):                              "an object",
	} {
		_, err := dsl.Parse([]byte(file+"\n"), "test.hcl")
		found, _ := errors.AsType[dsl.Diagnostics](err)
		if len(found) != 1 || found[0].Line == 0 || !strings.Contains(found[0].Detail, says) {
			t.Errorf("got %v\nwant one mistake that says %q in\n%s", err, says, file)
		}
	}
}

func TestRouteInAKeyUnderOnePattern(t *testing.T) {
	const warning = "policy[0].key: Route in a key"
	for routes, want := range map[string]string{
		routesOf("/api/* p"):                      warning,
		routesOf("/api/* p; /other a"):            warning,
		routesOf("/api/* p; /api/health exempt"):  warning,
		`global = ["p"]`:                          warning,
		routesOf("/api/a p; /api/b p"):            "",
		routesOf("/api/* p; /api/x a inherit"):    "",
		routesOf("/a a; /b a") + `global = ["p"]`: "",
	} {
		_, found := warningsOf(t, windowPolicy("p", "key = [ip, route]")+routes)
		equal(t, routes, strings.Join(found, "; "), want)
	}
}

func TestUnreachableTierIsFoundAmongThousands(t *testing.T) {
	conditions := make([]string, 3000)
	for i := range conditions {
		conditions[i] = fmt.Sprintf(`claim("org") == "o%d"`, i)
	}
	conditions[2500] = `claim("org") == "o1200" && user != ""`
	_, found := warningsOf(t, globalPolicy(tiersWhen(conditions...)))
	equal(t, "warnings", strings.Join(found, "; "), "policy[0].tier[2500].when: Unreachable tier")
}

func TestBudgetOfAnUnreadableClaimIsAnError(t *testing.T) {
	engine := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Key: core.Claim("org")})).Engine
	_, err := engine.Budget("p", core.Caller{IP: "192.0.2.1", Claims: map[string]any{"org": struct{}{}}})
	if err == nil || !strings.Contains(err.Error(), `"org"`) {
		t.Errorf("got %v, want an error that names the claim", err)
	}
}
