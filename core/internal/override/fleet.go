package override

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

const listName = "overrides"

// Fleet is this instance's copy of the overrides in a store. Where the store has
// lost an entry, or never got it, the copy puts it back. It is safe for concurrent use.
type Fleet struct {
	lists store.Lists
	// sets is by Rule.Budget. It is replaced as a whole, under mu.
	sets atomic.Pointer[map[string]*Set]

	mu sync.Mutex // guards what follows
	// version is that of the list when it last agreed with the copy, or outOfStep.
	version int64
	// edits counts the entries put here, so that a reading from before one of them is not taken to agree.
	edits int64
}

const outOfStep = -1

// stored is an entry as the list has it.
type stored struct {
	Budget string `json:"budget"`
	Entry
}

// NewFleet returns a copy that is empty until the first Sync.
func NewFleet(lists store.Lists) *Fleet {
	f := &Fleet{lists: lists}
	f.sets.Store(&map[string]*Set{})
	return f
}

// Of returns the entries of the policy that has a Rule.Budget. It may be nil.
func (f *Fleet) Of(budget string) *Set { return (*f.sets.Load())[budget] }

func (f *Fleet) open(budget string) *Set {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Of(budget) == nil {
		sets := maps.Clone(*f.sets.Load())
		sets[budget] = new(Set)
		f.sets.Store(&sets)
	}
	return f.Of(budget)
}

// Put has an entry replace any that the budget has, here and in the store. If the
// store fails, it holds here, and a later Sync passes it on. If the error is
// store.ErrListFull, nothing has changed.
func (f *Fleet) Put(ctx context.Context, budget string, id ID, entry Entry) error {
	set, now := f.open(budget), entry.Made
	old, _ := set.Get(id)
	entry = entry.replacing(old)
	err := f.lists.EditLists(ctx, []store.ListEdit{edit(id, stored{budget, entry}, now)})
	if errors.Is(err, store.ErrListFull) {
		return err
	}
	if err != nil && old == (Entry{}) && set.size.Load() >= Capacity {
		return store.ErrListFull
	}
	set.merge(id, entry)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.version, f.edits = outOfStep, f.edits+1
	return err
}

func edit(id ID, entry stored, now int64) store.ListEdit {
	value, _ := json.Marshal(entry) // it has only numbers and a text
	listed := store.ListEntry{ID: string(id[:]), Value: value, TTL: time.Duration(entry.Keep - now)}
	return store.ListEdit{List: listName, ListEntry: listed, Capacity: Capacity}
}

// Sync brings the copy and the store's list into agreement, and reports whether the copy has changed.
func (f *Fleet) Sync(ctx context.Context, now int64) (changed bool, err error) {
	f.mu.Lock()
	known, edits := f.version, f.edits
	f.mu.Unlock()
	list, err := f.lists.ReadList(ctx, listName, known)
	if err != nil || list.Version == known {
		return false, err
	}
	listed := make(map[ID]Entry, len(list.Entries))
	for _, item := range list.Entries {
		var entry stored
		if len(item.ID) != len(ID{}) || json.Unmarshal(item.Value, &entry) != nil {
			continue
		}
		id := ID([]byte(item.ID))
		listed[id] = entry.Entry
		if entry.Keep > now && f.open(entry.Budget).merge(id, entry.Entry) {
			changed = true
		}
	}
	if missing := f.missingFrom(listed, now); len(missing) > 0 {
		// A list that is full would be no emptier at the next try.
		if err := f.lists.EditLists(ctx, missing); err != nil && !errors.Is(err, store.ErrListFull) {
			return changed, err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.edits == edits {
		f.version = list.Version
	}
	return changed, nil
}

// missingFrom returns the edits that give a list the entries which only the copy has.
func (f *Fleet) missingFrom(listed map[ID]Entry, now int64) (edits []store.ListEdit) {
	for budget, set := range *f.sets.Load() {
		for id, entry := range set.current(now) {
			if listed[id].Version < entry.Version {
				edits = append(edits, edit(id, stored{budget, entry}, now))
			}
		}
	}
	return edits
}
