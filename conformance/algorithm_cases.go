package conformance

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

var algorithmCases = []Case{
	{"a fixed window opens at the first request and returns whole", func(w *world) {
		w.serve(fixed("p", 3, "1m"), everywhere("p"))
		a := w.get("/a")
		w.advance(17 * time.Second)
		a.passes()
		w.advance(time.Minute - time.Millisecond)
		a.hasLeft(2).retryAfter(time.Second)
		w.advance(time.Millisecond)
		a.hasLeft(3).retryAfter(time.Minute)
	}},
	{"Retry-After is the rest of the window", func(w *world) {
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.passes().limit(1).remaining(0).resetsIn(time.Minute)
		w.advance(45 * time.Second)
		a.refused().retryAfter(15 * time.Second).by("p")
		w.advance(15 * time.Second)
		a.passes()
	}},
	{"refusals cost nothing in a sliding window", func(w *world) {
		w.serve(sliding("p", 5, "10s", 10), everywhere("p"))
		for second := range 20 {
			if second%10 < 5 {
				w.get("/a").passes()
			} else {
				w.get("/a").refused().retryAfter(time.Duration(10-second%10) * time.Second)
			}
			w.advance(time.Second)
		}
	}},
	{"a sliding window returns permits by segment", func(w *world) {
		w.serve(sliding("p", 4, "1m", 6), everywhere("p"))
		a := w.get("/a")
		a.passes()
		w.advance(25 * time.Second)
		a.hasLeft(3).retryAfter(35 * time.Second).resetsIn(55 * time.Second)
		w.advance(35 * time.Second)
		a.hasLeft(1).retryAfter(20 * time.Second)
		w.advance(20 * time.Second)
		a.hasLeft(3)
	}},
	{"a bucket loses no fraction of a token", func(w *world) {
		w.serve(bucket("p", 10, 10, "30s"), everywhere("p"))
		for _, left := range []int{9, 8, 7, 7, 6, 5, 5, 4, 3, 3} {
			w.get("/a").passes().remaining(left)
			w.advance(time.Second)
		}
	}},
	{"a bucket refills steadily, up to its limit, however often it refuses", func(w *world) {
		w.serve(bucket("p", 3, 2, "10s"), everywhere("p"))
		a := w.get("/a")
		a.hasLeft(3).resetsIn(15 * time.Second)
		for wait := 5 * time.Second; wait > 0; wait -= time.Second {
			a.refused().retryAfter(wait)
			w.advance(time.Second)
		}
		a.hasLeft(1)
		w.advance(time.Hour)
		a.hasLeft(3)
	}},
	{"a limit of zero refuses everything, with no time to retry", func(w *world) {
		w.serve(fixed("f", 0, "1m", queue(5)), sliding("s", 0, "1m", 6), bucket("b", 0, 1, "1s"), atOnce("c", 0, queue(5)),
			route("/f", "f"), route("/s", "s"), route("/b", "b"), route("/c", "c"))
		for _, name := range []string{"f", "s", "b", "c"} {
			w.get("/" + name).refused().has("Retry-After").by(name)
		}
	}},
	{"several limits are all or nothing", func(w *world) {
		w.serve(fixed("org", 5, "1m", "key = everyone"), fixed("p", 2, "1m"), everywhere("org", "p"))
		a := w.get("/a")
		a.as("ann").times(2).passes()
		a.as("ann").times(8).refused().by("p")
		a.as("bob").times(2).passes()
		a.as("cy").hasLeft(1).by("org")
	}},
	{"a refusal by one algorithm charges none of the others", func(w *world) {
		w.serve(bucket("b", 3, 1, "1h"), sliding("s", 3, "1h", 6), atOnce("c", 1), fixed("f", 1, "1s"), everywhere("b", "s", "c", "f"))
		for range 2 {
			w.get("/a").passes()
			w.get("/a").times(4).refused().by("f")
			w.advance(time.Second)
		}
		w.get("/a").hasLeft(1).by("b", "s", "f")
	}},
	{"parallel requests get just the limit", func(w *world) {
		w.serve(fixed("f", 7, "1m"), sliding("s", 7, "1m", 6), bucket("b", 7, 1, "1m"), atOnce("c", 7),
			route("/f", "f"), route("/s", "s"), route("/b", "b"), route("/c", "c"))
		for _, target := range []string{"/f", "/s", "/b", "/c"} {
			admitted := w.get(target).times(20).together()
			equal(w, "requests admitted to "+target, len(admitted), 7)
			finish(admitted...)
		}
	}},
	{"a disabled file counts nothing and says nothing", func(w *world) {
		w.serve("enabled = false", fixed("p", 0, "1m"), global("p"))
		w.get("/a").times(3).passes().noQuota()
	}},
	{"a policy that is off counts nothing and says nothing", func(w *world) {
		w.serve(fixed("p", 0, "1m", `mode = "off"`), everywhere("p"))
		w.get("/a").times(3).passes().noQuota()
	}},
	{"for any stack of policies, Retry-After is long enough and no second too long", func(w *world) {
		w.serve(fixed("unused", 1, "1m"))
		random := rand.New(rand.NewPCG(7, 8))
		for stack := range 12 {
			var file, names []string
			for i := range 1 + random.IntN(3) {
				name := fmt.Sprintf("p%d_%d", stack, i)
				limit, span := 3+random.IntN(5), pick(random, "7s", "10s", "61500ms", "1h")
				cost := pick(random, costInHeader, `estimate = number(header("Cost"), 1)`)
				file, names = append(file, pick(random, fixed(name, limit, span, cost), sliding(name, limit, span, 1+random.IntN(7), cost),
					bucket(name, limit, 1+random.IntN(3), span, cost), calendar(name, limit, "minute", "UTC", cost))), append(names, name)
			}
			w.reload(append(file, everywhere(names...))...)
			for range 15 {
				w.advance(time.Duration(random.IntN(1500)) * time.Millisecond)
				actual := random.Int64N(12)
				comesBackInTime(w.get("/a").costing(pick(random, "1", "2", "3")).doing(func(c Call) error {
					_ = c.Admission().Settle(names[0], actual) // an error if it has a cost instead
					return nil
				}))
			}
		}
	}},
}

// comesBackInTime has a caller who is refused try again a second early, and then on time.
func comesBackInTime(r request) {
	first := r.send(false).ends()
	if first.status == http.StatusOK {
		return
	}
	seconds, err := strconv.Atoi(first.header.Get("Retry-After"))
	r.w.must(err)
	r.w.advance(time.Duration(seconds-1) * time.Second)
	r.refused().retryAfter(time.Second)
	r.w.advance(time.Second)
	r.passes()
}
