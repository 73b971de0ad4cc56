package core_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

func TestConditions(t *testing.T) {
	text := core.Text
	q := request{
		method: "post", host: "API.Example.com.:443", target: "/?a=1%2B1&bad=%zz&A=1%2b1", peer: "[2001:db8::7%eth0]:1",
		header: http.Header{"Cookie": {"a=b", "session=s1; session=s2"}, "X-N": {" 2.5 "}},
		claims: map[string]any{
			"admin": true, "id": json.Number("42.0"), "role": "staff", "roles": []any{"dev", 7.0}, "codes": []int{1, 2},
			"a.b": "whole", "a": map[string]any{"b": "path", "c.d": "deep"},
		},
	}
	for _, holds := range []core.Expr{
		core.Equal(core.Method(), text("POST")),
		core.Equal(core.Host(), text("api.example.com")),
		core.Equal(core.Header("host"), text("api.example.com")),
		core.Equal(core.Query("a"), text("1+1")),
		core.Equal(core.Cookie("session"), text("s1")),
		core.Equal(core.IP(), text("2001:db8::7")),
		core.InCIDR(core.IP(), core.List(text("private"), text("2001:db8::/125"))),
		core.Not(core.InCIDR(core.IP(), core.List(text("2001:db8::/126")))),
		core.And(core.Equal(core.Claim("admin"), core.Bool(true)), core.Equal(core.Int(42), core.Claim("id"))),
		core.And(core.Equal(core.Claim("a.b"), text("whole")), core.Equal(core.Claim("a.c.d"), text("deep"))),
		core.And(core.Contains(core.Claim("roles"), core.Int(7)), core.Contains(core.Claim("codes"), text("2"))),
		core.Contains(core.Claim("role"), text("staff")),
		core.Not(core.Contains(core.Claim("role"), text("taff"))),
		core.Not(core.Contains(core.Claim("absent"), core.Header("Absent"))),
		core.Contains(core.List(text("GET"), text("POST")), core.Method()),
		core.Or(core.StartsWith(core.Host(), text("www.")), core.EndsWith(core.Host(), text(".com"))),
		core.Matches(core.Coalesce(core.User(), core.Host()), text(`^api\.`)),
		core.GreaterOrEqual(core.Number(core.Header("x-n"), core.Int(0)), core.Float(2.5)),
		core.Equal(core.Func(func(r core.Request) string { return r.Method() }), text("post")),
	} {
		for want, when := range map[bool]core.Expr{true: holds, false: core.Not(holds)} {
			r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), When: when}))
			equal(t, when.String(), r.Explain(&q).Policies[0].Counted, want)
		}
	}
}

func TestComputedNumbers(t *testing.T) {
	const most, neverFits = 1_000_000_000_000, 1_000_000_000_001
	n := core.Number(core.Header("N"), core.Int(7))
	for _, test := range []struct {
		number      core.Expr
		n           string
		cost, limit int64
	}{
		{n, "2.5", 3, 2}, {n, "-4", 1, 0}, {n, "0", 1, 0}, {n, "1e3", 1000, 1000},
		{n, "", 7, 7}, {n, "NaN", 7, 7}, {n, "Inf", 7, 7}, {n, "0x10", 7, 7}, {n, "1_0", 7, 7}, {n, "1-1", 7, 7},
		{n, "99999999999999999999", neverFits, most}, {n, "1e999", neverFits, most},
		{core.Multiply(n, core.Float(1.1)), "100", 110, 110},
		{core.Multiply(n, core.Float(0.29)), "100", 29, 29},
		{core.Subtract(core.Multiply(n, n), core.Multiply(n, n)), "1e300", 1, 0},
		{core.Divide(core.Int(-1), n), "0", neverFits, 0},
		{core.Add(core.Modulo(core.Int(1), n), core.Int(1)), "0", neverFits, 0},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), LimitFrom: test.number, Cost: test.number}))
		got := r.Explain(&request{header: http.Header{"N": {test.n}}}).Policies[0]
		equal(t, fmt.Sprintf("cost %s at %q", test.number, test.n), got.Cost, test.cost)
		equal(t, fmt.Sprintf("limit %s at %q", test.number, test.n), got.Limit, test.limit)
	}
}

