package directory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// The store has a listing of blocks, one of overrides, and one of the newest bans.
// Bans and refusals are too many to read whole for a search, so each is also in
// an index: a set of small lists, of which a part's fingerprint chooses one.

const indexLists = 256

var (
	listingCapacity = [kinds]int{Block: 10_000, Override: 10_000, Ban: 1000}
	indexCapacity   = [kinds]int{Ban: 256, Refusal: 64}
)

func listingName(kind Kind) string { return "directory:" + kind.String() }

func indexName(kind Kind, f Fingerprint) string {
	return fmt.Sprintf("%s:%02x", listingName(kind), f%indexLists)
}

// shared is the entries in the store.
type shared struct {
	lists  store.Lists
	now    func() time.Time
	report func(error)
	outbox outbox
	// published is kept apart from the own entries, which also has those that are not shared.
	published published

	mu sync.Mutex // guards listings
	// listings are as they were last read, so that one which has not changed is not sent again.
	listings [kinds]listing
}

type listing struct {
	version int64
	entries []Entry
}

// appendEdits appends the edits that put an entry in its lists, or take it out if it has ended.
func (s *shared) appendEdits(edits []store.ListEdit, e *Entry) []store.ListEdit {
	value, err := json.Marshal(e)
	if err != nil {
		return edits // only a clock past the year 9999 causes that
	}
	edit := store.ListEdit{ListEntry: store.ListEntry{ID: string(e.Alias[:]), Value: value, TTL: e.Until.Sub(s.now())}}
	// A full list of blocks or overrides is an error, as somebody chose each of them.
	edit.Evict = e.Kind == Ban || e.Kind == Refusal
	if capacity := listingCapacity[e.Kind]; capacity > 0 {
		edit.List, edit.Capacity = listingName(e.Kind), capacity
		edits = append(edits, edit)
	}
	if capacity := indexCapacity[e.Kind]; capacity > 0 {
		for _, part := range e.Parts {
			edit.List, edit.Capacity = indexName(e.Kind, part.Fingerprint), capacity
			edits = append(edits, edit)
		}
	}
	return edits
}

// entriesOf passes over what it cannot read, which a later release may have written.
func entriesOf(list store.List) []Entry {
	entries := make([]Entry, 0, len(list.Entries))
	for _, listed := range list.Entries {
		var e Entry
		if store.IsAlias([]byte(listed.ID)) && json.Unmarshal(listed.Value, &e) == nil && e.Kind < kinds {
			copy(e.Alias[:], listed.ID)
			entries = append(entries, e)
		}
	}
	return entries
}

// readListing returns entries that the caller must not change.
func (s *shared) readListing(ctx context.Context, kind Kind) ([]Entry, error) {
	s.mu.Lock()
	known := s.listings[kind]
	s.mu.Unlock()

	list, err := s.lists.ReadList(ctx, listingName(kind), known.version)
	if err != nil || list.Version == known.version {
		return known.entries, err
	}
	read := listing{list.Version, entriesOf(list)}
	s.mu.Lock()
	s.listings[kind] = read
	s.mu.Unlock()
	return read.entries, nil
}

func (s *shared) find(ctx context.Context, fingerprints []Fingerprint) (found []Entry, err error) {
	keep := func(entries []Entry) {
		for i := range entries {
			if entries[i].HasAny(fingerprints) {
				found = append(found, entries[i])
			}
		}
	}
	for _, kind := range []Kind{Block, Override} {
		entries, err := s.readListing(ctx, kind)
		keep(entries)
		if err != nil {
			return found, err
		}
	}
	var names []string
	for _, f := range fingerprints {
		names = append(names, indexName(Ban, f), indexName(Refusal, f))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		list, err := s.lists.ReadList(ctx, name, 0)
		if err != nil {
			return found, err
		}
		keep(entriesOf(list))
	}
	return found, nil
}
