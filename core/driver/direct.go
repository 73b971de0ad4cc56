package driver

import (
	"net/http"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// A plain request meets one policy, which counts by address and in this process. All of its
// charge but the address is known at load. The counting takes less time than the steps of
// Decide do, so this file takes such a request from its path to its headers in one call.

// AdmitDirectly is an optional call ahead of Decide, which saves time. If it reports false,
// Decide must follow with the same arguments, and goes on from as far as this has come.
//
// If it reports true, the request is Admitted, and has neither an Admission nor a Hold. Its
// headers are in to, or among the Exchange's Headers if to is nil. Route and ClientAddr cannot be used.
func (m *Mount) AdmitDirectly(x *Exchange, r core.Request, to http.Header) bool {
	if !m.mayBeDirect || x.mount != nil {
		return false
	}
	decider := m.reading.Decider
	version, method := decider.Version(), r.Method()
	x.mount, x.version = m, version

	// Match.
	raw, routed := r.Path()
	bound := version.Plan.Prebound(method, raw, routed)
	if bound == nil {
		bound = x.reader.Search(version.Plan, method, raw, routed)
	}
	if bound == nil || bound.Plain == nil || method == http.MethodOptions {
		return x.leaveToDecide(bound)
	}
	policy := version.Policy(bound.Plain)
	if policy.NeedsKey || (m.reading.BeforeAuth && !policy.BeforeAuth) || (bound.MethodMatters && request.MayNameMethod(r)) {
		return x.leaveToDecide(bound)
	}

	// Read.
	var key [expr.LongestAddress]byte
	hash := decider.HashRequestKey(expr.AppendAddress(key[:0], m.reading.ClientAddr(version.Plan, r), policy.IPv6Prefix))
	c := x.charges.Add(policy, &policy.Base, bound.PlainCost)
	c.Hash = hash

	// Decide.
	outcome, decided := decider.DecideDirectly(c)
	if !decided {
		x.charges.Drop()
		return x.leaveToDecide(bound)
	}
	if outcome != decide.Granted || m.watched.Load() || version.Plan.Headers > plan.XRateLimit {
		x.decision.Outcome = outcome
		return x.leaveToDecide(bound)
	}

	// Reply.
	if c.Advertised() {
		x.reply.PutXRateLimit(c, decider.Clock, to)
	}
	return true
}

// leaveToDecide keeps what has been matched, which may be nil, and reports that the request is not admitted yet.
func (x *Exchange) leaveToDecide(bound *plan.Bound) bool {
	x.isBegun, x.prebound = true, bound
	return false
}

// goOn takes a request from where AdmitDirectly has left it. If it has a charge, that has been decided.
func (x *Exchange) goOn(r core.Request) Outcome {
	x.isBegun = false
	x.reader.Begin(&x.mount.reading, x.version, r, r.Method())
	if len(x.charges.All) == 0 {
		return x.decide(x.prebound)
	}
	x.reader.Match(x.prebound)
	return x.conclude()
}
