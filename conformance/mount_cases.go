package conformance

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/penstock-go/penstock/core"
)

const beforeAuth = "before_auth = true"

// authentication answers 401 to a request without a user.
func (w *world) authentication() Layer {
	return Layer{Guard: func(c Call) bool {
		v := w.visitOf(c)
		v.authenticated.Store(v.identity.User != "")
		if v.identity.User == "" {
			c.Respond(http.StatusUnauthorized, "who are you?")
		}
		return v.authenticated.Load()
	}}
}

// identifyAuthenticated finds nobody until authentication has run.
func (w *world) identifyAuthenticated(c Call) core.Identity {
	if !w.visitOf(c).authenticated.Load() {
		return core.Identity{}
	}
	return w.identify(c)
}

// serveRoutes has a GET route for each path, behind its layers.
func (w *world) serveRoutes(routes map[string][]Layer, file ...string) {
	w.app.Routes = nil
	for path, layers := range routes {
		w.app.Routes = append(w.app.Routes, Route{Method: http.MethodGet, Path: path, Use: layers, Handle: w.handle})
	}
	w.serve(file...)
}

func (r response) identified(times int64) {
	equal(r.visit.w, fmt.Sprintf("calls of the identity function for %v", r.visit), r.visit.identified.Load(), times)
}

func (w *world) setUpPanics(mention string, layer Layer) {
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, mention) {
			w.failf("set-up panicked with %s, want a message that mentions %s", message, mention)
		}
	}()
	w.harness.Build(App{Engine: w.engine, Use: []Layer{layer}, Routes: w.app.Routes})
}

