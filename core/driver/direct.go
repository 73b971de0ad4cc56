package driver

import (
	"net/http"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// A plain request meets one policy, which counts in this process. All of its charge but
// the key is known at load. The counting takes less time than the steps of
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
	if policy.InStore || (m.reading.BeforeAuth && !policy.BeforeAuth) || (bound.MethodMatters && request.MayNameMethod(r)) {
		return x.leaveToDecide(bound)
	}

	// Read.
	c := x.charges.Add(policy, &policy.Base, bound.PlainCost)
	if policy.CountsByAddress(m.reading.Identity) && !policy.NeedsKey {
		var key [expr.LongestAddress]byte
		c.Hash = decider.HashRequestKey(expr.AppendAddress(key[:0], m.reading.ClientAddr(version.Plan, r), policy.IPv6Prefix))
	} else {
		x.reader.Begin(&m.reading, version, r, method)
		if !x.reader.ReadKey(c, bound.Bindings[0]) {
			return x.leaveToDecide(bound)
		}
	}

	// Decide.
	outcome, decided := decider.DecideDirectly(c)
	if !decided {
		return x.leaveToDecide(bound)
	}
	if outcome != decide.Granted || m.watched.Load() || version.Plan.Headers > plan.XRateLimit {
		x.decision.Outcome, x.begun, x.prebound = outcome, decidedOnly, bound
		return false
	}

	// Reply.
	if c.Advertised() {
		x.reply.PutXRateLimit(c, decider.Clock, to)
	}
	return true
}

// begun is how far AdmitDirectly has come with a request that it has left to Decide.
type begun uint8

const (
	notBegun begun = iota
	matchedOnly
	decidedOnly
)

// leaveToDecide keeps nothing but what has been matched, which may be nil. It always reports false.
func (x *Exchange) leaveToDecide(bound *plan.Bound) bool {
	x.charges.Drop()
	x.begun, x.prebound = matchedOnly, bound
	return false
}

// goOn takes a request from where AdmitDirectly has left it.
func (x *Exchange) goOn(r core.Request) Outcome {
	isDecided := x.begun == decidedOnly
	x.begun = notBegun
	x.reader.Begin(&x.mount.reading, x.version, r, r.Method())
	if !isDecided {
		return x.decide(x.prebound)
	}
	x.reader.Match(x.prebound)
	return x.conclude()
}
