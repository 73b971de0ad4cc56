package directory

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// sendDelay gathers entries into one call, and keeps that call off the path of a request.
	sendDelay  = 50 * time.Millisecond
	retryDelay = time.Second
	// entriesPerSend bounds what a flood of bans or refusals costs the store.
	entriesPerSend = 128
)

// outbox is the entries that wait to be sent to the store. It has a timer only while there are any.
type outbox struct {
	mu sync.Mutex
	// waiting has the kinds apart, so that each has its own room, and the rarest go first.
	waiting [kinds]map[store.Alias]Entry
	// timer is set from the first entry until the last has been sent.
	timer  *time.Timer
	closed bool
}

func (s *shared) sendSoon(e Entry) {
	o := &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addLocked(e)
	if o.timer == nil && !o.closed {
		o.timer = time.AfterFunc(sendDelay, s.sendWaiting)
	}
}

// addLocked keeps the later of two entries for one budget.
func (o *outbox) addLocked(e Entry) {
	other, found := o.waiting[e.Kind][e.Alias]
	if o.closed || other.At.After(e.At) || (!found && len(o.waiting[e.Kind]) >= ownCapacity) {
		return
	}
	if o.waiting[e.Kind] == nil {
		o.waiting[e.Kind] = make(map[store.Alias]Entry)
	}
	o.waiting[e.Kind][e.Alias] = e
}

func (s *shared) sendNow(ctx context.Context, e Entry) error {
	s.outbox.mu.Lock()
	delete(s.outbox.waiting[e.Kind], e.Alias)
	s.outbox.mu.Unlock()

	err := s.lists.EditLists(ctx, s.appendEdits(nil, &e))
	if worthRepeating(err) {
		s.sendSoon(e)
	}
	return err
}

func worthRepeating(err error) bool { return err != nil && !errors.Is(err, store.ErrListFull) }

func (s *shared) sendWaiting() {
	entries := s.outbox.take()
	var edits []store.ListEdit
	for i := range entries {
		edits = s.appendEdits(edits, &entries[i])
	}
	err := s.lists.EditLists(context.Background(), edits)
	if err != nil {
		s.report(err)
	}
	if worthRepeating(err) {
		s.outbox.resume(entries, retryDelay)
	} else {
		s.outbox.resume(nil, sendDelay)
	}
}

func (o *outbox) take() (entries []Entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for kind, waiting := range o.waiting {
		for alias, e := range waiting {
			if len(entries) == entriesPerSend {
				return entries
			}
			entries = append(entries, e)
			delete(waiting, alias)
		}
		o.waiting[kind] = nil
	}
	return entries
}

// resume takes back the entries that were not sent, and sets the timer if any wait.
func (o *outbox) resume(unsent []Entry, delay time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range unsent {
		o.addLocked(e)
	}
	for _, waiting := range o.waiting {
		if len(waiting) > 0 {
			o.timer.Reset(delay)
			return
		}
	}
	o.timer = nil
}

func (s *shared) close() {
	o := &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	clear(o.waiting[:])
	if o.timer != nil {
		o.timer.Stop()
	}
}
