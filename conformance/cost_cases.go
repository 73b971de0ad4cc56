package conformance

import (
	"net/http"
	"time"
)

var costCases = []Case{
	{"a cost must fit whole", func(w *world) {
		w.serve(fixed("p", 3, "1m", costInHeader), everywhere("p"))
		a := w.get("/a")
		a.costing("2").hasLeft(1).remaining(1)
		a.passes()
		a.from("127.0.0.2").costing("4").refused().has("Retry-After")
		a.from("127.0.0.2").costing("3").passes()
	}},
	{"Retry-After is the wait for the whole cost", func(w *world) {
		w.serve(bucket("p", 10, 1, "2s", costInHeader), everywhere("p"))
		w.get("/a").costing("9").passes()
		w.get("/a").costing("5").refused().retryAfter(8 * time.Second)
		w.advance(8 * time.Second)
		w.get("/a").costing("5").passes().remaining(0)
	}},
	{"no cost is free, and a huge one never fits", func(w *world) {
		w.serve(fixed("p", 100, "1m", costInHeader), fixed("q", 100, "1m", `cost = 10 / number(header("Cost"), 1)`), everywhere("p"), route("/q", "q"))
		for i, cost := range []string{"0", "-5", "0.1", "many", "NaN", "Inf", "0x10", ""} {
			w.get("/a").costing(cost).passes().remaining(99 - i)
		}
		w.get("/a").costing("1.1").passes().remaining(90)
		for _, cost := range []string{"9223372036854775807", "18446744073709551617", "99999999999999999999999999999"} {
			w.get("/a").costing(cost).refused().has("Retry-After").remaining(90)
		}
		w.get("/q").costing("0").refused().has("Retry-After")
	}},
	{"a route's cost is for its own policies that count over time", func(w *world) {
		w.serve(global("g"), fixed("g", 3, "1m"), fixed("p", 12, "1m"), atOnce("c", 1), everywhere("p"),
			block(`route "/report"`, "policies = [policy.p, policy.c]", "cost = 10"))
		w.get("/report").hasLeft(1).by("p")
		w.get("/a").hasLeft(2).by("g", "p")
	}},
	{"a cost comes from the body", func(w *world) {
		w.serve(fixed("p", 1000, "1m", `cost = number(body("max_tokens"), 100)`), everywhere("p"))
		w.request("POST /a").sending(jsonType, `{"max_tokens":250}`).passes().remaining(750)
		w.request("POST /a").sending(jsonType, `{"max_tokens":2.5e2}`).passes().remaining(500)
		w.request("POST /a").sending(jsonType, `{}`).passes().remaining(400)
	}},
	{"estimates are reserved", func(w *world) {
		w.serve(fixed("p", 1000, "1m", "estimate = 400"), everywhere("p"))
		a := w.get("/a")
		first, second := a.settling("p", 100).held(), a.settling("p", 100).held()
		a.times(3).refused()
		finish(first, second)
		a.passes().remaining(400)
	}},
	{"without Settle the reservation stands, and with several the last counts", func(w *world) {
		w.serve(sliding("p", 100, "1m", 6, "estimate = 10"), everywhere("p"))
		a := w.get("/a")
		a.passes()
		a.panicking().passes()
		a.settling("p", 50).settling("p", 5).failing(http.StatusBadGateway).passes().remaining(70)
		a.settling("p", 0).passes().remaining(65)
		a.passes().remaining(65)
	}},
	{"a wrong Settle is an error, and changes nothing", func(w *world) {
		w.serve(fixed("p", 100, "1m", "estimate = 10"), fixed("q", 100, "1m"), everywhere("p", "q"))
		running := w.get("/a").held()
		for policy, cost := range map[string]int64{"p": -1, "q": 1, "unknown": 1} {
			if running.given().Settle(policy, cost) == nil {
				w.failf("Settle(%q, %d) returned no error", policy, cost)
			}
		}
		running.finish()
		w.get("/a").passes().remaining(80)
	}},
	{"cost above the estimate is debt", func(w *world) {
		w.serve(fixed("p", 10, "1m", "estimate = 1"), everywhere("p"))
		w.get("/a").settling("p", 12).passes()
		w.get("/a").refused().remaining(0)
		w.advance(time.Minute)
		w.get("/a").passes().remaining(7)
	}},
	{"every algorithm pays off a long debt, and Retry-After knows when", func(w *world) {
		const estimate = "estimate = 1"
		w.serve(fixed("f", 10, "1m", estimate), sliding("s", 10, "1m", 6, estimate), bucket("b", 10, 10, "1m", estimate),
			route("/f", "f"), route("/s", "s"), route("/b", "b"))
		for name, wait := range map[string]time.Duration{"f": 3 * time.Minute, "s": 3 * time.Minute, "b": 156 * time.Second} {
			a := w.get("/" + name)
			a.settling(name, 35).passes()
			a.refused().retryAfter(wait)
			w.advance(wait - time.Second)
			a.refused().retryAfter(time.Second)
			w.advance(time.Second)
			a.passes()
		}
	}},
	{"a refund never reaches a later window", func(w *world) {
		w.serve(fixed("f", 10, "1m", "estimate = 6"), sliding("s", 10, "1m", 6, "estimate = 6"), route("/f", "f"), route("/s", "s"))
		for _, name := range []string{"f", "s"} {
			slow := w.get("/"+name).settling(name, 0).held()
			w.advance(time.Minute)
			w.get("/" + name).passes()
			slow.finish()
			w.get("/" + name).refused().remaining(4)
		}
	}},
	{"a refund lets a waiter go", func(w *world) {
		w.serve(fixed("p", 10, "1m", "estimate = 6", queue(6)), everywhere("p"))
		finish(w.get("/a").settling("p", 1).held(), w.get("/a").queued())
	}},
	{"a stream settles after its handler has returned", func(w *world) {
		w.serve(fixed("p", 1000, "1m", "estimate = 400"), everywhere("p"))
		ann := w.get("/a").as("ann")
		open := ann.stream(func(v *visit, send func(string) error) {
			v.note(v.given().Settle("p", 30))
			sendLastPiece(v, send)
		})
		w.get("/a").as("bob").passes().remaining(600)
		ann.settling("p", 0).passes().remaining(200)
		open.endStream()
		ann.passes().remaining(570)
		w.get("/a").as("bob").passes().remaining(200)
	}},
	{"a stream that the client has left still settles", func(w *world) {
		w.serve(fixed("p", 1000, "1m", "estimate = 100"), atOnce("c", 1), everywhere("p", "c"))
		settled := make(chan error, 1)
		open := w.get("/a").stream(func(v *visit, send func(string) error) {
			sendForEver(v, send)
			settled <- v.given().Settle("p", 700)
		})
		open.leave()
		close(open.resumed)
		w.must(receive(w, "the end of the stream", settled))
		w.settlesAt(0, 0)
		w.get("/a").passes().remaining(200)
	}},
	{"Settle after the response corrects once", func(w *world) {
		w.serve(fixed("p", 1000, "1m", "estimate = 400"), everywhere("p"))
		admission := w.get("/a").passes().visit.given()
		w.must(admission.Settle("p", 100))
		w.must(admission.Settle("p", 100))
		w.get("/a").passes().remaining(500)
	}},
}
