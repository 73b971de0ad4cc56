package driver

import (
	"net/http"
	"net/netip"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// A plain request meets one policy, and all of its charge but the key is known at load. Counting it
// takes less time than the calls that lead through the steps of Decide. So this file takes such a request
// from its path to its headers in one call. Wherever more is involved, it leaves the rest to Decide.

// AdmitDirectly is an optional call ahead of Decide, which saves time. If it reports false,
// Decide must follow with the same arguments, and goes on from as far as this has come.
//
// If it reports true, the request is Admitted, and has neither an Admission nor a Hold. Its
// headers are in to, or among the Exchange's Headers if to is nil. The Exchange's
// Route and ClientAddr cannot be used then.
func (m *Mount) AdmitDirectly(x *Exchange, r core.Request, to http.Header) bool {
	if !m.mayBeDirect || x.mount != nil {
		return false
	}
	decider := m.reading.Decider
	version, method := decider.Version(), r.Method()
	x.mount, x.version = m, version

	// Match.
	bound := version.Plan.Unrouted
	if len(version.Plan.Routes) > 0 {
		raw, routed := r.Path()
		bound = version.Plan.Prebound(method, raw, routed)
		if bound == nil {
			bound = x.reader.Search(version.Plan, method, raw, routed)
		}
	}
	if bound == nil || bound.Plain == nil || method == http.MethodOptions {
		return x.leaveToDecide(matched, bound)
	}
	policy := version.Policy(bound.Plain)
	if (m.reading.BeforeAuth && !policy.BeforeAuth) || (bound.MethodMatters && request.MayNameMethod(r)) {
		return x.leaveToDecide(matched, bound)
	}

	// Read.
	var client netip.Addr
	if policy.CountsByAddress(m.reading.Identity) && !decider.NeedsKey(policy) {
		client = m.reading.ClientAddr(version.Plan, r)
	}
	c := x.charges.Add(policy, &policy.Base, bound.PlainCost)
	if client.Is4() {
		c.Hash = decider.HashIPv4(client.As4())
	} else if !x.readKey(r, c, bound, client) {
		return x.leaveToDecide(charged, bound)
	}

	// Decide.
	outcome, isDecided := decider.DecideDirectly(c)
	if !isDecided {
		return x.leaveToDecide(charged, bound)
	}
	if outcome != decide.Granted || bound.MayHold || m.watched.Load() || version.Plan.Headers > plan.XRateLimit {
		x.decision.Outcome = outcome
		return x.leaveToDecide(decided, bound)
	}

	// Reply.
	if c.Advertised() {
		x.reply.PutXRateLimit(c, decider.Clock, to)
	}
	return true
}

// readKey reports whether the key could be read. client is the zero Addr unless it has been read already.
func (x *Exchange) readKey(r core.Request, c *decide.Charge, bound *plan.Bound, client netip.Addr) bool {
	x.reader.Begin(&x.mount.reading, x.version, r, r.Method())
	if client.IsValid() {
		x.reader.SetAddr(client)
	}
	x.reader.ReadKey(c, bound.Bindings[0])
	return x.reader.Err() == nil
}

// step is the last one that AdmitDirectly has done for a request which it leaves to Decide.
type step uint8

const (
	nothingDone step = iota
	matched
	charged
	decided
)

// leaveToDecide always reports false. bound is nil if the routes alone do not say what applies.
func (x *Exchange) leaveToDecide(done step, bound *plan.Bound) bool {
	x.done, x.prebound = done, bound
	return false
}

// goOn takes a request from where AdmitDirectly has left it.
func (x *Exchange) goOn(r core.Request) Outcome {
	done := x.done
	x.done = nothingDone
	x.reader.Begin(&x.mount.reading, x.version, r, r.Method())
	if done == matched {
		return x.decide(x.prebound)
	}
	x.reader.Match(x.prebound)
	if done == charged {
		return x.decideCharges()
	}
	return x.conclude()
}
