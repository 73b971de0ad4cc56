package redisstore

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/store"
)

// What the script and this package say to each other. Numbers are little-endian
// float64 unless noted, and times are microseconds, which a float64 holds exactly.
//
//	KEYS   the batch's keys, each once
//	ARGV   the orders, and last what the "begin" sections read, followed by the entries
//	reply  the server's clock, then for each entry an outcome byte and the record as
//	       the entry left it; only the clock if nothing was done

const micro = int64(time.Microsecond)

// renew is the store's own verb. It makes a lease last, and brings it back if Redis has lost it.
const renew store.Verb = 100

// An outcome below these counts the takes that were granted.
const (
	outcomeFits   = 254 // but was not charged
	outcomeBanned = 255 // a ban started
)

// order is an operation without its key and receipt. Many entries of a batch share one.
type order struct {
	rule *store.Rule
	// at is the instant that decides, in microseconds, if manual. Otherwise the server's clock does.
	at          int64
	limit, cost int64
	// change is what Settle adds to the cost, or a time in microseconds: see lua/amend.lua.
	change                              int64
	verb                                store.Verb
	manual, shadow, mayBan, provisional bool
}

func (o *order) deciding() bool { return o.verb <= store.Check }

func (o *order) leased() bool { return o.rule.Kind == store.Concurrency }

// entry asks for an order on a key.
type entry struct {
	order, key int
	// times is above 1 for a run of equal takes, which the script grants together.
	times int
	// following counts the later entries of the same call.
	following int
	receipt   store.Receipt
}

// encoder writes the arguments of one call of the script.
type encoder struct {
	store *Store
	// text holds all the arguments, and ends says where each ends.
	text []byte
	ends []int
	// The orders' calendars cover the server's clock from coveredFrom to coveredTo.
	coveredFrom, coveredTo int64
}

// encode returns the command that runs a script on d. Its strings share one allocation.
func (s *Store) encode(set partSet, d *draft) (args []any, script *script) {
	script = scriptOf(set)
	e := &d.encoder
	*e = encoder{store: s, text: e.text[:0], ends: e.ends[:0], coveredTo: math.MaxInt64}
	for _, id := range d.keys {
		e.text = id.appendName(e.text, s.prefix)
		e.endArgument()
	}
	for i := range d.orders {
		e.order(&d.orders[i], script.parts)
		e.endArgument()
	}
	if set&calendarPart != 0 {
		e.numbers(e.coveredFrom, e.coveredTo)
	}
	e.entries(d)
	e.endArgument()

	args = append(make([]any, 0, 3+len(e.ends)), "evalsha", script.hash, len(d.keys))
	text, start := string(e.text), 0
	for _, end := range e.ends {
		args = append(args, text[start:end])
		start = end
	}
	return args, script
}

func (e *encoder) endArgument() { e.ends = append(e.ends, len(e.text)) }

func (e *encoder) numbers(numbers ...int64) { e.text = appendNumbers(e.text, numbers...) }

func (e *encoder) flags(flags ...bool) {
	for _, set := range flags {
		if set {
			e.text = append(e.text, 1)
		} else {
			e.text = append(e.text, 0)
		}
	}
}

// entries writes for each entry, as uint16, its order, its first and last key, times and following,
// and then any lease or receipt. Whole calls that differ only in their adjacent keys go as one.
func (e *encoder) entries(d *draft) {
	inCall := false
	for rest := d.entries; len(rest) > 0; {
		first, keys := &rest[0], 1
		o := &d.orders[first.order]
		if !inCall && first.following == 0 && o.deciding() && !o.leased() {
			for keys < len(rest) && rest[keys] == (entry{order: first.order, key: first.key + keys, times: first.times}) {
				keys++
			}
		}
		// Lua counts from 1.
		for _, n := range [...]int{first.order + 1, first.key + 1, first.key + keys, first.times, first.following} {
			e.text = binary.LittleEndian.AppendUint16(e.text, uint16(n))
		}
		if o.leased() {
			e.numbers(first.receipt.At, first.receipt.Used)
		} else if o.verb == store.Settle {
			e.numbers(first.receipt.At/micro, first.receipt.Used, first.receipt.Resets)
		}
		rest, inCall = rest[keys:], first.following > 0
	}
}

// order writes what lua/main.lua reads, and then the fields of each part.
func (e *encoder) order(o *order, parts []part) {
	window := o.rule.Window / micro
	if o.leased() {
		window = e.store.leases.length.Microseconds()
	}
	e.text = append(e.text, byte(o.rule.Kind), byte(o.verb))
	e.flags(o.shadow, o.manual)
	e.numbers(o.at, o.limit, o.cost, window)
	for i := range parts {
		if appendFields := parts[i].appendFields; appendFields != nil {
			appendFields(e, o)
		}
	}
}

func (e *encoder) calendar(o *order) { e.periods(o, o.rule.Calendar) }

func (e *encoder) anchor(o *order) { e.periods(o, o.rule.Anchored) }

func (e *encoder) rescale(o *order) { e.numbers(o.rule.Rescaled / micro) }

// periods writes the bounds of the three periods around the server's likely time.
func (e *encoder) periods(o *order, calendar *calendar.Calendar) {
	if calendar == nil {
		e.numbers(0, 0, 0, 0)
		return
	}
	start, end := calendar.Current(e.store.instant(o))
	from, _ := calendar.Bounds(start - 1)
	_, to := calendar.Bounds(end)
	e.numbers(from/micro, start/micro, end/micro, to/micro)
	if !o.manual {
		e.coveredFrom = max(e.coveredFrom, from/micro)
		e.coveredTo = min(e.coveredTo, to/micro)
	}
}

func (e *encoder) sliding(o *order) { e.numbers(o.rule.Segments) }

func (e *encoder) bucket(o *order) { e.numbers(o.rule.Refill, o.rule.SlowestRefill) }

func (e *encoder) amend(o *order) { e.numbers(o.change) }

func (e *encoder) bans(o *order) {
	e.flags(o.mayBan, o.provisional)
	e.numbers(longestBan(o.rule)/micro, int64(len(o.rule.Bans)))
	for _, ban := range o.rule.Bans {
		e.numbers(ban / micro)
	}
}

func longestBan(r *store.Rule) int64 {
	if len(r.Bans) == 0 {
		return 0
	}
	return slices.Max(r.Bans)
}

func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		text = binary.LittleEndian.AppendUint64(text, math.Float64bits(float64(n)))
	}
	return text
}

func number(text []byte, index int) int64 {
	return int64(math.Float64frombits(binary.LittleEndian.Uint64(text[8*index:])))
}

// wholeMicros rounds a wait up to the server's resolution, so that waiting it out is enough.
func wholeMicros(wait int64) int64 {
	if wait == store.Never {
		return wait
	}
	return (wait + micro - 1) / micro * micro
}
