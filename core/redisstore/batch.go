package redisstore

import (
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// batch is one call of the script.
type batch struct {
	lane *lane
	// parts are those of the script, and ordersParts those of them that the orders brought.
	parts, ordersParts partSet
	// begun is by sinceStart. One reading of the clock serves all the steps.
	begun time.Duration
	// draft is nil once the batch has been encoded.
	*draft
	// calls and steps count what waits for the batch, and size counts its entries.
	calls, steps, size int
	// writes says that the batch must not be carried out twice.
	writes bool

	// These are set when the flight begins. A batch without a reply key has the number 1.
	left     time.Time
	replyKey *replyKey
	number   int64
	payload  payload

	// landed is closed when answer and inDoubt are set.
	landed chan struct{}
	answer answer
	// inDoubt says that the answer is an error, and that Redis may carry out the batch all the same.
	inDoubt bool

	// The lane's lock guards what follows. over says that the flight has ended.
	over bool
	// fate is what Redis really did with the batch, once that is known.
	fate *answer
	// orphans are the steps whose callers have left before then.
	orphans []step
}

// answer is a batch's reply, or else an error.
type answer struct {
	err   error
	reply []byte
	// offsets says where each entry's outcome and record are in reply.
	offsets []int
	// clock is the server's, in nanoseconds.
	clock int64
	// received is by sinceStart.
	received time.Duration
}

func (b *batch) parse(reply []byte, received time.Duration) answer {
	a := answer{reply: reply, offsets: make([]int, b.size), clock: number(reply, 1) * micro, received: received}
	at := replyHead
	for i := range a.offsets {
		a.offsets[i] = at
		at += 1 + len(firstRecord(reply[at+1:]))
	}
	return a
}

// draft is what a batch asks for. Drafts are used again, as each collection
// that their garbage would bring on has to scan every waiting caller.
type draft struct {
	keys    []keyID
	orders  []order
	entries []entry
	// open is each key's latest entry if that is a whole call, which an equal one may join, or else -1.
	open    []int
	encoder encoder
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func (d *draft) recycle() {
	clear(d.orders) // they point to rules
	*d = draft{d.keys[:0], d.orders[:0], d.entries[:0], d.open[:0], encoder{text: d.encoder.text, ends: d.encoder.ends}}
	drafts.Put(d)
}

func (l *lane) newBatch() *batch {
	return &batch{lane: l, begun: sinceStart(), number: 1, draft: drafts.Get().(*draft), landed: make(chan struct{})}
}

func (b *batch) full() bool { return b.size >= fullBatch || b.steps >= fullRuns }

// add appends the steps of one call, after any records that they have to restore.
func (b *batch) add(steps []step) {
	for i := range steps {
		if st := &steps[i]; st.restoring && st.seen != nil {
			o := order{rule: st.rule, verb: restore, limit: st.limit, manual: st.manual, at: st.at}
			b.appendEntry(entry{order: b.orderIndex(&o), key: b.keyIndex(st.id), times: 1, other: st.seen.count(&o)})
		}
	}
	for i := range steps {
		st := &steps[i]
		st.batch = b
		b.writes = b.writes || (st.verb != store.Check && st.verb != inspect) || st.mayBan
		e := entry{
			order: b.orderIndex(&st.order), key: b.keyIndex(st.id), times: 1, following: len(steps) - 1 - i,
			receipt: st.receipt, seen: st.expected(b.begun), other: st.added(),
		}
		single := len(steps) == 1 && st.repeatable()
		if open := b.open[e.key]; single && open >= 0 && b.entries[open].takesIn(&e) {
			st.entry, st.place = open, b.entries[open].times
			b.entries[open].times++
			continue
		}
		st.entry, st.place = b.size, 0
		b.appendEntry(e)
		if single {
			b.open[e.key] = st.entry
		}
	}
	if len(steps) > 1 {
		b.parts |= togetherPart
	}
	b.calls++
	b.steps += len(steps)
}

func (b *batch) appendEntry(e entry) {
	b.entries = append(b.entries, e)
	b.open[e.key] = -1
	b.size++
}

// takesIn reports whether a take of the same key can join e's run.
func (e *entry) takesIn(next *entry) bool {
	return e.order == next.order && e.seen.generation == next.seen.generation && (e.seen.serial > 0) == (next.seen.serial > 0)
}

// keyIndex searches the keys one by one, which at a batch's size is faster than a map.
func (d *draft) keyIndex(id keyID) int {
	if i := slices.Index(d.keys, id); i >= 0 {
		return i
	}
	d.keys, d.open = append(d.keys, id), append(d.open, -1)
	return len(d.keys) - 1
}

// orderIndex looks only a short way back: an order sent twice costs little.
func (b *batch) orderIndex(o *order) int {
	d := b.draft
	for i := len(d.orders) - 1; i >= max(len(d.orders)-8, 0); i-- {
		if d.orders[i] == *o {
			return i
		}
	}
	d.orders = append(d.orders, *o)
	b.require(partsFor(&d.orders[len(d.orders)-1]))
	return len(d.orders) - 1
}

// require adds the parts of one order. Once orders differ in their parts, the batch gets all that
// such batches have needed. Otherwise every mix would be a script, here and in Redis, without end.
func (b *batch) require(set partSet) {
	if b.ordersParts != 0 && b.ordersParts != set {
		set |= b.ordersParts
		set |= partSet(b.lane.store.mixedParts.Or(uint32(set)))
	}
	b.ordersParts = set
	b.parts |= set
}

// failLocked answers a batch that will never leave.
func (b *batch) failLocked(cause error) {
	b.answer = answer{err: notSent(cause)}
	b.lane.learnLocked(b, &b.answer)
	close(b.landed)
}
