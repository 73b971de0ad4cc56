package request

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// A browser sends a preflight on its own, and without the caller's credentials. It
// must not spend the caller's budget, nor fail because that is spent. But anyone can
// dress a request as a preflight, and only the response shows whether it was one.
//
// So a preflight reserves its cost in a second budget of the same size, which only
// preflights use, and gets it back if the application answers it as a preflight.
//
// A free route has no cost to reserve, and only looks for a ban. If it refused a
// preflight, the page would get a network error in place of the 429 that explains
// the ban. So such a preflight is decided again, at a cost of 1 in the second budget.

// IsOptions reports whether the request has a preflight's method.
func (r *Reader) IsOptions() bool { return r.method == http.MethodOptions }

// LooksLikePreflight reports whether the request is what a browser sends ahead of a call to another origin.
func (r *Reader) LooksLikePreflight() bool {
	return r.IsOptions() && r.hasPreflightHeaders()
}

func (r *Reader) hasPreflightHeaders() bool {
	return r.header("Origin") != "" && r.header("Access-Control-Request-Method") != "" && !r.declaresBody()
}

func (r *Reader) declaresBody() bool {
	length := r.header("Content-Length")
	return length != "" && length != "0"
}

// chargeAsPreflight moves a charge to the preflights' budget.
func chargeAsPreflight(c *decide.Charge, b *plan.Binding, charges *Charges) {
	if c.Cost == 0 {
		if !charges.bannedPreflight {
			return
		}
		c.Cost, c.Limit, c.PassesBan = 1, max(c.Limit, 1), true
	}
	c.Preflight = true
	// A preflight has no credentials, so it may be in a tier that could never make the
	// call, such as one with a limit of 0. The call itself may well be in another.
	// A cost that the request has chosen for itself gets no such room.
	if c.Policy.LimitVaries() && c.Cost <= plan.MaxLimit && c.Cost == b.Cost.AsCost(blank{}) {
		c.Limit = max(c.Limit, c.Cost)
	}
}

// blank is a request that has no values, so that an expression yields its defaults.
type blank struct{}

func (blank) Read(*expr.Node) string { return "" }
func (blank) Addr() netip.Addr       { return netip.Addr{} }
func (blank) Claim(string) any       { return nil }

// RefusedPreflightForBan reports whether a free route has refused what looks like a
// preflight, for the first time. One that names another method can meet the ban again.
func (r *Reader) RefusedPreflightForBan(charges *Charges) bool {
	return r.LooksLikePreflight() && !charges.bannedPreflight && slices.ContainsFunc(charges.Current(), func(c decide.Charge) bool {
		return c.Cost == 0 && c.Reason != decide.NotRefused && !c.Policy.CountsPreflights
	})
}

// PassBan says whether free routes are to charge the preflights' budget, and not look for a ban.
func (c *Charges) PassBan(pass bool) { c.bannedPreflight = pass }

// remove takes out the current charge of a policy.
func (c *Charges) remove(policy *decide.Policy) {
	kept := slices.DeleteFunc(c.Current(), func(charge decide.Charge) bool { return charge.Policy.Is(policy) })
	c.All = c.All[:c.Earlier+len(kept)]
}
