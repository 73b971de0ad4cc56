package redisstore

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// What batch.lua and this package say to each other. Numbers are little-endian
// float64 unless noted, and times are microseconds, which a float64 holds exactly.
//
//	KEYS      the batch's keys, each once
//	ARGV      the orders, and last the span of the server's clock that their calendars cover, followed by the entries
//	reply     the server's clock, then for each entry an outcome byte and the record as it left it;
//	          only the clock, with nothing done, if the calendars do not cover it

const micro = int64(time.Microsecond)

// renew is the store's own verb. It makes a lease last, and brings it back if Redis has lost it.
const renew = store.Block + 1

// An outcome below these counts the takes that were granted.
const (
	outcomeFits   = 254 // but was not charged
	outcomeBanned = 255 // a ban started
)

// order is an operation without its key and receipt. Many entries of a batch share one.
type order struct {
	rule *store.Rule
	// at is the manual clock's instant in microseconds, if manual.
	at          int64
	limit, cost int64
	// change is what Settle adds to the cost, or the microseconds of a Block.
	change                              int64
	verb                                store.Verb
	manual, shadow, mayBan, provisional bool
}

// hasReceipt reports whether the script may need the operation's receipt.
func (o *order) hasReceipt() bool { return o.leased() || o.verb > store.Check }

// entry asks for an order on a key.
type entry struct {
	order, key int
	// times is above 1 for a run of equal takes, which the script grants together.
	times int
	// following counts the later entries of the same call.
	following int
	receipt   store.Receipt
}

// span is a stretch of the server's clock, in microseconds.
type span struct{ from, to int64 }

func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		text = binary.LittleEndian.AppendUint64(text, math.Float64bits(float64(n)))
	}
	return text
}

