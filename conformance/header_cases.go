package conformance

import (
	"net/http"
	"time"
)

var headerCases = []Case{
	{"X-RateLimit goes on answers, errors, panics and refusals", func(w *world) {
		w.serve(fixed("p", 3, "1m"), everywhere("p"))
		a := w.get("/a")
		a.passes().limit(3).remaining(2).resetsIn(time.Minute).has("Retry-After").noIETF()
		w.advance(10 * time.Second)
		a.failing(http.StatusNotFound).passes().remaining(1)
		a.panicking().passes().remaining(0)
		a.times(2).refused().limit(3).remaining(0).resetsIn(50 * time.Second).noIETF()
	}},
	{"X-RateLimit describes the time-based policy with least left", func(w *world) {
		w.serve(atOnce("c", 1), fixed("hour", 4, "1h"), fixed("second", 3, "1s"), everywhere("c", "hour", "second"), route("/c", "c"))
		w.get("/a").times(2).passes().limit(3).remaining(1)
		w.advance(time.Second)
		w.get("/a").passes().limit(4).remaining(1)
		w.get("/c").passes().noQuota()
	}},
	{"a refusal describes the longest wait", func(w *world) {
		w.serve(fixed("short", 2, "10s"), bucket("long", 2, 1, "40s"), fixed("middle", 2, "20s"), everywhere("short", "long", "middle"))
		w.get("/a").hasLeft(2).retryAfter(40*time.Second).resetsIn(80*time.Second).by("short", "long", "middle")
		w.advance(40 * time.Second)
		w.get("/a").passes()
	}},
	{"seconds are rounded up", func(w *world) {
		w.serve(fixed("p", 1, "2500ms"), everywhere("p"))
		w.get("/a").hasLeft(1).retryAfter(3 * time.Second).resetsIn(3 * time.Second)
	}},
	{"ietf-12 lists every policy", func(w *world) {
		listsEveryPolicy(w, "ietf-12", `"minute";a=1;w=60, "hour";a=9;w=3600`, `"minute";a=0;w=40, "hour";a=8;w=3580`)
	}},
	{"ietf-10 lists every policy", func(w *world) {
		listsEveryPolicy(w, "ietf-10", `"minute";r=1;t=60, "hour";r=9;t=3600`, `"minute";r=0;t=40, "hour";r=8;t=3580`)
	}},
	{"ietf-10 names the unit of concurrency, and when more of a bucket arrives", func(w *world) {
		w.serve(`headers = "ietf-10"`, atOnce("c", 2), bucket("b", 6, 1, "10s"), route("/c", "c"), route("/b", "b"))
		w.get("/c").passes().has("RateLimit-Policy", `"c";q=2;qu="concurrent-requests"`).has("RateLimit", `"c";r=1`)
		w.get("/b").times(3).passes().has("RateLimit-Policy", `"b";q=6;w=60`).has("RateLimit", `"b";r=3;t=10`)
	}},
	{"none leaves only Retry-After", func(w *world) {
		w.serve(`headers = "none"`, fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").passes().noQuota()
		w.get("/a").refused().noQuota().retryAfter(time.Minute)
	}},
	{"a policy that is not advertised is never described", func(w *world) {
		w.serve(fixed("secret", 1, "1m", "advertise = false"), fixed("open", 5, "1m"), fixed("guesses", 1, "1m", "count_status = [401]"),
			route("/a", "secret", "open"), route("/login", "guesses"))
		w.get("/a").passes().limit(5).remaining(4)
		w.get("/a").refused().limit(5).remaining(4).retryAfter(time.Minute)
		w.get("/login").failing(http.StatusUnauthorized).passes().noQuota()
		w.get("/login").refused().noQuota()
	}},
	{"none is left over from the request before", func(w *world) {
		w.keepAlive = true
		w.serve(fixed("p", 1, "1m"), route("/a", "p"))
		w.get("/a").hasLeft(1)
		w.get("/b").passes().noQuota().has("Retry-After").has("Cache-Control")
	}},
	{"each response keeps its own while others are decided", func(w *world) {
		w.serve(fixed("p", 12, "1m"), everywhere("p"))
		for i, v := range []*visit{w.get("/a").held(), w.get("/a").held(), w.get("/a").held(), w.get("/a").held()} {
			v.finish().remaining(11 - i)
		}
	}},
}

func listsEveryPolicy(w *world, dialect, atFirst, atLast string) {
	const policies = `"minute";q=2;w=60, "hour";q=10;w=3600`
	w.serve(`headers = "`+dialect+`"`, fixed("minute", 2, "1m"), fixed("hour", 10, "1h"), everywhere("minute", "hour"))
	a := w.get("/a")
	a.passes().has("RateLimit-Policy", policies).has("RateLimit", atFirst).noXRateLimit()
	w.advance(20 * time.Second)
	a.hasLeft(1).has("RateLimit-Policy", policies).has("RateLimit", atLast).noXRateLimit().retryAfter(40 * time.Second)
}
