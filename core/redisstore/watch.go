package redisstore

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// watchCheck is how often the subscription's connection is checked, and keys that nobody waits for are dropped.
	watchCheck = 2 * time.Second
	// yieldWait is the Wait of an op that was refused only because another instance has the turn.
	yieldWait = int64(5 * time.Millisecond)
)

// waiters is a store.Line as lua/turns.lua reads it. It is zero for an op that has none.
type waiters struct {
	engine, queued, unserved int64
}

func lineOf(op *store.Op) waiters {
	if op.Line == nil {
		return waiters{}
	}
	return waiters{int64(op.Line.Engine) + 1, op.Line.Permits, op.Line.Unserved / micro}
}

func (e *encoder) turns(o *order) { e.numbers(o.line.engine, o.line.queued, o.line.unserved) }

// comesBackEarly reports whether an order's permits return when a request ends, which no wait can foresee.
func (o *order) comesBackEarly() bool { return o.leased() || o.provisional }

// watcher hears from lua/wake.lua when permits come back on other instances, so that
// waiters need not poll. It has a connection only while there are waiters.
type watcher struct {
	store *Store

	mu sync.Mutex
	// watches is by the name of the key. It is nil exactly when no goroutine listens, or is about to.
	watches    map[string]watch
	subscribed bool
}

// watch is the engines that wait for one key.
type watch struct {
	wakes map[uint32]func()
	until time.Time
}

// add watches the keys of the steps that are waiters'. It must come before they are
// sent, or a release just after their refusal could go unheard.
func (w *watcher) add(steps []step) {
	for i := range steps {
		if st := &steps[i]; st.line.queued > 0 && st.comesBackEarly() {
			st.watched = w.addKey(string(st.id.appendName(nil, w.store.prefix)), st.op.Line)
		}
	}
}

func (w *watcher) addKey(name string, line *store.Line) (subscribed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches == nil {
		w.watches = make(map[string]watch)
		go w.listen()
	}
	wakes := w.watches[name].wakes
	if wakes == nil {
		wakes = make(map[uint32]func(), 1)
	}
	wakes[line.Engine] = line.Wake
	w.watches[name] = watch{wakes, time.Now().Add(store.WatchFor)}
	return w.subscribed
}

// listen follows the channel until no key is watched. If that fails, it tries again later, and waiters poll meanwhile.
func (w *watcher) listen() {
	ctx := context.Background()
	subscription := w.store.client.Subscribe(ctx, strings.TrimSuffix(w.store.prefix, "{")+"wake")
	defer subscription.Close()
	checkAt, heard := time.Now().Add(watchCheck), false
	for {
		event, err := subscription.ReceiveTimeout(ctx, max(time.Until(checkAt), time.Millisecond))
		switch event := event.(type) {
		case *redis.Subscription:
			w.setSubscribed(true)
		case *redis.Message:
			w.wake(event.Payload)
		}
		heard = heard || err == nil
		if heard && errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil // it is quiet, but has answered the last ping
		}
		if err == nil && !time.Now().Before(checkAt) {
			if !w.prune() {
				return
			}
			checkAt, heard = time.Now().Add(watchCheck), false
			err = subscription.Ping(ctx)
		}
		if err != nil {
			w.setSubscribed(false)
			time.AfterFunc(watchCheck, w.listenAgain)
			return
		}
	}
}

func (w *watcher) listenAgain() {
	if w.prune() {
		w.listen()
	}
}

// prune drops the keys that are no longer wanted, and reports whether any are left.
func (w *watcher) prune() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(w.watches, func(_ string, key watch) bool { return now.After(key.until) })
	if len(w.watches) == 0 {
		w.watches, w.subscribed = nil, false
	}
	return w.watches != nil
}

// setSubscribed wakes every waiter when the subscription is lost, so that they begin to poll.
func (w *watcher) setSubscribed(subscribed bool) {
	w.mu.Lock()
	var names []string
	if w.subscribed && !subscribed {
		names = slices.Collect(maps.Keys(w.watches))
	}
	w.subscribed = subscribed
	w.mu.Unlock()
	for _, name := range names {
		w.wake(name)
	}
}

func (w *watcher) wake(name string) {
	w.mu.Lock()
	wakes := slices.Collect(maps.Values(w.watches[name].wakes))
	w.mu.Unlock()
	for _, wake := range wakes {
		wake()
	}
}