func number(text []byte, index int) int64 {
	return int64(math.Float64frombits(binary.LittleEndian.Uint64(text[8*index:])))
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// encode returns the command that runs script on d. Its strings share one allocation.
func (s *Store) encode(script *script, d *draft) []any {
	endArgument := func(text []byte) { d.text, d.ends = text, append(d.ends, len(text)) }
	for _, id := range d.keys {
		endArgument(id.appendName(d.text, s.prefix))
	}
	covered := span{0, math.MaxInt64}
	for i := range d.orders {
		endArgument(s.appendOrder(d.text, &d.orders[i], &covered))
	}
	endArgument(d.appendEntries(appendNumbers(d.text, covered.from, covered.to)))

	args := append(make([]any, 0, 3+len(d.ends)), "evalsha", script.hash, len(d.keys))
	text, start := string(d.text), 0
	for _, end := range d.ends {
		args, start = append(args, text[start:end]), end
	}
	return args
}

// appendEntries writes for each entry, as uint16, its order, its first and last key, times and following,
// and then its receipt if it has one. Whole calls that differ only in their adjacent keys go as one.
func (d *draft) appendEntries(text []byte) []byte {
	inCall := false
	for rest := d.entries; len(rest) > 0; {
		e, o, keys := rest[0], &d.orders[rest[0].order], 1
		if !inCall && e.following == 0 && !o.hasReceipt() {
			for keys < len(rest) && rest[keys] == (entry{order: e.order, key: e.key + keys, times: e.times}) {
				keys++
			}
		}
		// Lua counts from 1.
		for _, n := range [...]int{e.order + 1, e.key + 1, e.key + keys, e.times, e.following} {
			text = binary.LittleEndian.AppendUint16(text, uint16(n))
		}
		if o.hasReceipt() {
			if !o.leased() { // a lease's id is no instant
				e.receipt.At /= micro
			}
			text = appendNumbers(text, e.receipt.At, e.receipt.Used, e.receipt.Resets)
		}
		rest, inCall = rest[keys:], e.following > 0
	}
	return text
}

// appendOrder sends a calendar as the three periods around the server's likely
// time, and narrows covered to them.
func (s *Store) appendOrder(text []byte, o *order, covered *span) []byte {
	r := o.rule
	window, longestBan := r.Window/micro, int64(0)
	if o.leased() {
		window = s.leases.length.Microseconds()
	}
	if len(r.Bans) > 0 {
		longestBan = slices.Max(r.Bans) / micro
	}
	text = append(text, byte(r.Kind), byte(o.verb))
	text = appendNumbers(text, o.limit, o.cost, window, r.Segments, r.Refill, r.SlowestRefill)
	if *o == (order{rule: r, verb: o.verb, limit: o.limit, cost: o.cost}) && r.Calendar == nil && len(r.Bans) == 0 {
		return text // the rest would be zeros, which take the script time to read
	}
	text = append(text, flag(o.shadow), flag(o.mayBan), flag(o.provisional), flag(o.manual), flag(r.Calendar != nil))
	text = appendNumbers(text, o.at, o.change, longestBan)
	if r.Calendar != nil {
		now := o.at * micro
		if !o.manual {
			now = time.Now().UnixNano() + s.skew.Load()
		}
		start, end := r.Calendar.Current(now)
		from, _ := r.Calendar.Bounds(start - 1)
		_, to := r.Calendar.Bounds(end)
		text = appendNumbers(text, from/micro, start/micro, end/micro, to/micro)
		if !o.manual {
			*covered = span{max(covered.from, from/micro), min(covered.to, to/micro)}
		}
	}
	for _, ban := range r.Bans {
		text = appendNumbers(text, ban/micro)
	}
	return text
}

// record is a key's value: at, used, extra and expires, a uint16 that counts
// the numbers to follow, a penalty if that count is odd, and a sliding window's segments.
type record []byte

const (
	recordHead  = 4*8 + 2
	penaltySize = 5 * 8
	segmentSize = 2 * 8
)

// firstRecord is the record at the start of text.
func firstRecord(text []byte) record {
	return text[:recordHead+8*int(binary.LittleEndian.Uint16(text[recordHead-2:]))]
}

func (r record) penalised() bool { return (len(r)-recordHead)%segmentSize != 0 }

func (r record) penalty() store.Penalty {
	if !r.penalised() {
		return store.Penalty{}
	}
	text := r[recordHead:]
	return store.Penalty{
		Until: number(text, 0) * micro, Level: number(text, 1), Pending: number(text, 2),
		Resets: number(text, 3), WipedUntil: number(text, 4) * micro,
	}
}

// banLeft is the time from now to the end of the key's ban, or 0.
func (r record) banLeft(now int64) int64 { return max(r.penalty().Until-now, 0) }

// state is the key's count without its newest permits, which later takes of the same run were granted.
func (r record) state(kind algorithm.Kind, logs *store.Logs, newest int64) store.State {
	state := store.State{At: number(r, 0) * micro, Used: number(r, 1) - newest}
	extra := number(r, 2)
	switch {
	case state.Used == 0:
	case kind == store.FixedWindow:
		state.Extra = extra
	case kind == store.TokenBucket:
		state.Extra = extra * micro
	case kind == store.SlidingWindow:
		text := r[recordHead:]
		if r.penalised() {
			text = text[penaltySize:]
		}
		segments := make([]store.Segment, len(text)/segmentSize)
		for i := range segments {
			segments[i] = store.Segment{Start: number(text, 2*i) * micro, Permits: number(text, 2*i+1)}
		}
		segments[len(segments)-1].Permits -= newest
		logs.Attach(&state, store.Log{Segments: segments, Debt: extra})
	}
	return state
}

// newestSegment is the start of the last segment of a sliding window that has use.
func (r record) newestSegment() int64 { return number(r[len(r)-segmentSize:], 0) * micro }

// wholeMicros rounds a wait up to the server's resolution, so that waiting it out is enough.
func wholeMicros(wait int64) int64 {
	if wait == store.Never {
		return wait
	}
	return (wait + micro - 1) / micro * micro
}
