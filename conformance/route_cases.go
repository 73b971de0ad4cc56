package conformance

import "net/http"

var routeCases = []Case{
	{"every spelling of a path has its limit", func(w *world) {
		w.serve(fixed("p", 1, "1m"), route("POST /login", "p"))
		w.request("POST /login").passes()
		for _, target := range []string{"/login/", "/LOGIN", "/%6cogin", "/%4Cogin/", "/login?x=1", "http://shop.test/login"} {
			w.request("POST " + target).refused()
		}
		w.get("/login").passes().noQuota()
		w.request("POST /logins").passes().noQuota()
	}},
	{"a route is one budget for all its parameters, unless the key has them", func(w *world) {
		w.serve(fixed("p", 1, "1m"), fixed("q", 1, "1m", `key = [ip, param("id")]`), route("/users/{id}", "p"), route("/docs/:id", "q"))
		w.get("/users/1").passes()
		w.get("/users/2").refused()
		w.get("/docs/7").passes()
		w.get("/docs/8").passes()
		w.get("/docs/%37").refused()
		w.get("/DOCS/8/").refused()
	}},
	{"a policy is one budget for all its routes, unless the key has the route", func(w *world) {
		w.serve(fixed("p", 1, "1m"), fixed("q", 1, "1m", "key = [ip, route]"),
			route("/a", "p"), route("/b", "p"), route("/c/:id", "q"), route("/d/:id", "q"))
		w.get("/a").passes()
		w.get("/b").refused()
		w.get("/c/1").passes()
		w.get("/c/2").refused()
		w.get("/d/1").passes()
	}},
	{"a narrower route replaces a broader one, and global is on top", func(w *world) {
		w.serve(global("g"), fixed("g", 5, "1m"), fixed("p", 1, "1m"), fixed("q", 3, "1m"),
			route("/api/*", "p"), route("/api/products/*", "q"), exempt("GET /api/health"))
		w.get("/api/products/caf%C3%A9").times(3).passes()
		w.get("/api/products/1").refused().by("q")
		w.get("/api/x").hasLeft(1).by("p")
		w.get("/other").hasLeft(1).by("g")
		w.get("/api/health").times(3).passes().noQuota()
	}},
	{"only the plain spelling gets relief", func(w *world) {
		w.serve(fixed("none", 0, "1m"), fixed("p", 100, "1m"), everywhere("none"), route("/shop/*", "p"), exempt("GET /health"))
		for _, target := range []string{"/health", "/health?x=1", "/shop", "/shop/", "/shop/a/", "/shop/a%40b.org"} {
			w.get(target).passes()
		}
		for _, target := range []string{"/HEALTH", "/health/", "/%68ealth", "/Shop/a", "/shop/a%2Fb", "/shop/%2e%2e/a", "/shop/a%5Cb"} {
			w.get(target).refused().by("none")
		}
		w.request("POST /health").refused()
	}},
	{"GET covers HEAD, and a list of methods covers just those", func(w *world) {
		w.serve(fixed("p", 1, "1m"), fixed("q", 1, "1m"), route("GET /a", "p"), route("PUT,DELETE /a", "q"))
		w.request("HEAD /a").passes()
		w.get("/a").refused()
		w.request("HEAD /a").refused().says("")
		w.request("PUT /a").passes()
		w.request("DELETE /a").refused().by("q")
		w.request("POST /a").times(2).passes()
	}},
	{"routes that overlap both apply, and charge a shared policy once", func(w *world) {
		w.serve(global("both"), fixed("both", 3, "1m"), fixed("p", 1, "1m"), fixed("q", 1, "1m"),
			route("/a/:x", "p", "both"), route("/:x/b", "q", "both"))
		w.get("/a/b").hasLeft(1).by("p", "q")
		w.get("/other").hasLeft(2)
	}},
	{"inherit keeps the broader route's policies", func(w *world) {
		w.serve(fixed("p", 3, "1m"), fixed("q", 2, "1m"), route("/api/*", "p"),
			block(`route "/api/search"`, "policies = [policy.q]", "inherit = true"))
		w.get("/api/search").hasLeft(2).by("q")
		w.get("/api/other").hasLeft(1).by("p")
	}},
	{"a route with no policies replaces the broader one, but not global", func(w *world) {
		w.serve(global("g"), fixed("g", 2, "1m"), fixed("none", 0, "1m"), everywhere("none"), route("/free"))
		w.get("/free").hasLeft(2).by("g")
	}},
	{"a route whose policies do not apply leaves the broader one in force", func(w *world) {
		w.serve(fixed("p", 2, "1m"), fixed("off", 9, "1m", `mode = "off"`), fixed("posts", 9, "1m", `when = method == "POST"`),
			everywhere("p"), route("/a", "off"), route("/b", "posts"))
		w.get("/a").passes()
		w.get("/b").hasLeft(1).by("p")
		w.request("POST /b").passes().limit(9)
	}},
	{"a limited route below an exempt one keeps its limit and global", func(w *world) {
		w.serve(global("g"), fixed("g", 1, "1m"), fixed("p", 5, "1m"), exempt("/static/*"), route("/static/big/*", "p"))
		w.get("/static/big/a").hasLeft(1).by("g")
		w.get("/static/a").passes()
	}},
	{"global covers paths that the app does not have", func(w *world) {
		w.app.Routes = []Route{{Method: http.MethodGet, Path: "/a", Handle: w.handle}}
		w.serve(global("g"), fixed("g", 2, "1m"))
		w.get("/unknown").gets(http.StatusNotFound).remaining(1)
		w.get("/a").passes()
		w.get("/unknown").refused()
	}},
}
