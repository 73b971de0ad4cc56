package conformance

import (
	"fmt"
	"net/http"
	"time"
)

const (
	byAccount = `key = lower(trim(body("email")))`
	failures  = "count_status = [401]"
)

func (w *world) login(email string) request {
	return w.request("POST /login").sending(jsonType, fmt.Sprintf(`{"email":%q}`, email))
}

func (w *world) guess(email string) request { return w.login(email).answering(http.StatusUnauthorized) }

var loginCases = []Case{
	{"an account has one budget, however it is spelled and from wherever", func(w *world) {
		w.serve(fixed("p", 2, "1m", byAccount), everywhere("p"))
		w.login("a@example.org").passes()
		w.login("A@Example.org").from("127.0.0.2").passes()
		w.login(" a@example.org ").from("127.0.0.3").refused()
		post := w.request("POST /login")
		post.sending(formType, "email=a%40example.org+").refused()
		post.sending(jsonType+"; charset=UTF-8", `{"EM\u0041IL":"\u0061@example.org"}`).inChunks().refused()
		w.get("/login?email=a@example.org").refused()
		w.login("b@example.org").passes()
	}},
	{"a returned error counts by its status", func(w *world) {
		w.serve(fixed("p", 1, "1m", failures), everywhere("p"))
		a := w.get("/a")
		a.times(3).passes()
		a.failing(http.StatusNotFound).times(2).passes()
		a.panicking().times(2).passes()
		a.failing(http.StatusUnauthorized).passes()
		a.refused()
	}},
	{"classes count, and a panic is a 500", func(w *world) {
		w.serve(bucket("p", 3, 1, "1h", `count_status = ["5xx", 403]`), everywhere("p"))
		a := w.get("/a")
		a.answering(http.StatusUnauthorized).times(4).passes()
		a.ending(http.StatusOK, func(*visit, Call) {}).times(4).passes()
		a.panicking().passes()
		a.answering(http.StatusBadGateway).passes()
		a.failing(http.StatusForbidden).passes()
		a.refused()
	}},
	{"the router's own 404 counts", func(w *world) {
		w.serveRoutes(map[string][]Layer{"/a": nil}, global("p"), sliding("p", 2, "1m", 6, "count_status = [404]"))
		w.get("/a").times(3).passes()
		w.get("/unknown").times(2).gets(http.StatusNotFound)
		w.get("/a").refused()
	}},
	{"failures count by address, by account and by both", func(w *world) {
		w.serve(fixed("pair", 1, "1m", failures, `key = [ip, body("email")]`), fixed("account", 2, "1m", failures, byAccount),
			fixed("address", 3, "1m", failures, "key = ip"), everywhere("pair", "account", "address"))
		w.guess("ann").hasLeft(1).by("pair")
		w.guess("ann").from("127.0.0.2").passes()
		w.guess("ann").from("127.0.0.3").refused().by("account")
		w.guess("bob").passes()
		w.guess("cy").passes()
		w.guess("di").refused().by("address")
	}},
	{"bans rise, and requests do not lengthen them", func(w *world) {
		w.serve(fixed("p", 1, "10s", `ban = ["1m", "1h"]`), everywhere("p"))
		a := w.get("/a")
		a.hasLeft(1).retryAfter(time.Minute)
		w.advance(30 * time.Second)
		a.refused().retryAfter(30 * time.Second).remaining(0)
		w.advance(30 * time.Second)
		a.hasLeft(1).retryAfter(time.Hour)
		a.from("127.0.0.2").passes()
	}},
	{"the longest ban repeats, until as long has passed without one", func(w *world) {
		w.serve(bucket("p", 1, 1, "10s", `ban = ["1m", "1h"]`), everywhere("p"))
		a := w.get("/a")
		a.hasLeft(1).retryAfter(time.Minute)
		w.advance(time.Minute)
		a.hasLeft(1).retryAfter(time.Hour)
		w.advance(2*time.Hour - time.Second)
		a.hasLeft(1).retryAfter(time.Hour)
		w.advance(2 * time.Hour)
		a.hasLeft(1).retryAfter(time.Minute)
	}},
	{"a ban lasts at least until a permit is back", func(w *world) {
		w.serve(fixed("p", 1, "1h", `ban = "1m"`), everywhere("p"))
		w.get("/a").hasLeft(1).retryAfter(time.Hour)
	}},
	{"a request that is too large, or that another policy refuses, bans nobody", func(w *world) {
		w.serve(fixed("p", 2, "1m", costInHeader, `ban = "1h"`), fixed("q", 1, "1s"), everywhere("p", "q"))
		w.get("/a").costing("3").refused()
		w.get("/a").hasLeft(1).by("q")
		w.advance(time.Second)
		w.get("/a").passes()
	}},
	{"the last failure starts the ban", func(w *world) {
		w.serve(fixed("p", 2, "1m", failures, byAccount, `ban = ["15m", "1h"]`), everywhere("p"))
		w.guess("ann").times(2).passes()
		w.advance(5 * time.Minute)
		w.login("ann").refused().retryAfter(10 * time.Minute)
		w.advance(10 * time.Minute)
		w.login("ann").failing(http.StatusUnauthorized).hasLeft(2).retryAfter(time.Hour)
	}},
	{"a good login can clear the count", func(w *world) {
		w.serve(fixed("p", 3, "1m", failures, byAccount, `ban = "1h"`), everywhere("p"))
		w.guess("ann").times(2).passes()
		w.guess("bob").times(2).passes()
		w.login("ann").doing(func(c Call) error { return c.Admission().Reset("p") }).passes()
		w.guess("ann").hasLeft(3)
		w.guess("bob").hasLeft(1)
	}},
	{"parallel guesses cannot overshoot", func(w *world) {
		w.serve(fixed("p", 5, "1m", failures, byAccount, `ban = ["1h", "1d"]`), everywhere("p"))
		equal(w, "guesses admitted", w.guess("ann").times(30).race(), 5)
		w.login("ann").refused().retryAfter(time.Hour)
	}},
	{"parallel good logins all pass", func(w *world) {
		w.serve(fixed("p", 5, "1m", failures, byAccount, `ban = "1h"`), everywhere("p"))
		equal(w, "logins admitted", w.login("ann").times(30).race(), 30)
		w.guess("ann").hasLeft(5)
	}},
	{"a login that waits in vain for another's status is told to retry in a second", func(w *world) {
		w.serve(fixed("p", 1, "15m", failures, byAccount), everywhere("p"))
		slow, waiter := w.login("ann").held(), w.login("ann").queued()
		w.advance(10 * time.Second)
		waiter.refused().retryAfter(time.Second)
		slow.finish()
		w.login("ann").passes()
	}},
	{"without a reservation nobody waits, and a failure counts when it is there", func(w *world) {
		w.serve(fixed("p", 1, "1m", failures, byAccount, "reserve = false"), everywhere("p"))
		finish(w.login("ann").held(), w.login("ann").held(), w.guess("ann").held())
		w.login("ann").refused().retryAfter(time.Minute)
	}},
	{"one failure among parallel good logins bans nobody", func(w *world) {
		w.serve(fixed("p", 3, "1m", failures, byAccount, `ban = "1h"`), everywhere("p"))
		finish(w.guess("ann").held(), w.login("ann").held(), w.login("ann").held())
		w.guess("ann").hasLeft(2)
	}},
	{"a guess counts though the client leaves before the answer", func(w *world) {
		w.serve(fixed("p", 1, "1m", failures, byAccount), atOnce("c", 1), everywhere("p", "c"))
		gone := w.login("ann").failing(http.StatusUnauthorized).held()
		gone.leave()
		close(gone.released)
		w.settlesAt(0, 0)
		w.login("ann").refused().by("p")
	}},
	{"100 Continue is not taken for the status", func(w *world) {
		w.serve(fixed("p", 1, "1m", failures, byAccount, queue(1)), everywhere("p"))
		guess := w.guess("ann").with("Expect", "100-continue")
		guess.passes()
		waiter := guess.queued()
		w.advance(time.Minute)
		waiter.finish()
	}},
	{"a good login in flight gives no guess back after the count was cleared", func(w *world) {
		w.serve(fixed("f", 2, "1m", failures), sliding("s", 2, "1m", 6, failures), bucket("b", 2, 1, "1h", failures),
			route("/f", "f"), route("/s", "s"), route("/b", "b"))
		for _, name := range []string{"f", "s", "b"} {
			a := w.get("/" + name)
			slow := a.held()
			w.advance(time.Millisecond)
			a.doing(func(c Call) error { return c.Admission().Reset(name) }).passes()
			a.answering(http.StatusUnauthorized).passes()
			slow.finish()
			a.answering(http.StatusUnauthorized).hasLeft(1)
		}
	}},
	{"a caller who waits in a queue is not banned, and one who finds it full is", func(w *world) {
		w.serve(fixed("p", 1, "10s", queue(1), `ban = "1h"`), everywhere("p"))
		a := w.get("/a")
		a.passes()
		waiter := a.queued()
		w.advance(10 * time.Second)
		waiter.finish()
		waiter = a.queued()
		a.refused().retryAfter(time.Hour)
		w.advance(10 * time.Second)
		waiter.refused()
	}},
}
