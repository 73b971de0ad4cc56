package main

import (
	"strings"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

func TestDiff(t *testing.T) {
	const ok, lost = terminal.ExitOK, terminal.ExitFailed
	for name, c := range map[string]struct {
		edits []string
		code  int
		want  string
	}{
		"nothing":  {nil, ok, "ok: 0 changes"},
		"limit":    {[]string{"limit     = 1000", "limit = 0"}, ok, `policy "flood" limit changes from 1000 to 0 ok: 1 change,`},
		"computed": {[]string{"limit     = 1000", `limit = number(claim("n"), 9)`}, ok, `limit changes from 1000 to number(claim("n"), 9)`},
		"window":   {[]string{`"1m"`, `"1h"`}, ok, "window changes from 1m to 1h"},
		"tier":     {[]string{"= 600", "= 700"}, ok, `tier "premium" limit changes from 600 to 700`},
		"zone":     {[]string{`timezone  = "Asia/Tokyo"`, ""}, ok, "timezone is no longer set; it was Asia/Tokyo"},
		"queue":    {[]string{"key       = ip", "key = ip\nqueue { limit = 3 }"}, ok, "queue limit is set to 3"},
		"settings": {
			[]string{"global ", "ipv6_prefix = 64\nenabled = false\nclient_ip_header = \"Forwarded\"\nglobal "}, ok,
			`settings client_ip_header is set to "Forwarded" enabled changes from true to false ipv6_prefix is set to 64`,
		},
		"route":      {[]string{`route "/health" { exempt = true }`, ""}, ok, `route "/health" is removed`},
		"key":        {[]string{`lower(body("email"))`, `trim(body("email"))`}, ok, "only callers whose key comes out the same keep their count"},
		"key source": {[]string{`body("email")`, `query("email")`}, lost, `starts afresh: policy "login", because its key changes`},
		"key parts":  {[]string{"[ip, lower", "[lower"}, lost, `starts afresh: policy "login"`},
		"scope":      {[]string{"key       = ip", "key = ip\nscope = \"instance\""}, lost, "because its scope changes"},
		"algorithm":  {[]string{`"sliding_window"`, `"fixed_window"`}, lost, "because its algorithm changes from sliding_window to fixed_window"},
		"renamed":    {[]string{`"login" {`, `"signin" {`, "policy.login", "policy.signin"}, lost, `add previously = "login"`},
		"previously": {[]string{`"login" {`, "\"signin\" {\npreviously = \"login\"", "policy.login", "policy.signin"}, ok, `policy "signin" is the new name of policy "login"`},
		"added":      {[]string{`route "/*"`, unbound + `route "/*"`}, ok, `policy "spare" is new algorithm is set to concurrency`},
		"mistake":    {[]string{"limit     = 1000", "limt = 1"}, lost, "new.hcl:6"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, "old.hcl", site, "new.hcl", strings.NewReplacer(c.edits...).Replace(site))
			penstock(t, "", "diff", "old.hcl", "new.hcl").is(c.code, c.want)
			penstock(t, "", "diff", "--json", "old.hcl", "new.hcl").is(c.code)
		})
	}
}