var mountCases = []Case{
	{"Require adds a policy to one route", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "extra"}}, "/b": nil}, fixed("p", 9, "1m"), fixed("extra", 2, "1m"), everywhere("p"))
		w.get("/a").passes().limit(2).remaining(1)
		w.get("/a").hasLeft(1).by("extra").limit(2)
		w.get("/b").passes().limit(9)
	}},
	{"Require works alone, and enforces nothing else", func(w *world) {
		w.app.Use = nil
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "p", Identity: w.identify}}}, global("none"), fixed("none", 0, "1m"), fixed("p", 1, "1m"))
		w.get("/a").as("ann").hasLeft(1).by("p")
		w.get("/a").as("bob").passes()
	}},
	{"Require counts by the user that Middleware was told of", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "extra"}}}, fixed("p", 9, "1m"), fixed("extra", 1, "1m"), everywhere("p"))
		w.get("/a").as("ann").hasLeft(1)
		w.get("/a").as("bob").passes()
	}},
	{"the headers describe all mounts", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "extra"}}}, fixed("p", 2, "1m"), fixed("extra", 9, "1m"), everywhere("p"))
		w.get("/a").passes().limit(2).remaining(1)
		w.reload(`headers = "ietf-12"`, fixed("p", 2, "1m"), fixed("extra", 9, "1m"), everywhere("p"))
		w.get("/a").passes().has("RateLimit", `"p";a=0;w=60, "extra";a=7;w=60`)
	}},
	{"a policy that is bound and required is charged once", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "p"}, {Require: "c"}, {Require: "p"}}}, fixed("p", 3, "1m"), atOnce("c", 1), everywhere("p", "c"))
		w.get("/a").hasLeft(3).by("p")
	}},
	{"Middleware mounted twice charges once", func(w *world) {
		w.app.Use = append(w.app.Use, w.app.Use...)
		w.serve(fixed("p", 3, "1m"), atOnce("c", 1), everywhere("p", "c"))
		w.get("/a").as("ann").passes().remaining(2).identified(1)
		w.get("/a").as("ann").hasLeft(2).by("p")
	}},
	{"a refusal by a later mount returns the earlier one's permit", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "none"}}}, atOnce("c", 1), fixed("none", 0, "1m"), everywhere("c"))
		w.get("/a").times(2).refused().by("none")
	}},
	{"a stream holds the permits of all mounts", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "inner"}}}, atOnce("outer", 1), atOnce("inner", 1), everywhere("outer"))
		open := w.get("/a").stream(sendLastPiece)
		w.settlesAt(0, 2)
		open.endStream()
		socket := w.get("/a").socket(true)
		w.settlesAt(0, 2)
		socket.leave()
	}},
	{"a request that is routed again is charged once for each policy", func(w *world) {
		var unable atomic.Bool
		w.app.Routes = []Route{{Method: http.MethodGet, Path: "/new", Handle: w.handle}, {Method: http.MethodGet, Path: "/old", Handle: func(c Call) {
			if router, ok := c.(Rerouter); ok {
				router.Reroute("/new")
			} else {
				unable.Store(true)
				w.handle(c)
			}
		}}}
		w.serve(global("g", "c"), fixed("g", 4, "1m"), atOnce("c", 1), fixed("p", 2, "1m"), route("/new", "p"))
		old := w.get("/old").as("ann")
		first := old.passes()
		if unable.Load() {
			w.failf("%w: the framework cannot route a request again", errors.ErrUnsupported)
		}
		first.identified(1)
		old.hasLeft(1).by("p")
		w.get("/unknown").as("ann").gets(http.StatusNotFound).limit(4).remaining(0)
	}},
	{"BeforeAuth counts those who fail authentication, and Middleware the users", func(w *world) {
		w.app.Use = []Layer{{BeforeAuth: true}, w.authentication(), {Identity: w.identifyAuthenticated}}
		w.serve(global("flood"), fixed("flood", 5, "1m", beforeAuth), fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.times(2).gets(http.StatusUnauthorized).limit(5).remaining(3)
		a.as("ann").hasLeft(1).by("p")
		a.as("bob").passes()
		a.refused().by("flood")
		a.as("cy").from("127.0.0.2").passes()
	}},
	{"BeforeAuth sees the status that authentication gives", func(w *world) {
		w.app.Use = []Layer{{BeforeAuth: true}, w.authentication(), {Identity: w.identifyAuthenticated}}
		w.serve(global("p"), fixed("p", 2, "1m", beforeAuth, "count_status = [401]"))
		w.get("/a").as("ann").times(3).passes()
		w.get("/a").times(2).gets(http.StatusUnauthorized)
		w.get("/a").refused()
	}},
	{"without BeforeAuth, Middleware enforces its policies, by address", func(w *world) {
		w.serve(global("flood"), fixed("flood", 1, "1m", beforeAuth))
		w.get("/a").as("ann").passes().identified(0)
		w.get("/a").as("bob").refused()
	}},
	{"Middleware enforces them on a route that BeforeAuth does not cover", func(w *world) {
		w.app.Use = nil
		w.serveRoutes(map[string][]Layer{"/a": {{BeforeAuth: true}, {}}, "/b": {{}}}, global("flood"), fixed("flood", 2, "1m", beforeAuth))
		w.get("/a").passes()
		w.get("/b").hasLeft(1)
	}},
	{"Middleware ahead of authentication is noticed, once", func(w *world) {
		w.app.Use = []Layer{{Identity: w.identifyAuthenticated}, w.authentication()}
		w.serve(fixed("p", 100, "1m"), everywhere("p"))
		w.get("/a").times(10).gets(http.StatusUnauthorized)
		equal(w, "hints after requests without credentials", w.logged("after authentication"), 0)
		w.get("/a").with("Authorization", "Bearer token").as("ann").times(10).passes()
		equal(w, "hints", w.logged("after authentication"), 1)
	}},
	{"the identity is asked for at most once, and only when needed", func(w *world) {
		w.serve(fixed("address", 9, "1m", "key = ip"), fixed("user", 9, "1m"), atOnce("c", 1, queue(1)),
			fixed("tenant", 9, "1m", `key = claim("tenant")`, tier("gold", `claim("plan") == "gold"`, "limit = 99")),
			route("/address", "address"), route("/user", "user", "tenant", "c"), exempt("/health"))
		for _, target := range []string{"/address", "/health", "/unbound"} {
			w.get(target).as("ann").passes().identified(0)
		}
		running, waiter := w.get("/user").as("ann").held(), w.get("/user").queued()
		running.finish().identified(1)
		waiter.finish().identified(1)
	}},
	{"no identity is left over from the request before", func(w *world) {
		w.keepAlive = true
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").as("ann").passes()
		w.get("/a").passes()
		w.get("/a").as("bob").passes()
	}},
	{"a panic in the identity function leaks nothing", func(w *world) {
		w.app.Use[0].Identity = func(c Call) core.Identity {
			if c.Header("X-Broken") != "" {
				panic("the identity function is meant to panic")
			}
			return w.identify(c)
		}
		w.serve(atOnce("c", 1), fixed("p", 2, "1m"), everywhere("c", "p"))
		w.get("/a").with("X-Broken", "yes").times(2).gets(http.StatusInternalServerError)
		w.get("/a").hasLeft(2).by("p")
	}},
	{"set-up panics for an unknown policy or a missing identity", func(w *world) {
		w.open(fixed("members", 1, "1m", "key = user"), everywhere("members"))
		w.setUpPanics("guests", Layer{Require: "guests"})
		w.setUpPanics("WithIdentity", Layer{})
		w.setUpPanics("WithIdentity", Layer{Require: "members"})
	}},
	{"a reload that would break a mount is refused", func(w *world) {
		w.app.Use = []Layer{{}, {Require: "extra"}}
		w.serve(fixed("p", 2, "1m"), fixed("extra", 9, "1m"), everywhere("p"))
		for _, file := range [][]string{
			{fixed("p", 9, "1m"), everywhere("p")},
			{fixed("p", 9, "1m", "key = user"), fixed("extra", 9, "1m"), everywhere("p")},
		} {
			if w.engine.Reload(w.parse(file)) == nil {
				w.failf("this reload was accepted: %s", file)
			}
		}
		w.get("/a").hasLeft(2)
	}},
	{"From says why it has no admission", func(w *world) {
		w.serve(fixed("p", 9, "1m"), everywhere("p"))
		admission := w.get("/a").passes().visit.given()
		_, err := admission.Usage("p")
		for _, err := range []error{err, admission.Settle("p", 1), admission.Reset("p")} {
			equal(w, "the error is ErrNoAdmission", errors.Is(err, core.ErrNoAdmission), true)
		}
	}},
	{"WithAdmission shows the caller's use, also after the connection has moved on", func(w *world) {
		w.keepAlive = true
		w.app.Use[0].Admission = true
		w.serve(fixed("p", 9, "1m", `key = header("X-Key")`), fixed("other", 9, "1m"), everywhere("p"))
		admission := w.get("/a").with("X-Key", "aaaa").times(3).passes().visit.given()
		w.get("/a").with("X-Key", "bbbb").passes()
		use, err := admission.Usage("p")
		w.must(err)
		equal(w, "limit, used and available", [3]int64{use.Limit, use.Used, use.Available}, [3]int64{9, 3, 6})
		_, err = admission.Usage("other")
		equal(w, "the error is ErrNotCounted", errors.Is(err, core.ErrNotCounted), true)
		w.must(admission.Reset("p"))
		w.get("/a").with("X-Key", "aaaa").passes().remaining(8)
		w.get("/a").with("X-Key", "bbbb").passes().remaining(7)
	}},
	{"From reaches the policies of every mount", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": {{Require: "inner"}}},
			fixed("outer", 100, "1m", "estimate = 10"), fixed("inner", 100, "1m", "estimate = 10"), everywhere("outer"))
		admission := w.get("/a").settling("outer", 3).settling("inner", 40).passes().visit.given()
		equal(w, "the use of outer", w.usage(admission, "outer").Used, 3)
		equal(w, "the use of inner", w.usage(admission, "inner").Used, 40)
	}},
}

func (w *world) usage(admission *core.Admission, policy string) core.Stats {
	use, err := admission.Usage(policy)
	w.must(err)
	return use
}
