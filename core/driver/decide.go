package driver

import (
	"context"
	"errors"
	"net/http"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/reply"
)

// This file is a request's way: match, read, decide, wait, reply. hold.go has the last step, finish.
// direct.go has a shorter way for the commonest requests.

// Outcome is what an adapter has to do with a request.
type Outcome uint8

const (
	// Admitted requests get the Exchange's Headers and go on to the handler.
	Admitted Outcome = iota
	// Queued requests need a call of Exchange.Wait.
	Queued
	// Refused requests get the Exchange's Status, Headers and Body, unless the
	// program has its own handler for the Rejection.
	Refused
	// Failed requests always get the Exchange's Status, Headers and Body: their
	// body is ambiguous, the store is down, or they left the queue.
	Failed
)

// Decide applies the mount's policies to a request, except those that an earlier
// mount has charged it for.
func (m *Mount) Decide(x *Exchange, r core.Request) Outcome {
	if x.done != nothingDone {
		return x.goOn(r)
	}
	if x.mount != nil {
		x.leaveMount(m)
	}
	x.mount, x.version = m, m.reading.Decider.Version()
	x.reader.Begin(&m.reading, x.version, r, r.Method())
	return x.decide(nil)
}

// decide takes a request from matching to its reply, or to a queue. prebound is what its routes bind, or nil.
func (x *Exchange) decide(prebound *plan.Bound) Outcome {
	reader := &x.reader

	// Match.
	if x.version.Plan.Disabled {
		reader.Exempt()
		return x.conclude()
	}
	reader.Match(prebound)

	// Read. The policies that need no body are asked first, so that a caller
	// whom they refuse cannot make the engine read one.
	needsBody := reader.Charge(&x.charges)
	if needsBody && reader.Err() == nil {
		if charges := x.charges.Current(); len(charges) > 0 {
			x.decision = x.mount.reading.Decider.Check(context.Background(), charges, x.terms())
		}
		if x.decision.Outcome != decide.Granted {
			return x.conclude()
		}
		reader.ChargeByBody(&x.charges)
	}
	return x.decideCharges()
}

// decideCharges takes a request that has been read to its reply, or to a queue.
func (x *Exchange) decideCharges() Outcome {
	if err := x.reader.Err(); err != nil {
		return x.fail(err.Status, err.Detail)
	}

	// Decide. The store has a timeout of its own. A request's context would add
	// nothing but harm: it also ends for a client that only closes its sending half.
	if charges := x.charges.Current(); len(charges) > 0 {
		x.decision = x.mount.reading.Decider.Decide(context.Background(), charges, x.terms())
	}
	if x.decision.Outcome == decide.Queued {
		return Queued // the adapter calls Wait
	}

	// Reply.
	return x.conclude()
}

func (x *Exchange) terms() *decide.Terms {
	return &decide.Terms{Version: x.version, Client: &x.reader, MayQueue: true, Earlier: x.decision.Waiter}
}

// decideAgain starts afresh at the same mount. A request that has waited keeps its waiter.
func (x *Exchange) decideAgain() Outcome {
	x.charges.Drop()
	x.reply.Reset()
	x.decision = decide.Decision{Waiter: x.decision.Waiter}
	return x.decide(nil)
}

// Wait blocks until a Queued request is decided or ctx ends, which it should when the client leaves.
func (x *Exchange) Wait(ctx context.Context) Outcome {
	outcome := Queued
	for outcome == Queued {
		outcome = x.WaitOnce(ctx)
	}
	return outcome
}

// WaitOnce is Wait, but returns Queued if a reload has the request decided anew, and it must wait again.
func (x *Exchange) WaitOnce(ctx context.Context) Outcome {
	x.decision = x.decision.Waiter.Wait(ctx, x.charges.Current())
	if x.decision.Outcome == decide.Outdated {
		x.version = x.mount.reading.Decider.Version()
		x.reader.Reload(x.version)
		return x.decideAgain()
	}
	return x.conclude()
}

// OnReady has f called once, as soon as WaitOnce would no longer block. It is for
// callers that keep many Queued requests on one goroutine. f must not call the engine.
func (x *Exchange) OnReady(f func()) { x.decision.Waiter.OnReady(f) }

// conclude reports a final decision, and makes the reply to it.
func (x *Exchange) conclude() Outcome {
	if x.decision.Outcome != decide.Granted {
		return x.turnAway()
	}
	x.report()
	x.addQuota()
	if x.mayNeedAdmission() {
		x.admit()
	}
	return Admitted
}

func (x *Exchange) turnAway() Outcome {
	if x.decision.Outcome == decide.Refused && x.reader.RefusedPreflightForBan(&x.charges) {
		return x.decideBannedPreflight()
	}
	x.report()
	switch x.decision.Outcome {
	case decide.Refused:
		x.addQuota()
		x.reply.Refuse(x.charges.Current(), x.mount.reading.Decider.Clock)
		x.addCORS()
		if x.mount.hooked {
			x.runHook()
		}
		return Refused
	case decide.Unavailable:
		x.charges.Drop()
		x.reply.Unavailable()
		x.addCORS()
		return Failed
	}
	if errors.Is(x.decision.Err, context.DeadlineExceeded) {
		return x.fail(http.StatusServiceUnavailable, "The request ran out of time while it waited.")
	}
	return x.fail(reply.StatusClientClosed, "The request was cancelled while it waited.")
}

// decideBannedPreflight gives a preflight a second way in, so that its page can go on to read the refusal.
func (x *Exchange) decideBannedPreflight() Outcome {
	x.charges.PassBan(true)
	defer x.charges.PassBan(false)
	return x.decideAgain()
}

func (x *Exchange) report() {
	if x.mount.watched.Load() {
		x.mount.engine.Report(&x.decision, x.charges.Current(), &x.reader)
	}
}

func (x *Exchange) addQuota() {
	x.reply.AddQuota(x.version.Plan.Headers, x.charges.All, x.mount.reading.Decider.Clock)
}

// runHook lets the program change the response to a refused request.
func (x *Exchange) runHook() {
	hook := x.mount.engine.RejectionHook(decide.Culprit(x.charges.Current()).Policy.Name)
	if hook == nil {
		return
	}
	rejection := x.Rejection()
	hook(rejection)
	x.reply.Replace(rejection.Status, rejection.Header, rejection.Body)
}

func (x *Exchange) fail(status int, detail string) Outcome {
	x.charges.Drop()
	x.reply.Fail(status, detail)
	x.addCORS()
	return Failed
}
