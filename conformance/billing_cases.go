package conformance

import (
	"net/http"
	"time"

	"github.com/penstock-go/penstock/core"
)

func free(pattern string, policies ...string) string {
	return block(`route "`+pattern+`"`, "policies = "+references(policies), "cost = 0")
}

// hearEvents has the engine's events sent to two channels.
func (w *world) hearEvents() (<-chan core.Usage, <-chan core.Threshold) {
	usages, thresholds := make(chan core.Usage, 16), make(chan core.Threshold, 16)
	w.options = append(w.options, core.OnUsage(func(u core.Usage) { usages <- u }), core.OnThreshold(func(t core.Threshold) { thresholds <- t }))
	return usages, thresholds
}

var billingCases = []Case{
	{"a month runs from its anchor", func(w *world) {
		w.startAt("2027-02-01T00:00:00Z")
		w.serve(calendar("p", 2, "month", "UTC", `anchor = claim("since")`), everywhere("p"))
		ann := w.get("/a").as("ann").claiming("since", "2026-10-31")
		ann.hasLeft(2).retryAfter(27 * day).resetsIn(27 * day)
		w.advance(day)
		w.get("/a").as("ann").claiming("since", "2026-10-02").refused().retryAfter(26 * day)
		w.advance(26 * day)
		ann.hasLeft(2).retryAfter(31 * day)
	}},
	{"overage is admitted past the limit that the headers show", func(w *world) {
		w.serve(fixed("p", 2, "1m", "overage = 3"), everywhere("p"))
		w.get("/a").times(4).passes().limit(2).remaining(0)
		w.get("/a").hasLeft(1)
		w.advance(time.Minute)
		w.get("/a").passes().remaining(1)
	}},
	{"usage is reported at the settled cost, under the caller's key", func(w *world) {
		usages, thresholds := w.hearEvents()
		w.serve(fixed("p", 100, "1m", "estimate = 90", "overage = 50", "notify = [80]"), everywhere("p"))
		for _, want := range [][2]int64{{30, 0}, {85, 15}} {
			equal(w, "thresholds so far", len(thresholds), 0)
			w.get("/a").as("ann").settling("p", want[0]).passes()
			usage := receive(w, "a usage", usages)
			equal(w, "cost and overage", [2]int64{usage.Cost, usage.Overage}, want)
			equal(w, "the key", usage.Key[0], core.KeyPart{Source: "user", Text: "ann"})
		}
		equal(w, "the use at the threshold", receive(w, "a threshold", thresholds).Used, 115)
	}},
	{"an override changes one caller's limit", func(w *world) {
		w.serve(fixed("p", 1, "1h"), everywhere("p"))
		budget, err := w.engine.Budget("p", core.Caller{User: "ann"})
		w.must(err)
		w.must(budget.Override(3, w.clock.Now().Add(time.Minute)))
		w.get("/a").as("ann").times(2).passes().limit(3).remaining(1)
		w.get("/a").as("bob").hasLeft(1)
		w.advance(time.Minute)
		w.get("/a").as("ann").refused().limit(1)
	}},
	{"a bucket refills at the caller's own rate", func(w *world) {
		w.serve(policy("p", "token_bucket", 1, `refill = number(claim("rate"), 1)`, `period = "1m"`), everywhere("p"))
		w.get("/a").as("ann").claiming("rate", 6).hasLeft(1).retryAfter(10 * time.Second)
		w.get("/a").as("bob").hasLeft(1).retryAfter(time.Minute)
	}},
	{"a free route shows the quota, also when it is used up", func(w *world) {
		w.serve(fixed("p", 2, "1m"), everywhere("p"), free("/usage", "p"))
		w.get("/usage").times(3).passes().limit(2).remaining(2)
		w.get("/a").hasLeft(2)
		w.get("/usage").passes().remaining(0).resetsIn(time.Minute)
	}},
	{"a ban at the login closes the free routes", func(w *world) {
		w.serve(fixed("p", 2, "1m", "count_status = [401]", `ban = "1h"`), route("/login", "p"), free("/*", "p"))
		w.get("/a").answering(http.StatusUnauthorized).times(3).passes()
		w.get("/login").answering(http.StatusUnauthorized).times(2).passes()
		w.get("/a").refused().retryAfter(time.Hour)
	}},
	{"a banned caller's preflight passes a free route, so that the page can read the refusal", func(w *world) {
		w.serve(fixed("p", 2, "1m", "count_status = [401]", `ban = "1h"`), route("POST /login", "p"), free("/*", "p"))
		w.dressed("/a").times(5).passes()
		w.request("POST /login").answering(http.StatusUnauthorized).times(2).passes()
		w.preflight("/login").times(5).passes()
		w.request("POST /login").fromPage().refused().retryAfter(time.Hour).has(allowOrigin, "*")
		w.dressed("/a").times(2).passes()
		w.dressed("/a").refused()
		w.dressed("/a?_method=DELETE").refused()
	}},
	{"a preflight is free where a policy is bound both with a cost and without", func(w *world) {
		w.serve(fixed("p", 2, "1m"), free("/:any/b", "p"), route("/a/:any", "p"), route("/:any/d", "p"), free("/c/:any", "p"),
			free("/*", "p"), block(`route "/e"`, "policies = [policy.p]", "inherit = true"))
		for _, target := range []string{"/a/b", "/c/d", "/e"} {
			w.preflight(target).times(3).passes()
			w.get(target).hasLeft(2)
			w.advance(time.Minute)
		}
	}},
}
