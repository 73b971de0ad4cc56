package conformance

import (
	"net/http"
	"time"
)

var permitCases = []Case{
	{"a stream keeps its permit, but its status decides a reservation at once", func(w *world) {
		w.serve(atOnce("c", 9), fixed("p", 1, "1m", "count_status = [401]"), everywhere("c", "p"))
		open, socket := w.get("/a").stream(sendLastPiece), w.get("/a").socket(false)
		w.get("/a").answering(http.StatusUnauthorized).hasLeft(1)
		w.settlesAt(0, 2)
		open.endStream()
		socket.leave()
	}},
	{"one returns after an answer, a panic and an error", func(w *world) {
		w.serve(policy("p", "concurrency", 1, "key = ip"), everywhere("p"))
		a := w.get("/a")
		running := a.held()
		a.refused().retryAfter(time.Second)
		a.from("127.0.0.2").passes()
		running.finish()
		a.panicking().passes()
		a.failing(http.StatusUnauthorized).passes()
		a.ending(http.StatusOK, func(*visit, Call) {}).passes()
		a.passes()
	}},
	{"one returns when the app has no such route, or its own middleware answers", func(w *world) {
		w.app.Routes = []Route{{Method: http.MethodGet, Path: "/a", Use: []Layer{w.authentication()}, Handle: w.handle}}
		w.serve(atOnce("p", 1), everywhere("p"))
		w.get("/unknown").times(2).gets(http.StatusNotFound)
		w.get("/a").times(2).gets(http.StatusUnauthorized)
		w.get("/a").as("ann").passes()
	}},
	{"one returns only once", func(w *world) {
		w.serve(atOnce("p", 2), everywhere("p"))
		a := w.get("/a")
		running := a.held()
		a.passes()
		a.panicking().passes()
		a.stream(sendLastPiece).endStream()
		other := a.held()
		a.refused()
		finish(running, other)
	}},
	{"one stays out for as long as the handler runs, though the client leaves", func(w *world) {
		w.serve(atOnce("p", 1), everywhere("p"))
		gone := w.get("/a").held()
		gone.leave()
		for range 10 { // well past a store's lease
			w.advance(10 * time.Second)
			w.get("/a").refused()
		}
		close(gone.released)
		w.settlesAt(0, 0)
		w.get("/a").passes()
	}},
	{"one returns to the right key on a connection that is used again", func(w *world) {
		w.keepAlive = true
		w.serve(policy("p", "concurrency", 1, `key = header("X-Key")`), everywhere("p"))
		keyed := func(key string) request { return w.get("/a").with("X-Key", key) }
		open := keyed("aaaa").stream(sendLastPiece)
		keyed("bbbb").times(2).passes()
		keyed("aaaa").refused()
		open.endStream()
		keyed("bbbb").passes()
		keyed("aaaa").passes()
	}},
	{"a stream holds one until its last byte", func(w *world) {
		w.serve(atOnce("p", 1, queue(1)), fixed("f", 9, "1m"), everywhere("p", "f"))
		open := w.get("/a").stream(sendLastPiece)
		waiter := w.get("/a").queued()
		open.endStream().remaining(8)
		waiter.finish()
	}},
	{"a stream that the client leaves returns it", func(w *world) {
		w.serve(atOnce("p", 1), everywhere("p"))
		open := w.get("/a").stream(sendForEver)
		w.get("/a").refused()
		open.leave()
		close(open.resumed)
		w.settlesAt(0, 0)
		w.get("/a").passes()
	}},
	{"a stream that is asked for with HEAD returns it", func(w *world) {
		w.serve(atOnce("p", 1), everywhere("p"))
		w.request("HEAD /a").ending(http.StatusOK, func(_ *visit, c Call) {
			c.Stream(func(send func(string) error) { _ = send(firstPiece) }) // nobody reads it
		}).times(2).passes()
	}},
	{"a websocket holds one until it is closed", func(w *world) { holdsUntilClosed(w, false) }},
	{"a websocket that outlives its handler holds one until it is closed", func(w *world) { holdsUntilClosed(w, true) }},
	{"an upgrade that the client spoils returns it", func(w *world) {
		w.serve(atOnce("p", 1), everywhere("p"))
		closing := w.get("/a").with("Connection", "close").upgrading(true).send(false).runs()
		closing.begins()
		closing.leave()
		w.settlesAt(0, 0)

		reset := w.get("/a").with("Connection", "Upgrade").upgrading(true).held()
		w.must(reset.conn.SetLinger(0))
		reset.leave()
		close(reset.released)
		w.settlesAt(0, 0)
		w.get("/a").passes()
	}},
	{"streams and upgrades work under a policy that watches the status", func(w *world) {
		w.serve(fixed("p", 1, "1m", "count_status = [401]"), atOnce("c", 1), route("/a", "p"), route("/b", "p", "c"))
		w.get("/a").stream(sendLastPiece).endStream()
		w.get("/b").socket(false).leave()
	}},
}

func holdsUntilClosed(w *world, detach bool) {
	w.serve(atOnce("p", 1), everywhere("p"))
	a := w.get("/a")
	for _, end := range []func(*visit){(*visit).leave, func(v *visit) { v.tell(lastPiece) }} {
		open := a.socket(detach)
		a.times(3).refused()
		end(open)
		w.settlesAt(0, 0)
	}
	a.passes()
}