func TestKeysDoNotMerge(t *testing.T) {
	with := func(a, b string) request { return request{header: http.Header{"A": {a}, "B": {b}}} }
	a, b := core.Header("A"), core.Header("B")
	own := func(name string) core.Expr {
		return core.Func(func(r core.Request) string { return r.Header(name)[0] })
	}
	for _, test := range []struct {
		key      core.Expr
		one, two request
		same     bool
	}{
		{core.List(a, b), with("a:b", "c"), with("a", "b:c"), false},
		{core.List(a, b), with("ab", "c"), with("a", "bc"), false},
		{core.Lower(core.Coalesce(a, b)), with("x", ""), with("", "x"), false},
		{core.Coalesce(own("A"), own("B")), with("x", ""), with("", "x"), false},
		{core.Coalesce(core.User(), a), request{user: "ann"}, with("ann", ""), false},
		{a, with("192.0.2.1", ""), with("", ""), false},
		{a, with("\x01\x04\xc0\x00\x02\x01", ""), with("", ""), false},
		{core.Trim(a), with("  ", ""), with("", ""), true},
		{a, request{peer: "192.0.2.2:1"}, request{}, false},
		{core.IP(), request{peer: "[::ffff:192.0.2.1]:9"}, request{}, true},
		{core.IP(), request{peer: "[2001:db8:0:ff::1]:1"}, request{peer: "[2001:db8::2]:1"}, true},
		{core.IP(), request{peer: "[2001:db8:0:100::1]:1"}, request{peer: "[2001:db8::1]:1"}, false},
		{core.Cookie("s"), request{header: http.Header{"Cookie": {"s= %61bc"}}}, request{header: http.Header{"Cookie": {"s=abc"}}}, true},
		{core.Path(), request{target: "/A/%62//"}, request{target: "/a/b"}, true},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Key: test.key}))
		r.expect(test.one, 200)
		equal(t, fmt.Sprintf("%s: same budget for %+v and %+v", test.key, test.one, test.two), r.send(test.two).status() == 429, test.same)
	}
}

func TestExpressionsThatMultiplyAreRefused(t *testing.T) {
	e := core.Equal(core.User(), core.Text("ann"))
	for range 100 {
		e = core.And(e, e)
	}
	if e.Err() == nil {
		t.Error("an expression of 2^100 parts was accepted")
	}
}

func TestBodyIsReadOnlyIfTheOtherPoliciesAgree(t *testing.T) {
	r := newRig(t, everywhere(
		core.Policy{Name: "account", Algorithm: perMinute(9), Key: core.Body("email")},
		core.Policy{Name: "address", Algorithm: perMinute(1)},
	))
	q := request{header: http.Header{"Content-Type": {"application/json"}}, body: "{"}
	r.expect(q, 400, 400)
	q.body = `{"email": "ann"}`
	r.expect(q, 200)
	equal(t, "outcome", r.mount.Decide(new(driver.Exchange), &q), driver.Refused)
	equal(t, "reads of the body", q.bodyReads, 0)
}

func TestQueryWithTwoValuesIsRefused(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Key: core.Query("k")}))
	r.expect(request{target: "/?k=real"}, 200)
	for target, want := range map[string]int{"/?x=%zz&%6b=re%61l&k=real": 429, "/?k=1&k=real": 400, "/?k=2&K=real": 400, "/?k=%&k=real": 400} {
		r.expect(request{target: target}, want)
	}
}

func TestDecoyLowersNoCost(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1000), Key: core.Body("user"), Cost: core.Number(core.Body("n"), core.Int(100))}))
	send := func(target, body string) int {
		return r.send(request{target: target, body: body, header: http.Header{"Content-Type": {"application/json"}}}).status()
	}
	for _, decoy := range [][2]string{{"/?n=1", `{}`}, {"/", `{"N": 1}`}, {"/", `{"n": [1]}`}, {"/?N=1", ""}} {
		equal(t, fmt.Sprint(decoy), send(decoy[0], decoy[1]), 400)
	}
	for _, plain := range [][2]string{{"/?N=1", `{"n": 1}`}, {"/?n=1", ""}, {"/?user=ann", `{}`}, {"/", `{"USER": "ann"}`}} {
		equal(t, fmt.Sprint(plain), send(plain[0], plain[1]), 200)
	}

	r = newRig(t, everywhere(core.Policy{Algorithm: perMinute(0), When: core.NotEqual(core.Query("dry_run"), core.Bool(true))}))
	for target, want := range map[string]int{"/": 429, "/?dry_run=true": 200, "/?DRY_RUN=true": 400, "/?dry_run[]=true": 400} {
		r.expect(request{target: target}, want)
	}
}
