package conformance

import (
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
)

const shadow = `mode = "shadow"`

var changeCases = []Case{
	{"shadow counts and reports, but never refuses, delays or writes a header", func(w *world) {
		var reported atomic.Int64
		w.options = append(w.options, core.WithObserver(core.Observer{Refused: func(d core.Decision) {
			if d.Result == core.ResultShadowRefused {
				reported.Add(1)
			}
		}}))
		w.serve(fixed("p", 2, "1m", shadow, queue(1), `ban = "1h"`), atOnce("c", 1, shadow, queue(1)), route("/p", "p"), route("/c", "c"))
		w.get("/p").times(5).passes().noQuota().has("Retry-After")
		equal(w, "requests reported", reported.Load(), 3)
		finish(w.get("/c").held(), w.get("/c").held())
		equal(w, "requests reported", reported.Load(), 4)
	}},
	{"a shadow route keeps the live limit", func(w *world) {
		w.serve(fixed("p", 1, "1m"), fixed("q", 5, "1m", shadow), route("/api/*", "p"), route("/api/search", "q"))
		w.get("/api/search").hasLeft(1).by("p")
	}},
	{"a shadow policy beside a live one changes nothing", func(w *world) {
		w.serve(fixed("trial", 1, "1h", shadow), fixed("p", 3, "1m"), everywhere("trial", "p"))
		w.get("/a").times(2).passes().limit(3).remaining(1)
		w.get("/a").hasLeft(1).by("p").retryAfter(time.Minute)
	}},
	{"a shadow policy goes live with what it has counted", func(w *world) {
		w.serve(fixed("p", 3, "1m", shadow), everywhere("p"))
		w.get("/a").times(2).passes()
		w.reload(fixed("p", 3, "1m"), everywhere("p"))
		w.get("/a").hasLeft(1)
	}},
	{"a reload keeps the use", func(w *world) {
		w.serve(fixed("p", 2, "1h"), everywhere("p"))
		w.get("/a").times(2).passes()
		w.reload(fixed("p", 2, "1h"), everywhere("p"))
		w.get("/a").refused()
		w.reload(fixed("p", 5, "1h"), everywhere("p"))
		w.get("/a").hasLeft(3)
		w.reload(fixed("first", 9, "1h"), fixed("p", 4, "1h"), route("/b", "p", "first"))
		w.get("/b").refused().by("p").limit(4).remaining(0)
		w.get("/a").passes()
	}},
	{"a reload keeps the use when periods and segments change", func(w *world) {
		w.serve(fixed("f", 3, "1m"), sliding("s", 3, "1m", 6), bucket("b", 3, 1, "1m"), route("/f", "f"), route("/s", "s"), route("/b", "b"))
		for _, target := range []string{"/f", "/s", "/b"} {
			w.get(target).times(2).passes()
		}
		w.advance(time.Second)
		w.reload(fixed("f", 4, "1h"), sliding("s", 4, "1h", 10), bucket("b", 4, 7, "1h"), route("/f", "f"), route("/s", "s"), route("/b", "b"))
		for _, target := range []string{"/f", "/s", "/b"} {
			w.get(target).hasLeft(2)
		}
	}},
	{"a reload keeps bans, debt and reservations", func(w *world) {
		file := func(limit int) []string {
			return []string{fixed("p", limit, "1s", `ban = "1h"`), fixed("q", 10*limit, "1m", "estimate = 5"), route("/p", "p"), route("/q", "q")}
		}
		w.serve(file(1)...)
		w.get("/p").hasLeft(1)
		running := w.get("/q").settling("q", 1).held()
		w.get("/q").settling("q", 20).passes()
		w.reload(file(2)...)
		running.finish()
		w.advance(time.Minute)
		w.get("/p").refused().retryAfter(59 * time.Minute)
		w.get("/q").passes().remaining(4)
	}},
	{"an edited key and a new name keep the use", func(w *world) {
		w.serve(fixed("p", 5, "1h", "key = user"), everywhere("p"))
		w.get("/a").as("ann").times(2).passes()
		w.reload(fixed("p", 5, "1h", "key = coalesce(trim(user), ip)"), everywhere("p"))
		w.get("/a").as("ann").passes().remaining(2)
		w.reload(fixed("q", 5, "1h", `previously = "p"`), everywhere("q"))
		w.get("/a").as("ann").hasLeft(2)
	}},
	{"another algorithm, or a key from another source, starts afresh", func(w *world) {
		w.serve(fixed("p", 1, "1h"), everywhere("p"))
		w.get("/a").hasLeft(1)
		w.reload(bucket("p", 1, 1, "1h"), everywhere("p"))
		w.get("/a").hasLeft(1)
		w.reload(bucket("p", 1, 1, "1h", `key = header("X-Key")`), everywhere("p"))
		w.get("/a").refused() // without the header, the key is still the address
		w.get("/a").with("X-Key", "k").hasLeft(1)
	}},
	{"waiters and permits survive a reload, and a higher limit serves them", func(w *world) {
		w.serve(atOnce("p", 1, queue(3)), everywhere("p"))
		a := w.get("/a")
		running, first, second := a.held(), a.queued(), a.queued()
		w.reload(atOnce("p", 1, queue(3)), everywhere("p"))
		w.settlesAt(2, 1)
		w.reload(atOnce("p", 2, queue(3)), everywhere("p"))
		first.runs()
		w.settlesAt(1, 2)
		finish(running, second, first)
	}},
	{"a lower limit holds waiters back until enough permits have returned", func(w *world) {
		w.serve(atOnce("p", 2, queue(1)), everywhere("p"))
		first, second, waiter := w.get("/a").held(), w.get("/a").held(), w.get("/a").queued()
		w.reload(atOnce("p", 1, queue(1)), everywhere("p"))
		first.finish()
		w.settlesAt(1, 1)
		finish(second, waiter)
	}},
	{"a higher limit serves those who wait for time, and a limit of zero refuses them", func(w *world) {
		w.serve(fixed("p", 1, "10s", queue(2), "key = everyone"), everywhere("p"))
		w.get("/a").passes()
		first, second := w.get("/a").queued(), w.get("/a").queued()
		w.reload(fixed("p", 2, "10s", queue(2), "key = everyone"), everywhere("p"))
		first.finish().limit(2).remaining(0)
		w.reload(fixed("p", 0, "10s", queue(2), "key = everyone"), everywhere("p"))
		second.refused()
	}},
	{"the waiters of a policy that starts afresh are decided anew", func(w *world) {
		w.serve(atOnce("p", 1, queue(2)), everywhere("p"))
		running, ann, bob := w.get("/a").held(), w.get("/a").as("ann").queued(), w.login("bob").as("bob").queued()
		w.reload(fixed("p", 1, "1m", tier("barred", `user == "ann"`, "limit = 0"), byAccount), everywhere("p"))
		ann.refused()
		finish(bob, running)
		w.login("bob").refused()
	}},
	{"waiters go ahead when their policy is switched off or removed", func(w *world) {
		w.serve(fixed("other", 1, "1m"))
		for _, file := range [][]string{
			{"enabled = false", atOnce("p", 1, queue(1)), everywhere("p")},
			{atOnce("p", 1, queue(1), `mode = "off"`), everywhere("p")},
			{atOnce("p", 1, queue(1), shadow), everywhere("p")},
			{fixed("other", 1, "1m")},
		} {
			w.reload(atOnce("p", 1, queue(1)), everywhere("p"))
			running, waiter := w.get("/a").held(), w.get("/a").queued()
			w.reload(file...)
			finish(waiter, running)
		}
	}},
	{"a permit from before a fresh start is not returned to the new count", func(w *world) {
		w.serve(atOnce("p", 1), everywhere("p"))
		old := w.get("/a").held()
		w.reload(policy("p", "concurrency", 1, "key = ip"), everywhere("p"))
		running := w.get("/a").held()
		old.finish()
		w.get("/a").refused()
		running.finish()
	}},
	{"a bad config leaves the old one in force", func(w *world) {
		w.serve(fixed("p", 2, "1m"), everywhere("p"))
		w.get("/a").passes()
		bad := w.parse([]string{fixed("p", 9, "1m"), everywhere("p")})
		bad.Global = []string{"unknown"}
		equal(w, "the reload failed", w.engine.Reload(bad) != nil, true)
		w.get("/a").hasLeft(1)
	}},
	{"reloads among parallel requests lose no count", func(w *world) {
		w.serve(fixed("p", 20, "1m"), everywhere("p"))
		var visits []*visit
		for range 20 {
			visits = append(visits, w.get("/a").send(false))
			w.reload(fixed("p", 20, "1m"), everywhere("p"))
		}
		for _, v := range visits {
			v.passes()
		}
		w.get("/a").refused()
	}},
	{"a reload keeps a calendar's use when the zone changes, and a ban when the list does", func(w *world) {
		w.startAt("2027-01-10T12:00:00Z")
		w.serve(calendar("q", 3, "month", "Asia/Tokyo"), fixed("p", 1, "1s", `ban = ["1m", "1h", "1d"]`), route("/q", "q"), route("/p", "p"))
		w.get("/q").times(2).passes()
		w.get("/p").hasLeft(1)
		w.reload(calendar("q", 3, "month", "America/New_York"), fixed("p", 1, "1s", `ban = "5m"`), route("/q", "q"), route("/p", "p"))
		w.get("/q").hasLeft(1)
		w.advance(30 * time.Second)
		w.get("/p").refused().retryAfter(30 * time.Second)
	}},
	{"a reload keeps the use when a window becomes a calendar, and back", func(w *world) {
		w.startAt("2027-01-10T12:00:00Z")
		w.serve(fixed("p", 3, "1d"), everywhere("p"))
		w.get("/a").passes()
		w.reload(calendar("p", 3, "day", "UTC"), everywhere("p"))
		w.get("/a").passes().remaining(1)
		w.reload(fixed("p", 3, "1d"), everywhere("p"))
		w.get("/a").hasLeft(1)
	}},
}
