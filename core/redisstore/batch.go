package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

var errClockSkew = errors.New("the server's clock keeps jumping by more than a calendar period")

// batch is one call of the script.
type batch struct {
	parts partSet
	// draft is nil once the batch has been encoded.
	*draft
	// calls and steps count what waits for the batch.
	calls, steps int
	// left is when the flight began. Its lane's lock guards over, which says that it has ended.
	left time.Time
	over bool

	// landed is closed when the fields below are set.
	landed chan struct{}
	err    error
	reply  []byte
	// answers says where each entry's outcome and record are in reply.
	answers []int
	// clock is the server's, in nanoseconds.
	clock int64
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

func newBatch(parts partSet) *batch {
	return &batch{parts: parts, draft: drafts.Get().(*draft), landed: make(chan struct{})}
}

func (b *batch) full() bool { return len(b.entries) >= fullBatch || b.steps >= fullRuns }

// add appends the steps of one call.
func (b *batch) add(steps []step) {
	for i := range steps {
		st := &steps[i]
		st.batch = b
		order, key := b.orderIndex(&st.order), b.keyIndex(st.id)
		single := len(steps) == 1 && st.repeatable()
		if open := b.open[key]; single && open >= 0 && b.entries[open].order == order {
			st.entry, st.place = open, b.entries[open].times
			b.entries[open].times++
			continue
		}
		st.entry, st.place = len(b.entries), 0
		b.entries = append(b.entries, entry{order: order, key: key, times: 1, following: len(steps) - 1 - i, receipt: st.receipt})
		if b.open[key] = -1; single {
			b.open[key] = st.entry
		}
	}
	if len(steps) > 1 {
		b.parts |= togetherPart
	}
	b.calls++
	b.steps += len(steps)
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
	b.parts |= partsFor(&d.orders[len(d.orders)-1])
	return len(d.orders) - 1
}

// onceCmd is never sent again after its reply is lost, whatever the client's retry settings.
type onceCmd struct{ *redis.StringCmd }

func (onceCmd) NoRetry() bool { return true }

// call runs a batch's script and returns its reply.
func (s *Store) call(ctx context.Context, client redis.UniversalClient, b *batch) ([]byte, error) {
	args, script := s.encode(b.parts, b.draft)
	b.answers = make([]int, len(b.entries))
	b.recycle()
	b.draft = nil

	cmd := onceCmd{redis.NewStringCmd(ctx, args...)}
	err := client.Process(ctx, cmd)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		cmd = onceCmd{redis.NewStringCmd(ctx, append([]any{"eval", script.text}, args[2:]...)...)}
		if err = client.Process(ctx, cmd); redis.HasErrorPrefix(err, "Error compiling script") {
			err = fmt.Errorf("the server must be Redis 7 or later, or Valkey: %w", err)
		}
	}
	if err != nil {
		return nil, err
	}
	reply, err := cmd.Bytes()
	if len(reply) == 8 {
		s.skew.Store(number(reply, 0)*micro - time.Now().UnixNano())
		return nil, errClockSkew
	}
	return reply, err
}

// land hands the outcome to the steps that wait.
func (b *batch) land(reply []byte, err error) {
	if b.err = err; err == nil {
		b.clock, b.reply = number(reply, 0)*micro, reply
		at := 8
		for i := range b.answers {
			b.answers[i] = at
			at += 1 + len(firstRecord(reply[at+1:]))
		}
	}
	close(b.landed)
}
