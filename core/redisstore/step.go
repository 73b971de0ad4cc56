package redisstore

import (
	"math/rand/v2"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// task is an order for one key.
type task struct {
	order
	id      keyID
	receipt store.Receipt
}

// step is one operation on its way to Redis and back.
type step struct {
	task
	// op is the caller's, and nil in the store's own steps.
	op *store.Op

	// The step is take number place, from 0, of an entry of a batch.
	batch        *batch
	entry, place int

	err    error
	record record
	// now is the instant that decided, in nanoseconds.
	now int64
	// later counts the permits in record that went to later takes of the entry.
	later                     int64
	fits, charged, banStarted bool
	// epoch is that of the refusal cache before the step was sent.
	epoch uint64
}

func (st *step) prepare(op *store.Op, at time.Time) {
	st.op, st.id = op, identify(op.Rule.Budget, op.Key)
	st.order = order{
		rule: op.Rule, verb: op.Verb, limit: op.Limit, cost: op.Cost,
		shadow: op.Shadow, mayBan: op.MayBan, provisional: op.Provisional,
	}
	if !at.IsZero() {
		st.manual, st.at = true, at.UnixMicro()
	}
	switch {
	case op.Verb == store.Settle:
		st.change, st.receipt = op.Actual-op.Cost, op.Receipt
	case op.Verb == store.Unban:
		st.change = longestMemory(op) / micro
	case op.Verb == store.Reset:
		// A reset wipes what any tier would still count.
		st.change, st.rule, st.limit = longestMemory(op)/micro, op.Rule.Slowest(), 0
	case op.Verb == store.Block:
		st.change = wholeMicros(min(op.Actual, algorithm.LongestWait)) / micro
	case op.Verb == store.Take && st.leased():
		// A lease's id is 104 random bits, in two numbers that the script holds exactly.
		st.receipt = store.Receipt{At: rand.Int64N(1 << 52), Used: rand.Int64N(1 << 52)}
	}
}

// longestMemory bounds how long a key's use and ban, debt and blocks aside, can matter.
func longestMemory(op *store.Op) int64 {
	span := 2 * op.Rule.Window // a calendar's periods differ in length
	if op.Rule.Kind == store.TokenBucket {
		span = op.Rule.Slowest().Span(op.Limit, 0)
	}
	return min(span+2*longestBan(op.Rule), algorithm.LongestWait)
}

// repeatable reports whether a run of this order can be granted in one sum.
func (o *order) repeatable() bool {
	return o.verb == store.Take && !o.mayBan && !o.provisional && !o.leased()
}

// await waits for the step's batch, and reads the step's part of the answer.
func (st *step) await() {
	b := st.batch
	<-b.landed
	st.fits, st.charged, st.banStarted, st.later = false, false, false, 0
	if st.err = b.err; st.err != nil {
		return
	}
	answer := b.reply[b.answers[st.entry]:]
	st.record, st.now = firstRecord(answer[1:]), b.clock
	if st.manual {
		st.now = st.at * micro
	}
	switch outcome := int(answer[0]); {
	case outcome == outcomeBanned:
		st.banStarted = true
	case outcome == outcomeFits:
		st.fits = true
	case outcome > st.place:
		st.fits, st.charged, st.later = true, true, int64(outcome-st.place-1)*st.cost
	}
}

// count is the key's state after the step, up to date.
func (st *step) count(logs *store.Logs) store.State {
	state := st.record.state(st.rule.Kind, logs, st.later)
	st.rule.Advance(&state, logs, st.limit, st.now)
	return state
}

// describe fills in the result of a Take or Check, and the receipt of a charge.
func (st *step) describe() {
	var logs store.Logs
	state, op := st.count(&logs), st.op
	op.Result = store.Result{Fits: st.fits, BanStarted: st.banStarted, BanLeft: st.record.banLeft(st.now)}
	op.Describe(&state, &logs, st.now)
	op.Wait, op.ResetIn = wholeMicros(op.Wait), wholeMicros(op.ResetIn)
	switch {
	case !st.charged:
		op.Receipt = store.Receipt{At: state.At}
	case st.leased():
		op.Receipt = st.receipt
	case st.rule.Kind == store.SlidingWindow:
		op.Receipt = store.Receipt{At: st.record.newestSegment(), Resets: st.record.penalty().Resets}
	default:
		op.Receipt = store.Receipt{At: state.At, Used: state.Used, Resets: st.record.penalty().Resets}
	}
}

// describeSettled fills in the result of a Settle.
func (st *step) describeSettled() {
	var logs store.Logs
	op := st.op
	op.BanLeft, op.BanStarted = st.record.banLeft(st.now), st.banStarted
	if !st.leased() {
		op.Used = max(st.count(&logs).Used-st.record.penalty().Pending, 0)
	}
}

// undoing is the step that takes back a Take.
func (st *step) undoing(receipt store.Receipt) step {
	undo := step{task: st.task}
	undo.verb, undo.change, undo.receipt, undo.mayBan = store.Settle, -st.cost, receipt, false
	return undo
}
