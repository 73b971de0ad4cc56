// Package store is the contract between the engine and a place that keeps its
// counters. Only the author of a store needs it; redisstore is one such store.
//
// To write one, implement [Store], and pass it to core.WithStore. The methods of
// [Rule] do the arithmetic, as the example shows. Package conformance tests the
// result. [Last] lets the engine keep counts through the store's failures, and
// [Lists] lets instances share overrides and the operator's lists.
//
// Instants are Unix nanoseconds and durations are nanoseconds. The engine keeps
// the queues; a store can help them along, as [Line] describes.
package store

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// Store keeps counters that several engines share.
type Store interface {
	// Do carries out ops as one atomic step and fills in each Result. The ops
	// of a call have different budgets and the same Verb, but that a Check may
	// stand among Takes: it has to fit like them, and charges nothing. A zero at
	// means that the store's own clock decides.
	//
	// Do has a deadline of its own, and keeps no reference to ops.
	// It returns early if ctx ends. With no ops, it only finds out whether
	// the store answers.
	//
	// After an error the results mean nothing, and the engine does not repeat
	// the ops. A store should see to it that a failed Take ends up charging
	// nothing, and that a failed Settle is carried out once.
	Do(ctx context.Context, ops []*Op, at time.Time) error
}

// Verb is what an Op does.
type Verb uint8

const (
	// Take charges Cost to every op that fits, if all ops but the Shadow ones
	// fit. Otherwise it charges nothing.
	Take Verb = iota
	// Check answers as Take does, and charges nothing.
	Check
	// Settle corrects an earlier Take of Cost, known by its Receipt, to Actual.
	// With a Cost of 0 there was no Take, and all of Actual is charged.
	// Settling to 0 undoes a Take, and is how a concurrency permit is released.
	Settle
	// Reset forgets a key's use, debt, ban and ban history. Earlier Takes can no
	// longer be refunded. Concurrency permits stay out.
	Reset
	// Unban forgets a key's ban and ban history.
	Unban
	// Block bans a key for the duration in Actual, without adding to its history.
	Block
	// Add records what the engine did by itself, going on from a [Last]. Actual is the
	// permits that it granted, or below 0 refunded, and BanLeft a ban that it started.
	// They count in the window or segment of the Receipt, and never become debt. The store
	// returns the Receipt for their refund or release. It should keep an Add until it can
	// carry it out, and fail only if it cannot keep it.
	Add
)

// Horizon says which wait an op wants in Result.ResetIn.
type Horizon uint8

// The horizons: none, until the whole limit is back, or until one more permit is.
const (
	NoHorizon Horizon = iota
	UntilFull
	UntilMore
)

// Target is the use at which the horizon is reached.
func (h Horizon) Target(used, limit int64) int64 {
	if h == UntilMore {
		return max(min(used, limit)-1, 0)
	}
	return 0
}

// Op is one operation on one key of one budget.
type Op struct {
	Rule *Rule
	// Key tells callers apart within Rule.Budget. It holds their raw text, of any length.
	Key []byte
	// A Cost of 0 fits unless the key is banned, and changes nothing.
	Limit, Cost, Actual int64
	// Receipt is filled in by a Take that charges, and read by Settle. For
	// concurrency a store may keep what it likes in it. A Take or Check that
	// charges nothing sets only its At, to that of the key's State.
	Receipt Receipt

	Verb    Verb
	Horizon Horizon
	// Shadow ops do not hold back the others when they do not fit.
	Shadow bool
	// MayBan starts a ban if the key is not banned and has used up its limit: on
	// Take and Check if the op does not fit, on Settle leaving Pending permits aside.
	MayBan bool
	// Provisional permits are Pending from their Take until their Settle.
	Provisional bool
	// WantSnapshot asks Take and Check for Result.Snapshot, if they charge nothing.
	WantSnapshot bool
	// Restored may be set by a store that had lost the key, and has put it back.
	Restored bool
	// Line is set in a Take or a Check whose request can wait for the key.
	Line *Line
	// Last may be filled in by a store that returns an error.
	Last *Last
	// Recorded may be set in an Add or a Settle. A store should call it once it has carried out the
	// Add, or a Settle for which Do returned an error. permits is the change in the key's use
	// and used is the use after it, both without Pending permits. One call may stand for several
	// ops on the key. It returns at once, and calls no store.
	Recorded func(permits, used int64)

	Result
}

// Result is a store's answer to an Op. After Settle only BanLeft, BanStarted and Used
// have a meaning, and Used leaves Pending permits aside. After Reset, Unban and Block it is zero.
type Result struct {
	// Used counts the permits in use after the op, debt included.
	Used int64
	// Pending is how many of them are Provisional and not yet settled. Only a Provisional op needs it.
	Pending int64
	// Wait is the time until an op that does not fit would, ban included, or Never.
	Wait int64
	// ResetIn is the wait that Op.Horizon asked for, leaving bans aside.
	ResetIn int64
	// BanLeft is above 0 while the key is banned.
	BanLeft    int64
	Snapshot   *Snapshot
	Fits       bool
	BanStarted bool
	// Watched promises a call of Line.Wake when permits of the key are given back.
	Watched bool
}

// Describe fills in Used, Wait, ResetIn and Snapshot from the key's state after
// the op, up to date at now. Fits and BanLeft must be set already.
func (op *Op) Describe(s *State, logs *Logs, now int64) {
	op.Used = s.Used
	if !op.Fits {
		op.Wait = op.BanLeft
		if op.Cost > 0 {
			op.Wait = max(op.Rule.Wait(s, logs, op.Limit, op.Cost, now), op.BanLeft)
		}
	}
	if op.Horizon != NoHorizon {
		op.ResetIn = op.Rule.Until(s, logs, op.Limit, op.Horizon.Target(s.Used, op.Limit), now)
	}
	if op.WantSnapshot {
		op.Snapshot = op.Rule.Snapshot(s, logs, now)
	}
}

// A store written in Go can do its arithmetic with the methods of Rule.
type (
	// Kind names an algorithm.
	Kind = algorithm.Kind
	// Rule holds the numbers of one tier of a policy, except its limit.
	Rule = algorithm.Rule
	// State is one key's count.
	State = algorithm.State
	// Logs holds the segments of sliding windows, which do not fit in a State.
	Logs = algorithm.Logs
	// Log is one sliding window's segments and debt.
	Log = algorithm.Log
	// Segment is the permits granted in one segment of a sliding window.
	Segment = algorithm.Segment
	// Penalty is a key's ban and ban history.
	Penalty = algorithm.Penalty
	// Receipt says which permits a Take granted.
	Receipt = algorithm.Receipt
	// Snapshot is a copy of a key's count.
	Snapshot = algorithm.Snapshot
)

// The values of Rule.Kind.
const (
	FixedWindow   = algorithm.FixedWindow
	SlidingWindow = algorithm.SlidingWindow
	TokenBucket   = algorithm.TokenBucket
	Concurrency   = algorithm.Concurrency
)

// Never is the wait of a cost that exceeds the whole limit.
const Never = algorithm.Never
