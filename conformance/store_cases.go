package conformance

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

var errStoreDown = errors.New("the store is meant to be down")

// unreliableStore fails while down is set.
type unreliableStore struct {
	store.Store
	down atomic.Bool
}

func (s *unreliableStore) Do(ctx context.Context, ops []*store.Op, at time.Time) error {
	if s.down.Load() {
		return errStoreDown
	}
	return s.Store.Do(ctx, ops, at)
}

// serveTwice starts a second instance with the same file.
func (w *world) serveTwice(file ...string) *world {
	other := w.sibling()
	w.serve(file...)
	other.serve(file...)
	return other
}

var storeCases = []Case{
	{"instances share each limit, unless its scope is the instance", func(w *world) {
		other := w.serveTwice(fixed("f", 3, "1m"), sliding("s", 3, "1m", 6), bucket("b", 3, 1, "1m"), fixed("own", 3, "1m", `scope = "instance"`),
			route("/f", "f"), route("/s", "s"), route("/b", "b"), route("/own", "own"))
		for target, left := range map[string]int{"/f": 1, "/s": 1, "/b": 1, "/own": 3} {
			w.get(target).times(2).passes()
			other.get(target).hasLeft(left).retryAfter(time.Minute)
		}
	}},
	{"a permit that returns on one instance serves a waiter on another", func(w *world) {
		other := w.serveTwice(atOnce("p", 1, queue(1)), everywhere("p"))
		running, waiter := w.get("/a").held(), other.get("/a").queued()
		running.finish()
		w.advance(time.Second)
		waiter.finish()
	}},
	{"instances share failures, bans and debt", func(w *world) {
		other := w.serveTwice(fixed("login", 2, "1m", failures, byAccount, `ban = "1h"`), fixed("tokens", 10, "1m", "estimate = 1"),
			route("/login", "login"), route("/a", "tokens"))
		w.guess("ann").passes()
		other.guess("ann").passes()
		w.get("/a").settling("tokens", 12).passes()
		w.advance(time.Minute)
		w.login("ann").refused().retryAfter(59 * time.Minute)
		other.get("/a").passes().remaining(7)
	}},
	{"mixed scopes are all or nothing", func(w *world) {
		w.serve(fixed("shared", 3, "1h"), fixed("own", 2, "1m", `scope = "instance"`), everywhere("shared", "own"), route("/own", "own"))
		w.get("/a").hasLeft(2)
		w.get("/a").times(3).refused().by("own")
		w.advance(time.Minute)
		w.get("/a").hasLeft(1)
		w.get("/a").times(3).refused().by("shared")
		w.get("/own").hasLeft(1)
	}},
	{"a failure is counted locally, let through or answered with 503", func(w *world) {
		broken := new(unreliableStore)
		broken.down.Store(true)
		w.store = broken
		w.serve(fixed("local", 2, "1m"), fixed("allow", 1, "1m", `on_store_error = "allow"`), fixed("reject", 9, "1m", `on_store_error = "reject"`),
			route("/local", "local"), route("/allow", "allow"), route("/reject", "reject"))
		w.get("/local").hasLeft(2)
		w.get("/allow").times(3).passes()
		w.get("/reject").gets(http.StatusServiceUnavailable)
	}},
	{"a ban that an instance has seen outlasts the store", func(w *world) {
		other := w.sibling()
		unreliable := &unreliableStore{Store: w.store}
		other.store = unreliable
		file := []string{fixed("p", 1, "1m", `ban = "1h"`), everywhere("p")}
		w.serve(file...)
		other.serve(file...)
		w.get("/a").hasLeft(1)
		other.get("/a").refused()
		unreliable.down.Store(true)
		w.advance(time.Minute)
		other.get("/a").refused().retryAfter(59 * time.Minute)
	}},
}
