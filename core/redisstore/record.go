package redisstore

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/penstock-go/penstock/core/store"
)

// record is a key's value, as docs/redis.md describes it: a head, a penalty and a stamp
// unless an older release wrote it, any notes, and a sliding window's segments.
type record []byte

const (
	recordHead  = 4*8 + 2
	penaltySize = 5 * 8
	// pairSize is that of a note or a segment.
	pairSize = 2 * 8
)

// firstRecord is the record at the start of text.
func firstRecord(text []byte) record {
	return text[:recordHead+8*int(binary.LittleEndian.Uint16(text[recordHead-2:]))]
}

// expires is the instant at which the key may go, or 0 if there is no key.
func (r record) expires() int64 { return number(r, 3) * micro }

func (r record) hasPenalty() bool { return (len(r)-recordHead)%pairSize != 0 }

// penalty has the record's generation as its Resets.
func (r record) penalty() store.Penalty {
	if !r.hasPenalty() {
		return store.Penalty{}
	}
	text := r[recordHead:]
	return store.Penalty{Until: number(text, 0) * micro, Level: number(text, 1), Pending: number(text, 2), Resets: number(text, 3)}
}

// mark tells one writing of a key's record from any other. lua/record.lua explains it.
type mark struct{ generation, serial int64 }

// generationStep is GENERATION_STEP in lua/record.lua.
const generationStep = 1024

// sameOrigin reports whether two marks are of one record, perhaps with resets in between.
func (m mark) sameOrigin(other mark) bool {
	return m.generation/generationStep == other.generation/generationStep
}

// mark is zero if there is no key.
func (r record) mark() mark {
	if !r.hasPenalty() {
		return mark{}
	}
	return mark{number(r[recordHead:], 3), number(r[recordHead:], 4)}
}

// used is the use as it was last written, whatever has come back since.
func (r record) used() int64 { return number(r, 1) }

// banLeft is the time from now to the end of the key's ban, or 0.
func (r record) banLeft(now int64) int64 { return max(r.penalty().Until-now, 0) }

// pairs splits what follows the penalty. A note ends in a zero byte, and a segment never does.
func (r record) pairs() (notes, segments []byte) {
	text := r[recordHead:]
	if r.hasPenalty() {
		text = text[penaltySize:]
	}
	end := 0
	for end < len(text) && text[end+pairSize-1] == 0 {
		end += pairSize
	}
	return text[:end], text[end:]
}

// touched is the instant of the latest take, or 0 if an older release wrote the record.
func (r record) touched() int64 {
	notes, _ := r.pairs()
	if len(notes) == 0 {
		return 0
	}
	return (-1 - number(notes, 0)) * micro
}

// note returns one of the named numbers of lua/record.lua, or 0.
func (r record) note(name string) int64 {
	notes, _ := r.pairs()
	for pair := range slices.Chunk(notes, pairSize) {
		if string(bytes.TrimRight(pair[8:], "\x00")) == name {
			return -1 - number(pair, 0)
		}
	}
	return 0
}

// state is the key's count without its newest permits, which later takes of the same run were granted.
func (r record) state(kind store.Kind, logs *store.Logs, newest int64) store.State {
	state := store.State{At: number(r, 0) * micro, Used: number(r, 1) - newest}
	extra := number(r, 2)
	if kind == store.SlidingWindow {
		state.Used -= r.note("spent") // only a longer version counts those: see lua/lengths.lua
	}
	switch {
	case state.Used == 0:
	case kind == store.FixedWindow:
		state.Extra = extra
	case kind == store.TokenBucket:
		state.Extra = extra * micro
	case kind == store.SlidingWindow:
		_, text := r.pairs()
		text = text[r.note("older")*pairSize:]
		segments := make([]store.Segment, len(text)/pairSize)
		for i := range segments {
			segments[i] = store.Segment{Start: number(text, 2*i) * micro, Permits: number(text, 2*i+1)}
		}
		segments[len(segments)-1].Permits -= newest
		logs.Attach(&state, store.Log{Segments: segments, Debt: extra})
	}
	return state
}

// newestSegment is the start of the last segment of a sliding window that has use.
func (r record) newestSegment() int64 { return number(r[len(r)-pairSize:], 0) * micro }
