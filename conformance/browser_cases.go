package conformance

import (
	"net/http"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	pageOrigin       = "https://app.test"
	allowOrigin      = "Access-Control-Allow-Origin"
	allowCredentials = "Access-Control-Allow-Credentials"
	exposeHeaders    = "Access-Control-Expose-Headers"
	exposedQuota     = "X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, Retry-After"
)

func (r request) fromPage() request { return r.with("Origin", pageOrigin) }

// dressed has the looks of a preflight, and a handler that takes no notice of them.
func (w *world) dressed(target string) request {
	return w.request("OPTIONS "+target).fromPage().with("Access-Control-Request-Method", "PUT")
}

// preflight is answered as CORS middleware does.
func (w *world) preflight(target string) request {
	return w.dressed(target).allowingOrigin(http.StatusNoContent, "")
}

func (r request) allowingOrigin(status int, body string) request {
	return r.ending(status, func(_ *visit, c Call) {
		r.w.addHeader(c, allowOrigin, pageOrigin)
		c.Respond(status, body)
	})
}

func (w *world) addHeader(c Call, name, value string) {
	adder, ok := c.(HeaderAdder)
	if !ok {
		w.lacksHeaderAdder.Store(true)
		return
	}
	adder.AddHeader(name, value)
}

var browserCases = []Case{
	{"a preflight costs nothing, and passes when the budget is spent", func(w *world) {
		w.serve(fixed("p", 2, "1m"), everywhere("p"))
		w.preflight("/a").times(5).passes().noQuota()
		w.dressed("/a").allowingOrigin(http.StatusOK, "").times(5).passes()
		w.get("/a").hasLeft(2)
		w.preflight("/a").times(5).passes()
	}},
	{"a preflight passes while the caller has all its permits out", func(w *world) {
		w.serve(atOnce("c", 1), everywhere("c"))
		running := w.get("/a").held()
		w.preflight("/a").times(3).passes()
		running.finish()
	}},
	{"parallel preflights wait for each other, and ban nobody", func(w *world) {
		w.serve(fixed("rate", 1, "1m", `ban = "1h"`), atOnce("permits", 1), route("/rate", "rate"), route("/permits", "permits"))
		for _, target := range []string{"/rate", "/permits"} {
			first, second, third := w.preflight(target).held(), w.preflight(target).queued(), w.preflight(target).queued()
			finish(first, second, third)
			w.get(target).passes()
		}
	}},
	{"parallel preflights are not bound by the size of a queue", func(w *world) {
		w.serve(fixed("rate", 1, "1m", queue(1)), atOnce("permits", 1, queue(1)), route("/rate", "rate"), route("/permits", "permits"))
		for _, target := range []string{"/rate", "/permits"} {
			finish(w.preflight(target).held(), w.preflight(target).queued(), w.preflight(target).queued(), w.preflight(target).queued())
		}
	}},
	{"a preflight has room for a default cost, but not for one that it chooses", func(w *world) {
		w.serve(fixed("p", 10, "1m", `cost = number(body("size"), 50)`, tier("member", `user != ""`, "limit = 500")), everywhere("p"))
		w.preflight("/a").times(3).passes()
		w.dressed("/a?size=400").refused()
	}},
	{"dressed requests gain nothing by coming in parallel", func(w *world) {
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		first, second := w.dressed("/a").held(), w.dressed("/a").queued()
		first.finish()
		second.refused()
	}},
	{"a preflight passes where only members may call", func(w *world) {
		w.serve(fixed("p", 0, "1m", tier("member", `user != ""`, "limit = 5")), fixed("nobody", 0, "1m"), route("/a", "p"), route("/closed", "nobody"))
		w.preflight("/a").times(3).passes()
		w.get("/a").refused()
		w.get("/a").as("ann").hasLeft(5)
		w.preflight("/closed").refused()
	}},
	{"a request dressed as a preflight at most doubles a limit", func(w *world) {
		w.serve(fixed("p", 2, "1m"), everywhere("p"))
		for _, dressed := range []request{
			w.dressed("/a"),
			w.dressed("/a").allowingOrigin(http.StatusOK, "the goods"),
			w.dressed("/a").allowingOrigin(http.StatusFound, ""),
			w.dressed("/a").ending(http.StatusNoContent, func(_ *visit, c Call) { c.Respond(http.StatusNoContent, "") }),
			w.dressed("/a").failing(http.StatusUnauthorized),
			w.dressed("/a").panicking(),
		} {
			dressed.hasLeft(2)
			w.get("/a").hasLeft(2)
			w.advance(time.Minute)
		}
	}},
	{"an OPTIONS request that no browser would send is counted", func(w *world) {
		w.serve(fixed("p", 3, "1m"), everywhere("p"))
		w.request("OPTIONS /a").fromPage().allowingOrigin(http.StatusNoContent, "").passes().remaining(2)
		w.request("OPTIONS /a").with("Access-Control-Request-Method", "PUT").allowingOrigin(http.StatusNoContent, "").passes().remaining(1)
		w.preflight("/a").sending(jsonType, "{}").passes().remaining(0)
	}},
	{"a policy can count preflights", func(w *world) {
		w.serve(fixed("all", 3, "1m", `preflights = "count"`), fixed("p", 1, "1m"), everywhere("all", "p"))
		w.preflight("/a").times(2).passes().limit(3).remaining(1)
		w.get("/a").passes()
		w.preflight("/a").refused().by("all")
	}},
	{"a preflight is free at every mount", func(w *world) {
		w.app.Use = []Layer{{BeforeAuth: true}, {}, {}, {Require: "extra"}}
		w.serve(global("early", "p"), fixed("early", 1, "1m", beforeAuth), fixed("p", 1, "1m"), fixed("extra", 1, "1m"))
		w.preflight("/a").times(3).passes()
		w.get("/a").hasLeft(1)
	}},
	{"any page may read a refusal", func(w *world) {
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").fromPage().passes().has(allowOrigin).has(exposeHeaders)
		w.get("/a").fromPage().refused().has(allowOrigin, "*").has(allowCredentials).has(exposeHeaders, exposedQuota)
		w.get("/a").refused().has(allowOrigin).has(exposeHeaders)
		w.reload(`headers = "ietf-12"`, fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").fromPage().refused().has(exposeHeaders, "RateLimit-Policy, RateLimit, Retry-After")
	}},
	{"a page may read the other answers, and a reject handler's", func(w *world) {
		w.app.Use[0].Reject = func(c Call, r *core.Rejection) { c.Respond(r.Status, "no") }
		w.serve(fixed("p", 0, "1m", `key = body("email")`), everywhere("p"))
		w.request("POST /a").fromPage().sending(jsonType, "{").gets(http.StatusBadRequest).has(allowOrigin, "*")
		w.get("/a").fromPage().refused().says("no").has(allowOrigin, "*")
	}},
	{"cors_origins names those that may read it with credentials", func(w *world) {
		w.serve(`cors_origins = ["HTTPS://App.test:443/"]`, fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").fromPage().hasLeft(1).has(allowOrigin, pageOrigin).has(allowCredentials, "true").has("Vary", "Origin").has(exposeHeaders, exposedQuota)
		w.get("/a").with("Origin", "https://app.test.other.test").refused().has(allowOrigin).has(allowCredentials).has(exposeHeaders)
		w.reload(`cors_origins = []`, fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").fromPage().refused().has(allowOrigin).has(exposeHeaders).has("Vary")
	}},
	{"a refusal adds to the application's own CORS headers", func(w *world) {
		cors := Layer{Guard: func(c Call) bool {
			w.addHeader(c, allowOrigin, pageOrigin)
			w.addHeader(c, exposeHeaders, "ETag")
			w.addHeader(c, exposeHeaders, "Link")
			return true
		}}
		w.app.Use = []Layer{cors, {}}
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").fromPage().hasLeft(1).has(allowOrigin, pageOrigin).has(allowCredentials).has(exposeHeaders, "ETag, Link, "+exposedQuota)
	}},
}
