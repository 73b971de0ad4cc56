package redisstore

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed batch.lua
var scriptBody string

type script struct{ text, hash string }

func newScript(firstLine string) *script {
	text := firstLine + "\n" + scriptBody
	return &script{text, redis.NewScript(text).Hash()}
}

// A full server refuses the first script before it starts, never halfway. The
// second runs there too, so that permits can still be returned and renewed.
var (
	usualScript      = newScript("#!lua")
	fullMemoryScript = newScript("#!lua flags=allow-oom")
)

var errClockSkew = errors.New("the server's clock keeps jumping by more than a calendar period")

// batch is one call of the script.
type batch struct {
	script  *script
	keys    []keyID
	orders  []order
	entries []entry
	// steps counts the steps that wait for the batch.
	steps int
	// left is when the flight began. Its lane's lock guards over, which says that it has ended.
	left time.Time
	over bool

	// landed is closed when the fields below are set.
	landed chan struct{}
	err    error
	// answers holds an outcome and a record for each entry.
	answers [][]byte
	// clock is the server's, in nanoseconds.
	clock int64
}

func newBatch(script *script, size int) *batch {
	return &batch{
		script: script, landed: make(chan struct{}),
		keys: make([]keyID, 0, size), entries: make([]entry, 0, size),
	}
}

func (b *batch) full() bool { return len(b.entries) >= fullBatch || b.steps >= fullRuns }

// lone reports whether the batch holds just one call.
func (b *batch) lone() bool { return b.steps == b.entries[0].following+1 }

// place is where a batch has a key, and the latest entry on it.
type place struct {
	key, entry int
	// open says that the entry is a whole call, which an equal one may join.
	open bool
}

// add appends the steps of one call.
func (b *batch) add(steps []step, places map[keyID]place) {
	for i := range steps {
		st := &steps[i]
		st.batch = b
		order := b.orderIndex(&st.order)
		p, known := places[st.id]
		single := len(steps) == 1 && st.repeatable()
		if known && single && p.open && b.entries[p.entry].order == order {
			st.entry, st.place = p.entry, b.entries[p.entry].times
			b.entries[p.entry].times++
			continue
		}
		if !known {
			p.key = len(b.keys)
			b.keys = append(b.keys, st.id)
		}
		st.entry, st.place = len(b.entries), 0
		b.entries = append(b.entries, entry{order: order, key: p.key, times: 1, following: len(steps) - 1 - i, receipt: st.receipt})
		places[st.id] = place{p.key, st.entry, single}
	}
	b.steps += len(steps)
}

// orderIndex looks only a short way back: an order sent twice costs little.
func (b *batch) orderIndex(o *order) int {
	for i := len(b.orders) - 1; i >= max(len(b.orders)-8, 0); i-- {
		if b.orders[i] == *o {
			return i
		}
	}
	b.orders = append(b.orders, *o)
	return len(b.orders) - 1
}

// onceCmd is never sent again after its reply is lost, whatever the client's retry settings.
type onceCmd struct{ *redis.StringCmd }

func (onceCmd) NoRetry() bool { return true }

// call runs a batch's script and returns its reply.
func (s *Store) call(ctx context.Context, client redis.UniversalClient, b *batch) ([]byte, error) {
	args := append(make([]any, 0, 4+len(b.keys)+len(b.orders)), "evalsha", b.script.hash, len(b.keys))
	args = append(keyNames(s.prefix, b.keys, args), nil)
	entriesAt, covered := len(args)-1, span{0, math.MaxInt64}
	for i := range b.orders {
		args = append(args, s.encodeOrder(&b.orders[i], &covered))
	}
	args[entriesAt] = b.appendEntries(appendNumbers(make([]byte, 0, 64), covered.from, covered.to))

	cmd := onceCmd{redis.NewStringCmd(ctx, args...)}
	err := client.Process(ctx, cmd)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		cmd = onceCmd{redis.NewStringCmd(ctx, append([]any{"eval", b.script.text}, args[2:]...)...)}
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
		b.clock, reply = number(reply, 0)*micro, reply[8:]
		b.answers = make([][]byte, len(b.entries))
		for i := range b.answers {
			record, rest := cutRecord(reply[1:])
			b.answers[i], reply = reply[:1+len(record)], rest
		}
	}
	close(b.landed)
}
