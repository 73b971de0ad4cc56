package conformance

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	newestFirst  = `order = "newest_first"`
	costInHeader = `cost = number(header("Cost"), 1)`
)

func (r request) costing(cost string) request { return r.with("Cost", cost) }

var queueCases = []Case{
	{"a higher priority goes first, and then the tenant that holds least", func(w *world) {
		w.serve(atOnce("p", 2, queue(5, "share_by = user", `priority = number(header("Priority"), 0)`)), everywhere("p"))
		ann, bob := w.get("/a").as("ann"), w.get("/a").as("bob")
		long, short := ann.held(), ann.held()
		anns, bobs, urgent := ann.queued(), bob.queued(), ann.with("Priority", "1").queued()
		finish(short, urgent, bobs, anns, long)
	}},
	{"an adaptive policy refuses with 503, also from its queue", func(w *world) {
		w.serve(atOnce("p", 1, block("adaptive"), queue(1)), everywhere("p"))
		running, waiter := w.get("/a").held(), w.get("/a").queued()
		w.get("/a").gets(http.StatusServiceUnavailable).retryAfter(time.Second)
		finish(running, waiter)
	}},
	{"oldest first serves in order and refuses the newcomer", func(w *world) {
		w.serve(atOnce("p", 1, queue(2)), everywhere("p"))
		a := w.get("/a")
		running, first, second := a.held(), a.queued(), a.queued()
		a.refused().retryAfter(time.Second).by("p")
		running.finish()
		first.runs()
		w.settlesAt(1, 1)
		finish(first, second)
	}},
	{"newest first serves in reverse and refuses the oldest", func(w *world) {
		w.serve(atOnce("p", 1, queue(2, newestFirst)), everywhere("p"))
		a := w.get("/a")
		running, first, second := a.held(), a.queued(), a.queued()
		third := a.send(true)
		first.refused().by("p")
		w.settlesAt(2, 1)
		running.finish()
		third.runs()
		w.settlesAt(1, 1)
		finish(third, second)
	}},
	{"waiters get the next window, and Retry-After counts them", func(w *world) {
		w.serve(fixed("p", 2, "1m", queue(2)), everywhere("p"))
		a := w.get("/a")
		a.times(2).passes()
		w.advance(20 * time.Second)
		first, second := a.queued(), a.queued()
		a.refused().retryAfter(100 * time.Second)
		w.advance(40*time.Second - time.Millisecond)
		w.settlesAt(2, 0)
		w.advance(time.Millisecond)
		first.finish().remaining(1)
		second.finish().remaining(0)
		w.advance(time.Minute)
		a.passes()
	}},
	{"a bucket lets waiters go one by one", func(w *world) {
		w.serve(bucket("p", 1, 1, "2s", queue(3)), everywhere("p"))
		a := w.get("/a")
		a.passes()
		for i, v := range []*visit{a.queued(), a.queued(), a.queued()} {
			w.advance(2 * time.Second)
			v.finish()
			w.settlesAt(int64(2-i), 0)
		}
	}},
	{"a sliding window lets a waiter go when a segment ends", func(w *world) {
		w.serve(sliding("p", 2, "1m", 6, queue(2)), everywhere("p"))
		a := w.get("/a")
		a.passes()
		w.advance(30 * time.Second)
		a.passes()
		first, second := a.queued(), a.queued()
		w.advance(30 * time.Second)
		first.finish()
		w.settlesAt(1, 0)
		w.advance(30 * time.Second)
		second.finish()
	}},
	{"each key has its own queue", func(w *world) {
		w.serve(fixed("p", 1, "10s", queue(1)), everywhere("p"))
		ann, bob := w.get("/a").as("ann"), w.get("/a").as("bob")
		ann.passes()
		first := ann.queued()
		ann.refused()
		bob.passes()
		second := bob.queued()
		w.advance(10 * time.Second)
		finish(first, second)
	}},
	{"nobody overtakes the oldest, and the queue is counted in permits", func(w *world) {
		w.serve(fixed("p", 4, "10s", costInHeader, queue(4)), everywhere("p"))
		a := w.get("/a")
		a.costing("3").passes()
		big := a.costing("3").queued()
		a.costing("2").refused()
		small := a.queued()
		a.costing("5").refused().has("Retry-After")
		w.advance(10 * time.Second)
		finish(big, small)
	}},
	{"newest first lets a newcomer that fits go, and one too large evicts nobody", func(w *world) {
		w.serve(fixed("p", 4, "10s", costInHeader, queue(2, newestFirst)), everywhere("p"))
		a := w.get("/a")
		a.costing("3").passes()
		waiter := a.costing("2").queued()
		a.passes()
		a.costing("3").refused()
		w.advance(10 * time.Second)
		waiter.finish()
	}},
	{"a waiter times out, and takes nothing", func(w *world) {
		w.serve(atOnce("p", 1, queue(2, `timeout = "5s"`)), fixed("f", 2, "1h"), everywhere("p", "f"))
		a := w.get("/a")
		running, first := a.held(), a.queued()
		w.advance(3 * time.Second)
		second := a.queued()
		w.advance(2 * time.Second)
		first.refused().retryAfter(time.Second).by("p")
		running.finish()
		second.finish().remaining(0)
	}},
	{"a wait known to exceed the timeout is refused at once", func(w *world) {
		w.serve(fixed("p", 1, "1m", queue(5, `timeout = "30s"`)), everywhere("p"))
		a := w.get("/a")
		a.hasLeft(1).retryAfter(time.Minute)
		w.advance(30 * time.Second)
		waiter := a.queued()
		a.refused().retryAfter(90 * time.Second)
		w.advance(30 * time.Second)
		waiter.finish()
	}},
	{"the shortest timeout covers the whole wait", func(w *world) {
		w.serve(fixed("f", 1, "10s", queue(1)), atOnce("c", 1, queue(1, `timeout = "15s"`)), everywhere("f", "c"))
		running, waiter := w.get("/a").held(), w.get("/a").queued()
		w.advance(14 * time.Second)
		w.settlesAt(1, 1)
		w.advance(time.Second)
		waiter.refused()
		running.finish()
		w.get("/a").passes()
	}},
	{"a request that waits for time holds no permit and blocks no other queue", func(w *world) {
		w.serve(atOnce("c", 1, queue(5)), fixed("f", 1, "10s", queue(1)), everywhere("c", "f"))
		w.get("/a").as("ann").passes()
		ann := w.get("/a").as("ann").queued()
		w.settlesAt(1, 0)
		bob, cy := w.get("/a").as("bob").held(), w.get("/a").as("cy").queued()
		finish(bob, cy)
		w.advance(10 * time.Second)
		ann.finish()
	}},
	{"policies in opposite orders do not deadlock", func(w *world) {
		w.serve(atOnce("a", 1, queue(20)), atOnce("b", 1, queue(20)), route("/ab", "a", "b"), route("/ba", "b", "a"))
		var visits []*visit
		for range 10 {
			visits = append(visits, w.get("/ab").send(false), w.get("/ba").send(false))
		}
		for _, v := range visits {
			v.passes()
		}
	}},
	{"a waiter keeps its body", func(w *world) {
		w.serve(atOnce("p", 1, queue(3)), everywhere("p"))
		post := w.request("POST /a")
		finish(post.held(), post.sending(jsonType, `{"n":1}`).queued(), post.sending(formType, "n=2&more=text").inChunks().queued())
	}},
	{"Close refuses the waiters", func(w *world) {
		w.serve(atOnce("c", 1, queue(1)), fixed("f", 1, "10s", queue(1)), route("/c", "c"), route("/f", "f"))
		w.get("/f").passes()
		running, forPermit, forTime := w.get("/c").held(), w.get("/c").queued(), w.get("/f").queued()
		w.must(w.engine.Close())
		forPermit.refused()
		forTime.refused()
		w.get("/c").refused()
		running.finish()
	}},
	{"a client that leaves runs no handler and no hook, and is not logged as 200", func(w *world) {
		var rejections atomic.Int64
		logged := make(chan int, 3)
		w.options = append(w.options, core.OnRejected(func(*core.Rejection) { rejections.Add(1) }))
		w.app.Use[0].Reject = func(Call, *core.Rejection) { rejections.Add(1) }
		w.app.Log = func(status int) { logged <- status }
		w.serve(atOnce("p", 1, queue(1)), everywhere("p"))
		running, gone := w.get("/a").held(), w.get("/a").queued()
		gone.leave()
		w.settlesAt(0, 1)
		if status := receive(w, "the log line", logged); status < http.StatusBadRequest {
			w.failf("the request that left was logged as %d", status)
		}
		finish(running, w.get("/a").queued())
		equal(w, "runs of its handler", gone.handled.Load(), 0)
		equal(w, "calls of hooks", rejections.Load(), 0)
	}},
	{"those behind a client that leaves move up at once", func(w *world) {
		w.serve(fixed("p", 4, "1m", costInHeader, queue(4)), everywhere("p"))
		a := w.get("/a")
		a.costing("3").passes()
		big, small := a.costing("3").queued(), a.queued()
		big.leave()
		small.finish().remaining(0)
		w.advance(time.Minute)
		a.passes().remaining(3)
	}},
	{"a client that leaves after sending a body takes nothing", func(w *world) {
		w.serve(fixed("p", 1, "10s", queue(1)), everywhere("p"))
		post := w.request("POST /a").sending(jsonType, `{"order":1}`)
		post.passes()
		gone := post.queued()
		gone.leave()
		w.settlesAt(0, 0)
		w.advance(10 * time.Second)
		post.passes()
		equal(w, "runs of its handler", gone.handled.Load(), 0)
	}},
}
