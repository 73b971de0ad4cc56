package request

import (
	"net/http"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
)

// A browser sends a preflight on its own, and without the caller's credentials. It
// must not spend the caller's budget, nor fail because that is spent. But anyone can
// dress a request as a preflight, and only the response shows whether it was one.
//
// So a preflight reserves its cost in a second budget of the same size, which only
// preflights use, and gets it back if the application answers it as a preflight.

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

// chargeAsPreflight moves a charge to the preflights' budget. Its key must be the last in r.keys.
func (r *Reader) chargeAsPreflight(c *decide.Charge, fixedCost bool) {
	c.Preflight = true
	r.keys = expr.AppendPreflightMark(r.keys)
	// A preflight has no credentials, so it may be in a tier that could never make the
	// call, such as one with a limit of 0. The call itself may well be in another.
	if fixedCost && c.Policy.LimitVaries() {
		c.Limit = max(c.Limit, c.Cost)
	}
}
