package directory

import (
	"container/list"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// ownCapacity is the most entries of each kind that an instance keeps. The
// kinds are apart, so that no flood of bans or refusals pushes out a block.
const ownCapacity = 10_000

// own is the entries that this instance made.
type own struct {
	mu   sync.Mutex
	byID map[entryID]*list.Element
	// order holds the *Entry values of each kind, the oldest first.
	order [kinds]list.List
}

func (o *own) put(e Entry, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.removeLocked(e.id())
	order := &o.order[e.Kind]
	if order.Len() >= ownCapacity {
		o.makeRoomLocked(order, now)
	}
	if o.byID == nil {
		o.byID = make(map[entryID]*list.Element)
	}
	o.byID[e.id()] = order.PushBack(&e)
}

// makeRoomLocked drops what has expired, and then the oldest. It frees a tenth,
// so that the next entries need not walk the list again.
func (o *own) makeRoomLocked(order *list.List, now time.Time) {
	for element := order.Front(); element != nil; {
		e := element.Value.(*Entry)
		element = element.Next()
		if !e.Until.After(now) {
			o.removeLocked(e.id())
		}
	}
	for order.Len() > ownCapacity*9/10 {
		o.removeLocked(order.Front().Value.(*Entry).id())
	}
}

func (o *own) remove(kind Kind, alias store.Alias) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.removeLocked(entryID{kind, alias})
}

func (o *own) removeLocked(id entryID) {
	if element := o.byID[id]; element != nil {
		o.order[id.kind].Remove(element)
		delete(o.byID, id)
	}
}

func (o *own) get(kind Kind, alias store.Alias) (e Entry, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if element := o.byID[entryID{kind, alias}]; element != nil {
		return *element.Value.(*Entry), true
	}
	return Entry{}, false
}

func (o *own) appendMatching(entries []Entry, kind Kind, matches func(*Entry) bool) []Entry {
	// Refusals need the lock too, so only the pointers are collected under it. An entry never changes.
	o.mu.Lock()
	all := make([]*Entry, 0, o.order[kind].Len())
	for element := o.order[kind].Front(); element != nil; element = element.Next() {
		all = append(all, element.Value.(*Entry))
	}
	o.mu.Unlock()

	for _, e := range all {
		if matches(e) {
			entries = append(entries, *e)
		}
	}
	return entries
}

// anyInForce looks at the newest first, which are the likeliest.
func (o *own) anyInForce(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for kind := range o.order {
		for element := o.order[kind].Back(); element != nil; element = element.Prev() {
			if element.Value.(*Entry).Until.After(now) {
				return true
			}
		}
	}
	return false
}
