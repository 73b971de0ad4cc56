package conformance

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

// spelledRoutes are both the app's routes and the file's. One without a policy is exempt.
var spelledRoutes = []struct{ method, path, example, policy string }{
	{"GET", "/health", "/health", ""},
	{"GET", "/static/*", "/static/app.js", ""},
	{"GET", "/api/items/free", "/api/items/free", ""},
	{"GET", "/u/:id/avatar", "/u/7/avatar", ""},
	{"GET", "/u/me/posts", "/u/me/posts", "own"},
	{"GET", "/u/:id/posts", "/u/7/posts", "posts"},
	{"GET", "/api/items/:id", "/api/items/7", "items"},
	{"GET", "/files/*", "/files/a/b", "files"},
	{"POST", "/auth/login", "/auth/login", "login"},
}

var spellingCases = []Case{
	{"none that reaches a limited handler escapes its limit", func(w *world) {
		const spellings = 3000
		// The IETF fields name every policy that counted a request.
		file := []string{`headers = "ietf-12"`, global("all"), fixed("all", spellings, "1m")}
		var reached atomic.Int64
		w.app.Routes = nil
		for i, r := range spelledRoutes {
			if r.policy == "" {
				file = append(file, exempt(r.method+" "+r.path))
			} else {
				file = append(file, fixed(r.policy, spellings, "1m"), route(r.method+" "+r.path, r.policy))
			}
			w.app.Routes = append(w.app.Routes, Route{Method: r.method, Path: r.path, Handle: func(c Call) {
				reached.Store(int64(i))
				w.handle(c)
			}})
		}
		w.keepAlive = true
		w.serve(file...)

		random := rand.New(rand.NewPCG(1, 2))
		limited := make(map[string]int)
		for range spellings {
			v := w.request(spell(random)).send(false)
			counted := v.ends().header.Get("RateLimit-Policy")
			policy := spelledRoutes[reached.Load()].policy
			if v.handled.Load() == 0 || policy == "" {
				continue
			}
			limited[policy]++
			if !strings.Contains(counted, `"`+policy+`"`) || !strings.Contains(counted, `"all"`) {
				w.failf("%v reached the handler that %q limits, but was counted by: %s", v, policy, cmp.Or(counted, "nothing"))
			}
		}
		for _, r := range spelledRoutes {
			if r.policy != "" && limited[r.policy] == 0 {
				w.failf("no spelling reached the handler of %s", r.path)
			}
		}
	}},
	{"none gives a parameter a second budget", func(w *world) {
		handle := func(c Call) {
			if id, _ := url.PathUnescape(c.Param("id")); id == "7" {
				w.handle(c)
			}
		}
		w.app.Routes = []Route{{Method: http.MethodGet, Path: "/docs/:id/*", Handle: handle}, {Method: http.MethodGet, Path: "/orgs/:org/:id", Handle: handle}}
		w.keepAlive = true
		w.serve(fixed("p", 1, "1m", `key = param("id")`), route("/docs/:id/*", "p"), route("/orgs/:org/:id", "p"))
		w.get("/docs/7/a").hasLeft(1)
		random := rand.New(rand.NewPCG(5, 6))
		for range 600 {
			v := w.get(twist(random, twist(random, pick(random, "/docs/7/a/b", "/orgs/a/7")))).send(false)
			v.ends()
			if v.handled.Load() > 0 {
				w.failf("%v reached the handler with the id 7, whose budget is used up", v)
			}
		}
	}},
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// spell makes a request line from an example, with up to three twists.
func spell(random *rand.Rand) string {
	r := pick(random, spelledRoutes...)
	path := r.example
	for range random.IntN(4) {
		path = twist(random, path)
	}
	method := r.method
	if random.IntN(12) == 0 {
		method = pick(random, http.MethodHead, http.MethodHead, http.MethodPost, http.MethodGet, strings.ToLower(method))
	}
	if random.IntN(12) == 0 {
		path = pick(random, "http://shop.test", "HTTP://shop.test:80", "//shop.test", "/.") + path
	}
	if random.IntN(8) == 0 {
		path += pick(random, "?", "?x=/health", "?x=://", "#x", "#/../health", ";a=b", "%3Fx", "%23x", "%00", "%20", ".")
	}
	return method + " " + path
}

func twist(random *rand.Rand, path string) string {
	segments := strings.Split(path, "/")
	i := 1 + random.IntN(len(segments)-1)
	at := random.IntN(len(path))
	odd := pick(random, "", ".", "..", "%2e", "%2E%2e", "..%2F", "a%2Fb", "%2F", "%252F", `\`, "%5C", `"`, "%zz", "%", "é", "%C3%A9",
		"%ff", "*", ":id", "x", "free", "me", "avatar", "posts", "health", "static")
	switch random.IntN(9) {
	case 0:
		return path[:at] + strings.ToUpper(path[at:at+1]) + path[at+1:]
	case 1:
		if at > 0 {
			return path[:at] + fmt.Sprintf(pick(random, "%%%02x", "%%%02X"), path[at]) + path[at+1:]
		}
	case 2:
		return path + pick(random, "/", "//", "/.", "/..", "%2F", "/"+odd)
	case 3:
		return path + pick(random, "", "/..", "/../..", "/%2e%2e", "/..%2F..") + pick(random, spelledRoutes...).example
	case 4:
		segments[i] = odd
	case 5:
		segments = slices.Insert(segments, i, odd)
	case 6:
		segments[i] += odd
	case 7:
		if i > 1 {
			return strings.Join(segments[:i], "/") + pick(random, "%2F", "%2f", `\`, "//") + strings.Join(segments[i:], "/")
		}
	case 8:
		if len(segments) > 2 {
			segments = slices.Delete(segments, i, i+1)
		}
	}
	return strings.Join(segments, "/")
}
