package conformance

import "time"

const isPremium = `claim("plan") == "premium"`

var planCases = []Case{
	{"an upgrade applies at once and keeps what was used", func(w *world) {
		w.serve(fixed("p", 2, "1m", tier("premium", isPremium, "limit = 4"), tier("staff", `contains(claim("roles"), "staff")`, "exempt = true")),
			everywhere("p"))
		ann := w.get("/a").as("ann")
		ann.hasLeft(2).limit(2)
		ann.claiming("plan", "premium").passes().limit(4)
		ann.claiming("plan", "premium").hasLeft(1)
		ann.refused().limit(2).remaining(0)
		w.get("/a").as("eve").claiming("roles", []any{"dev", "staff"}).times(6).passes().noQuota()
		w.get("/a").as("eve").claiming("roles", []string{"staffing"}).hasLeft(2)
	}},
	{"a bucket keeps its use across tiers, and refills at the tier's rate", func(w *world) {
		w.serve(bucket("p", 2, 1, "10s", tier("premium", isPremium, "limit = 5", "refill = 5")), everywhere("p"))
		w.get("/a").as("ann").hasLeft(2).retryAfter(10 * time.Second)
		premium := w.get("/a").as("ann").claiming("plan", "premium")
		premium.hasLeft(3).retryAfter(2 * time.Second)
		w.advance(4 * time.Second)
		premium.hasLeft(2)
	}},
	{"the first tier that holds wins", func(w *world) {
		w.serve(sliding("p", 1, "1m", 6, tier("trial", `claim("trial") == true`, "limit = 0"), tier("premium", isPremium, "limit = 3")), everywhere("p"))
		premium := w.get("/a").as("ann").claiming("plan", "premium")
		premium.claiming("trial", true).refused().has("Retry-After")
		premium.claiming("trial", false).hasLeft(3)
	}},
	{"a limit is read from the tenant's record", func(w *world) {
		w.serve(block(`policy "p"`, `algorithm = "fixed_window"`, `window = "1m"`, `key = claim("tenant.id")`, `limit = number(claim("tenant.rpm"), 1)`),
			everywhere("p"))
		for id, c := range []struct {
			record any
			limit  int
		}{{3, 3}, {"2", 2}, {2.9, 2}, {-5, 0}, {"plenty", 1}, {"NaN", 1}, {nil, 1}} {
			w.get("/a").claiming("tenant", map[string]any{"id": id, "rpm": c.record}).hasLeft(c.limit).limit(c.limit)
		}
	}},
	{"exempt_when frees internal ranges from all policies, but believes no stranger", func(w *world) {
		w.serve(behindProxies, `exempt_when = in_cidr(ip, ["192.168.0.0/16", "2001:db8::1"])`, global("none"), fixed("none", 0, "1m"), everywhere("none"))
		a := w.get("/a")
		a.via("192.168.3.4").passes().noQuota()
		a.via("2001:db8::1").passes()
		a.via("2001:db8::2").refused()
		a.via("192.168.3.4, 203.0.113.9").refused()
		a.from("127.0.0.7").via("192.168.3.4").refused()
	}},
	{"when picks the policy for guests and for members", func(w *world) {
		w.serve(fixed("guests", 1, "1m", `when = user == ""`), fixed("members", 3, "1m", `when = user != ""`), everywhere("guests", "members"))
		w.get("/a").hasLeft(1).by("guests")
		w.get("/a").as("ann").hasLeft(3).by("members")
	}},
	{"conditions read the request", func(w *world) {
		w.serve(fixed("bots", 0, "1m", `when = matches(lower(header("User-Agent")), "bot|spider") && !endswith(host, ".internal") || `+
			`startswith(query("q"), "*") && contains(["PUT", "POST"], method)`), everywhere("bots"))
		w.get("/a").with("User-Agent", "SomeBot/1").refused()
		w.get("/a").with("User-Agent", "SomeBot/1").on("shop.INTERNAL:80").passes()
		w.request("POST /a?q=%2Ax").refused()
		w.get("/a?q=*x").passes()
	}},
}
