// Package directory lists bans, blocks, overrides and recent refusals, and finds
// them by any part of their key. A budget's own record cannot do that, as memory
// and stores keep it under a hash of the whole key.
//
// A directory enforces nothing, and may be out of date: an entry says where to
// look, and the budget says what is in force.
package directory

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// Directory has the entries of this instance, and those that the fleet shares
// through a store. It is safe for concurrent use.
type Directory struct {
	now    func() time.Time
	own    own
	shared *shared // nil without a store that has lists
}

// New returns an empty directory. lists may be nil. report is told when the store fails to take entries.
func New(lists store.Lists, now func() time.Time, report func(error)) *Directory {
	d := &Directory{now: now}
	if lists != nil {
		d.shared = &shared{lists: lists, now: now, report: report}
	}
	return d
}

// Shares reports whether other instances can be told of entries.
func (d *Directory) Shares() bool { return d.shared != nil }

// Keep adds an entry for this instance, in place of any of the same kind and budget.
func (d *Directory) Keep(e Entry) { d.own.put(e, d.now()) }

// Kept returns this instance's entry of a kind for a budget.
func (d *Directory) Kept(kind Kind, alias store.Alias) (e Entry, found bool) {
	e, found = d.own.get(kind, alias)
	return e, found && e.Until.After(d.now())
}

// Share tells the fleet of an entry shortly, and does not wait for the store.
func (d *Directory) Share(e Entry) {
	if d.shared != nil {
		d.shared.remember(e)
		d.shared.sendSoon(e)
	}
}

// ShareNow tells the fleet of an entry and waits for the store. If that fails, it tries again later.
func (d *Directory) ShareNow(ctx context.Context, e Entry) error {
	if d.shared == nil {
		return nil
	}
	d.shared.remember(e)
	return d.shared.sendNow(ctx, e)
}

// Drop forgets this instance's entry of a kind for a budget.
func (d *Directory) Drop(kind Kind, alias store.Alias) { d.own.remove(kind, alias) }

// Close gives up the entries that have not reached the store.
func (d *Directory) Close() {
	if d.shared != nil {
		d.shared.close()
		d.shared.published.close()
	}
}

// Reach says whose entries are wanted.
type Reach bool

// The reaches.
const (
	ThisInstance Reach = false
	Fleet        Reach = true
)

// Measures lists the blocks, then the overrides, then the bans, each with the
// newest first. With an error it still returns those that it could find.
func (d *Directory) Measures(ctx context.Context, reach Reach) ([]Entry, error) {
	var (
		entries []Entry
		errs    []error
	)
	for _, kind := range measureKinds {
		entries = d.own.appendMatching(entries, kind, func(*Entry) bool { return true })
		if reach == Fleet && d.shared != nil && len(errs) == 0 {
			listed, err := d.shared.readListing(ctx, kind)
			entries = append(entries, listed...)
			if err != nil {
				errs = append(errs, err)
			}
		}
	}
	return d.merge(entries), errors.Join(errs...)
}

// Find lists the entries that have one of the fingerprints in their key, in the order of
// Measures with the refusals last. With an error it still returns those that it could find.
func (d *Directory) Find(ctx context.Context, reach Reach, fingerprints []Fingerprint) (entries []Entry, err error) {
	if reach == Fleet && d.shared != nil {
		entries, err = d.shared.find(ctx, fingerprints)
	}
	for kind := range kinds {
		entries = d.own.appendMatching(entries, kind, func(e *Entry) bool { return e.HasAny(fingerprints) })
	}
	return d.merge(entries), err
}

// merge leaves the latest entry of each kind and budget, and gives it what this
// instance knows of the key. A ban and a block take each other's place.
func (d *Directory) merge(entries []Entry) []Entry {
	now, latest := d.now(), make(map[entryID]Entry, len(entries))
	for _, e := range entries {
		id := e.id()
		if e.Kind == Ban {
			id.kind = Block
		}
		if other, found := latest[id]; e.Until.After(now) && (!found || e.At.After(other.At)) {
			latest[id] = e
		}
	}
	merged := slices.Collect(maps.Values(latest))
	for i := range merged {
		merged[i].Subject = d.Complete(merged[i].Subject)
	}
	slices.SortFunc(merged, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), b.At.Compare(a.At), slices.Compare(a.Alias[:], b.Alias[:]))
	})
	return merged
}

// Complete adds to a subject from another instance what this one knows of its key.
func (d *Directory) Complete(s Subject) Subject {
	for kind := Kind(0); kind < kinds && s.Hash == 0; kind++ {
		if e, found := d.own.get(kind, s.Alias); found && e.Hash != 0 {
			return e.Subject
		}
	}
	return s
}

// entryID is the same for entries that take each other's place.
type entryID struct {
	kind  Kind
	alias store.Alias
}

func (e *Entry) id() entryID { return entryID{e.Kind, e.Alias} }
