package redisstore

import (
	"context"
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
	// other is what an Add brings. It is not changed once it is set.
	other *otherCount
	// restoring has the key's record restored first, as Redis was found to have lost it.
	restoring bool
	// recorded is store.Op.Recorded.
	recorded func(permits, used int64)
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
	// now is the instant that decided, and clock is the server's, in nanoseconds.
	now, clock int64
	// received is by sinceStart.
	received time.Duration
	// later counts the permits in record that went to later takes of the entry.
	later                     int64
	fits, charged, banStarted bool
	// seen is the key's latest answer from before the step was sent, or nil.
	seen        *sighting
	fromBacklog bool
	// watched says that a release of the key's permits will be heard of.
	watched bool
}

func (st *step) prepare(op *store.Op, at time.Time) {
	st.op, st.id = op, identify(op.Rule.Budget, op.Key)
	st.order = order{
		rule: op.Rule, verb: op.Verb, limit: op.Limit, cost: op.Cost,
		shadow: op.Shadow, mayBan: op.MayBan, provisional: op.Provisional, line: lineOf(op),
	}
	st.recorded = op.Recorded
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
	case op.Verb == store.Add && !st.leased():
		st.change, st.receipt = op.Actual, op.Receipt
	case (op.Verb == store.Take || op.Verb == store.Add) && st.leased():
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
	return o.verb == store.Take && !o.mayBan && !o.provisional && !o.leased() && o.line.queued == 0
}

// await waits for the step's batch, and reads the step's part of the answer.
func (st *step) await(ctx context.Context) {
	b := st.batch
	if done := ctx.Done(); done == nil {
		<-b.landed
	} else {
		select {
		case <-b.landed:
		case <-done:
			st.read(&answer{err: ctx.Err()})
			return
		}
	}
	st.read(&b.answer)
}

// read takes the step's part of its batch's answer.
func (st *step) read(a *answer) {
	st.fits, st.charged, st.banStarted, st.later = false, false, false, 0
	st.err = a.err
	if st.err != nil {
		return
	}
	text := a.reply[a.offsets[st.entry]:]
	st.record, st.now, st.clock, st.received = firstRecord(text[1:]), a.clock, a.clock, a.received
	if st.manual {
		st.now = st.at * micro
	}
	switch outcome := int(text[0]); {
	case outcome == outcomeLost:
		st.err = errLost
	case outcome == outcomeFull:
		st.err = errFull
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
	op.Watched = st.watched
	if st.line.engine != 0 && !op.Fits && op.Wait == 0 && op.Cost <= op.Limit-op.Used {
		op.Wait = yieldWait
	}
	if op.Provisional {
		op.Pending = min(st.record.penalty().Pending, op.Used)
	}
	op.Receipt = st.receiptFor(&state)
}

// receiptFor is the receipt of a Take that left the key in that state.
func (st *step) receiptFor(state *store.State) store.Receipt {
	switch {
	case !st.charged:
		return store.Receipt{At: state.At}
	case st.leased():
		return st.receipt
	case st.rule.Kind == store.SlidingWindow:
		return store.Receipt{At: st.record.newestSegment(), Resets: st.record.penalty().Resets}
	}
	return store.Receipt{At: state.At, Used: state.Used, Resets: st.record.penalty().Resets}
}

// describeSettled fills in the result of a Settle.
func (st *step) describeSettled() {
	op := st.op
	op.BanLeft, op.BanStarted = st.record.banLeft(st.now), st.banStarted
	if st.leased() {
		return
	}
	state := st.finalCount()
	op.Used = state.Used
	if op.Cost == 0 {
		op.Receipt.At = state.At
	}
}

// finalCount is count without the permits that are pending.
func (st *step) finalCount() store.State {
	var logs store.Logs
	state := st.count(&logs)
	state.Used = max(state.Used-st.record.penalty().Pending, 0)
	return state
}

// tellRecorded tells the engine where an Add or a late Settle has landed, if it asked.
func (st *step) tellRecorded() {
	if st.recorded == nil {
		return
	}
	permits := st.change
	if st.provisional {
		permits += st.cost // the reservation is no longer pending
	}
	st.recorded(permits, st.finalCount().Used)
}

// undoing is the task that takes back a Take that charged.
func (st *step) undoing() task {
	var logs store.Logs
	state := st.count(&logs)
	return st.refunding(st.receiptFor(&state))
}

// refunding is the task that gives back the whole cost.
func (t task) refunding(receipt store.Receipt) task {
	t.verb, t.change, t.receipt = store.Settle, -t.cost, receipt
	t.mayBan, t.restoring, t.line = false, false, waiters{}
	return t
}
