package store

import (
	"context"
	"errors"
	"time"
)

// Lists is an optional part of a [Store]. It keeps small named lists that all
// the instances of a service can read, such as the bans in force. Every entry
// expires and every list has a capacity, so lists need no upkeep.
//
// No request waits for these calls. Each has a deadline of its own.
type Lists interface {
	// EditLists carries out the edits in order. After an error any of them may
	// have been carried out; it is safe to repeat them all.
	EditLists(ctx context.Context, edits []ListEdit) error
	// ReadList returns a list. If its version is still known, the result has no
	// entries, which makes polling cheap. A list that does not exist has version 0.
	ReadList(ctx context.Context, name string, known int64) (List, error)
}

// ErrListFull is returned for an edit that would add an entry to a full list, and may not evict.
var ErrListFull = errors.New("the list is full")

// List is the entries of a list that have not expired, in no order.
type List struct {
	// Version changes with each edit. It does not change when an entry expires.
	Version int64
	Entries []ListEntry
}

// ListEntry is one entry of a list. A store keeps ID and Value as they are, so
// neither should hold a caller's raw key.
type ListEntry struct {
	// ID is not empty.
	ID    string
	Value []byte
	// TTL is how much longer the entry is kept, by the store's own clock.
	TTL time.Duration
}

// ListEdit puts an entry in a list, in place of any with the same ID.
// If the TTL is not above zero, it removes that entry.
type ListEdit struct {
	List string
	ListEntry
	// Capacity is the most entries that the list may hold.
	Capacity int
	// Evict lets a full list drop the entries that were written longest ago, up to a quarter of them at a time.
	Evict bool
}
