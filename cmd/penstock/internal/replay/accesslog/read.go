package accesslog

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"
	"unicode/utf8"
)

// DefaultReorder is how far out of order lines may be, unless Options say otherwise.
const DefaultReorder = 3 * time.Minute

const (
	// At least fewestHeld entries are held back for sorting, whatever time they span, and at most mostHeld.
	fewestHeld, mostHeld = 50_000, 1_000_000
	// block is how many entries are allocated, and handed on, at once.
	block = 1024
	// mostLate is how many late lines one batch may have. They all fall on one
	// instant, so more would make up a burst that never was.
	mostLate = 200

	examplesKept, exampleLength = 5, 120
)

// Options say what to read from the lines.
type Options struct {
	Extras []Extra
	Fields Fields
	// Reorder is how much earlier than the lines before it a line may be.
	Reorder time.Duration
}

// Summary is what reading found, apart from the entries.
type Summary struct {
	// Skipped lines could not be read. Late ones were too far out of order to be
	// put in their place, and have the time that the logs had reached.
	Skipped, Late Lines
	// LateBy is the longest that a line was moved.
	LateBy time.Duration
	Seen   Seen
}

// Lines counts lines, and keeps the first few.
type Lines struct {
	Count int64
	First []Line
}

// Line is a line that something is wrong with.
type Line struct {
	Log    string `json:"log"`
	Number int64  `json:"line"`
	Reason string `json:"reason"`
	// Text is how the line starts.
	Text string `json:"text,omitempty"`
}

// reader merges logs by time. It holds entries back, in order, until no log can have an earlier one.
type reader struct {
	Summary
	parser  *parser
	reorder int64
	deliver func([]*Entry) error

	held     []timed
	released int64 // the time of the last entry that was handed on
	spare    []Entry
	sortRoom []timed
}

// Read calls deliver with all the entries of the logs, in order of time, and
// stops at its first error. The entries are deliver's to keep.
func Read(logs []Log, o Options, deliver func([]*Entry) error) (Summary, error) {
	r := &reader{parser: newParser(o), reorder: int64(o.Reorder), deliver: deliver}
	err := r.read(logs)
	r.Seen = *r.parser.seen
	return r.Summary, err
}

func (r *reader) read(logs []Log) error {
	var open []*source
	for _, log := range logs {
		s, err := newSource(log)
		if err != nil {
			return err
		}
		s.waiting, err = r.readBatch(s, nil, block)
		if err != nil {
			return err
		}
		if len(s.waiting) > 0 {
			s.floor = min(s.waiting[0].time, r.floorAfter(s.waiting))
			open = append(open, s)
		}
	}
	var batch []timed
	for len(open) > 0 {
		s := slices.MinFunc(open, func(a, b *source) int { return cmp.Compare(a.floor, b.floor) })
		err := r.release(r.due(s.floor))
		if err != nil {
			return err
		}
		// A merge may move all that is held, so batches grow with it.
		if s.waiting != nil {
			batch, s.waiting = s.waiting, nil
		} else if batch, err = r.readBatch(s, batch[:0], max(block, len(r.held)/16)); err != nil {
			return err
		}
		if s.ended {
			open = slices.DeleteFunc(open, func(other *source) bool { return other == s })
		} else {
			s.floor = r.floorAfter(batch)
		}
		if err := r.catchUp(s, batch); err != nil {
			return err
		}
		r.merge(batch)
	}
	return r.release(len(r.held))
}

// readBatch reads up to size entries, and sorts them.
func (r *reader) readBatch(s *source, batch []timed, size int) ([]timed, error) {
	for len(batch) < size {
		line, tooLong := s.next()
		if line == nil {
			break
		}
		if len(r.spare) == 0 {
			r.spare = make([]Entry, block)
		}
		e, err := &r.spare[0], errTooLong
		if !tooLong {
			err = r.parser.parse(line, e)
		}
		if err == nil {
			e.line, r.spare = s.line, r.spare[1:]
			batch = append(batch, timed{e.Time, e})
			continue
		}
		r.Skipped.Count++
		if r.Skipped.Count <= examplesKept {
			r.Skipped.First = append(r.Skipped.First, Line{s.name, s.line, err.Error(), startOf(line)})
		}
	}
	if err := s.lines.Err(); err != nil {
		return nil, fmt.Errorf("%s is damaged after line %d: %w", s.name, s.line, err)
	}
	r.sortRoom = slices.Grow(r.sortRoom[:0], len(batch))
	sortByTime(batch, r.sortRoom[:len(batch)])
	// An entry dated far ahead is held for long, and must not keep its whole block alive.
	for i := len(batch) - 1; i > 0 && batch[i].time > batch[len(batch)/2].time+int64(time.Hour); i-- {
		batch[i].entry = batch[i].entry.clone()
	}
	return batch, nil
}

// startOf returns the first bytes of a line, and does not cut a character in two.
func startOf(line []byte) string {
	end := min(len(line), exampleLength)
	for end < len(line) && end > exampleLength-utf8.UTFMax && !utf8.RuneStart(line[end]) {
		end--
	}
	return string(line[:end])
}

// floorAfter goes by the median, so that a line with a wild date does not make all that follow it late.
func (r *reader) floorAfter(batch []timed) int64 { return batch[len(batch)/2].time - r.reorder }

// due is how many of the held entries can go, if none will come before floor.
func (r *reader) due(floor int64) int {
	settled := sort.Search(len(r.held), func(i int) bool { return r.held[i].time >= floor })
	return max(min(settled, len(r.held)-fewestHeld), len(r.held)-mostHeld, 0)
}

func (r *reader) release(n int) error {
	for part := range slices.Chunk(r.held[:n], block) {
		entries := make([]*Entry, len(part))
		for i := range part {
			entries[i] = part[i].entry
		}
		r.released = part[len(part)-1].time
		clear(part)
		if err := r.deliver(entries); err != nil {
			return err
		}
	}
	r.held = r.held[n:]
	return nil
}

// catchUp moves the entries that are too late for their place to the present.
func (r *reader) catchUp(s *source, batch []timed) error {
	late := batch[:sort.Search(len(batch), func(i int) bool { return batch[i].time >= r.released })]
	if len(late) > mostLate {
		first := slices.MinFunc(late, func(a, b timed) int { return cmp.Compare(a.entry.line, b.entry.line) })
		return fmt.Errorf("%s:%d: the log goes back in time, to %s from beyond %s. If it is several logs joined, name each on its own, "+
			"in any order; otherwise raise --reorder (which holds at most %d lines) or sort it",
			s.name, first.entry.line, stamp(first.time), stamp(r.released), mostHeld)
	}
	for i, t := range late {
		by := time.Duration(r.released - t.time)
		r.Late.Count++
		if r.Late.Count <= examplesKept {
			r.Late.First = append(r.Late.First, Line{Log: s.name, Number: t.entry.line, Reason: "it is dated " + stamp(t.time)})
		}
		r.LateBy = max(r.LateBy, by)
		late[i].time, t.entry.Time = r.released, r.released
	}
	return nil
}

func stamp(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339) }

// merge adds a sorted batch to what is held, from the back, and behind entries of the same time.
func (r *reader) merge(batch []timed) {
	old := len(r.held)
	r.held = append(r.held, batch...)
	for to, next := len(r.held)-1, len(batch)-1; next >= 0; to-- {
		if old > 0 && r.held[old-1].time > batch[next].time {
			old--
			r.held[to] = r.held[old]
		} else {
			r.held[to] = batch[next]
			next--
		}
	}
}
