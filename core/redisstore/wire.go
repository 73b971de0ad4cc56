package redisstore

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/store"
)

// What the script and this package say to each other. Numbers are little-endian
// float64 unless noted, and times are microseconds, which a float64 holds exactly.
//
//	KEYS   the batch's keys, each once, and then any reply key
//	ARGV   the orders; the reply key's life in milliseconds, if there is one; and last the
//	       batch's number, what the "begin" sections read, and the entries
//	reply  the batch's number and the server's clock, then for each entry an outcome byte
//	       and the record as the entry left it; no entries if nothing was done

const micro = int64(time.Microsecond)

// replyHead is the size of the batch's number and the clock.
const replyHead = 2 * 8

// The store's own verbs.
const (
	// renew makes a lease last, and brings it back if Redis has lost it.
	renew store.Verb = 100
	// restore brings back what a record held when this instance last saw it.
	restore store.Verb = 101
	// inspect only finds out whether a record has been lost.
	inspect store.Verb = 102
)

// An outcome below these counts the takes that were granted.
const (
	outcomeFull   = 252 // the key is new, and the server has no room for it
	outcomeLost   = 253 // the record is not what this instance saw last; nothing was done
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
	line                                waiters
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
	seen      mark
	// other is what an Add or a restore brings.
	other *otherCount
}

// continues reports whether e is the whole call that first is, but for the nth key after it.
func (e *entry) continues(first *entry, n int) bool {
	return e.order == first.order && e.key == first.key+n && e.times == first.times && e.following == 0
}

// otherCount is use that Redis does not have: the table "other" of lua/absorb.lua. Instants are nanoseconds.
type otherCount struct {
	at, used, extra int64
	// ends is when the use has come back at the latest, and when is the server's clock as it was counted.
	ends, when    int64
	banEnd, level int64
	mark
	// kept is the whole use of the count that it comes from, as last written.
	kept int64
	// touched is the instant of its latest take, and aside has its notes of lua/definitions.lua.
	touched  int64
	aside    [len(asideNotes)]int64
	segments []store.Segment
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

// encode returns the command that runs a script on b. Its strings share one allocation.
func (s *Store) encode(b *batch) []any {
	d, script := b.draft, scriptOf(b.parts)
	e := &d.encoder
	*e = encoder{store: s, text: e.text[:0], ends: e.ends[:0], coveredTo: math.MaxInt64}
	for _, id := range d.keys {
		e.text = id.appendName(e.text, s.prefix)
		e.endArgument()
	}
	if b.replyKey != nil {
		e.text = append(e.text, b.replyKey.name...)
		e.endArgument()
	}
	keyCount := len(e.ends)
	var life time.Duration
	for i := range d.orders {
		e.order(&d.orders[i], script.parts)
		e.endArgument()
		life = max(life, s.replyLife(&d.orders[i]))
	}
	if b.replyKey != nil {
		e.text = strconv.AppendInt(e.text, life.Milliseconds(), 10)
		e.endArgument()
	}
	args := append(make([]any, 0, 4+len(e.ends)), "evalsha", script.hash, keyCount)
	text, start := string(e.text), 0
	for _, end := range e.ends {
		args = append(args, text[start:end])
		start = end
	}

	e.text = e.text[:0]
	e.numbers(b.number)
	if b.parts&calendarPart != 0 {
		e.numbers(e.coveredFrom, e.coveredTo)
	}
	e.entries(d)
	b.payload.text = bytes.Clone(e.text)
	return append(args, &b.payload)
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
// then any lease, receipt or other count, and the mark of each key. Whole calls that differ only
// in their adjacent keys go as one.
func (e *encoder) entries(d *draft) {
	inCall := false
	for rest := d.entries; len(rest) > 0; {
		first, keys := &rest[0], 1
		o := &d.orders[first.order]
		if !inCall && first.following == 0 && o.deciding() && !o.leased() {
			for keys < len(rest) && rest[keys].continues(first, keys) {
				keys++
			}
		}
		// Lua counts from 1.
		for _, n := range [...]int{first.order + 1, first.key + 1, first.key + keys, first.times, first.following} {
			e.text = binary.LittleEndian.AppendUint16(e.text, uint16(n))
		}
		switch {
		case o.leased():
			e.numbers(first.receipt.At, first.receipt.Used)
		case o.verb == store.Settle:
			e.numbers(first.receipt.At/micro, first.receipt.Used, first.receipt.Resets)
		case first.other != nil:
			e.other(first.other)
		}
		for i := range keys {
			e.numbers(rest[i].seen.generation, rest[i].seen.serial)
		}
		rest, inCall = rest[keys:], first.following > 0
	}
}

func (e *encoder) other(c *otherCount) {
	e.numbers(c.at/micro, c.used, c.extra, c.ends/micro, c.when/micro, c.banEnd/micro, c.level, c.generation, c.serial, c.kept)
	e.numbers(c.touched / micro)
	e.numbers(c.aside[:]...)
	e.text = binary.LittleEndian.AppendUint32(e.text, uint32(len(c.segments)*pairSize))
	for _, segment := range c.segments {
		e.numbers(segment.Start/micro, segment.Permits)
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

// definition writes a number that differs between two ways of cutting time into windows.
// It is odd for a calendar, which is known by where it puts one instant of the past.
func (e *encoder) definition(o *order) {
	const (
		sampleInstant = 1_720_000_000e9 // in July 2024
		prime         = 2_147_483_629
	)
	sum, odd := o.rule.Window/micro%prime, int64(0)
	if o.rule.Calendar != nil {
		start, _ := o.rule.Calendar.Bounds(sampleInstant)
		sum, odd = sum+start/micro, 1
	}
	e.numbers(2*(1+sum%prime) + odd)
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
