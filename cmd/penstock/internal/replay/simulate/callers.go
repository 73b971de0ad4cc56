package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/rivo/uniseg"

	"github.com/penstock-go/penstock/core"
)

const (
	// mostRanked bounds the callers that are kept for each policy.
	mostRanked = 20_000
	// longestName is the most bytes that are shown of one part of a key.
	longestName = 120

	unixSocket = "unix socket"
)

// callerID stands for a key. It is the same in every engine and every run, and so is a sample by it.
type callerID uint64

// everyone is the ID of the key that has no parts.
var everyone = callerID(xxhash.Sum64(nil))

// identifier has the room in which to work IDs out.
type identifier struct{ key []byte }

func (i *identifier) of(d core.Decision) callerID {
	i.key = d.AppendKey(i.key[:0])
	return callerID(xxhash.Sum64(i.key))
}

// ranking finds the callers that are hit most. When there are too many it forgets
// the half that was hit least, so that a count may fall short, but is never too high.
type ranking struct {
	callers map[callerID]*Caller
	forgot  bool
}

func (r *ranking) find(id callerID, name func() string) *Caller {
	if c := r.callers[id]; c != nil {
		return c
	}
	if r.callers == nil {
		r.callers = make(map[callerID]*Caller)
	} else if len(r.callers) == mostRanked {
		for _, id := range r.ranked()[mostRanked/2:] {
			delete(r.callers, id)
		}
		r.forgot = true
	}
	c := &Caller{Key: name()}
	r.callers[id] = c
	return c
}

func (r *ranking) ranked() []callerID {
	return slices.SortedFunc(maps.Keys(r.callers), func(i, j callerID) int {
		a, b := r.callers[i], r.callers[j]
		if order := cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(b.Delayed, a.Delayed)); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(i, j))
	})
}

// top returns up to n of the callers that keep holds for, those hit most first.
func (r *ranking) top(n int, keep func(callerID, *Caller) bool) (callers []Caller) {
	for _, id := range r.ranked() {
		if c := r.callers[id]; len(callers) < n && keep(id, c) {
			callers = append(callers, *c)
		}
	}
	return callers
}

// shorten cuts a long name between characters. It adds a hash of the whole, so that names which start alike stay distinct.
func shorten(name string) string {
	if len(name) <= longestName {
		return name
	}
	end := 0
	for characters := uniseg.NewGraphemes(name); characters.Next(); {
		_, next := characters.Positions()
		if next > longestName {
			break
		}
		end = next
	}
	return fmt.Sprintf("%s… #%08x", name[:end], uint32(xxhash.Sum64String(name)))
}

func keyName(d core.Decision) string {
	var names []string
	for _, part := range d.Key() {
		name := part.Source + " " + part.Text
		if part.Source == core.IP().String() {
			name = cmp.Or(part.Text, unixSocket)
		}
		name = shorten(name)
		// An empty part is replaced by the address, which need not be said twice.
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "everyone")
}
