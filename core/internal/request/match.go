package request

import (
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// Match finds the policies that are bound to the request at this mount. prebound is what its routes
// bind, or nil if that is not known. Charge and ChargeByBody add the policies of any other method
// that the request asks to be taken for.
func (r *Reader) Match(prebound *plan.Bound) {
	switch {
	case r.ExemptWhen():
		r.bound = r.plan.Exempted
		return
	case r.mount.Require != "":
		r.bound = r.plan.ByName[r.mount.Require].Required
		return
	case len(r.plan.Routes) == 0:
		prebound = r.plan.Unrouted
	case prebound == nil && !r.hasMatches:
		raw, routed := r.Path()
		prebound = r.plan.Prebound(r.actingMethod(), raw, routed)
		if prebound == nil {
			prebound = r.Search(r.plan, r.actingMethod(), raw, routed)
		}
	}
	r.bound = prebound
	if prebound == nil {
		r.bound = r.binder.Bind(r.plan, &r.matcher.Answer, r)
	}
}

// Search finds the routes of a request whose path has no shortcut. It returns what they bind, if the
// plan has worked that out at load, or else nil. It may be called before Begin.
func (r *Reader) Search(p *plan.Plan, method, raw, routed string) *plan.Bound {
	r.matcher.Search(p.Table, method, raw, routed)
	r.hasMatches = true
	return p.PreboundFor(&r.matcher.Answer)
}

// Exempt stands in for Match, and binds no policy.
func (r *Reader) Exempt() { r.bound = r.plan.Exempted }

// Bound is what Match has found, with what has been added since. It must not be changed.
func (r *Reader) Bound() *plan.Bound { return r.bound }

// ExemptWhen reports whether the config's exempt_when frees the request.
func (r *Reader) ExemptWhen() bool { return r.plan.ExemptWhen != nil && r.plan.ExemptWhen.Bool(r) }

// Matches has the routes that the request matches.
func (r *Reader) Matches() *routes.Matcher {
	switch {
	case r.hasMatches:
	case len(r.plan.Routes) == 0:
		r.matcher.Answer = routes.Answer{}
	default:
		raw, routed := r.Path()
		r.matcher.Match(r.plan.Table, r.actingMethod(), raw, routed)
	}
	r.hasMatches = true
	return &r.matcher
}

// Route is the narrowest pattern that the request matches, or "".
func (r *Reader) Route() string {
	if match := r.Matches().Narrowest(); match != nil {
		return r.plan.Routes[match.Route].Text
	}
	return ""
}
