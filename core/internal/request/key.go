package request

import (
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// ReadKey reads which of its policy's budgets a binding's charge is for.
func (r *Reader) ReadKey(c *decide.Charge, b *plan.Binding) {
	r.route = b.Route
	decider, policy := r.mount.Decider, c.Policy
	start := len(r.keys)
	r.keys = r.appendKey(r.keys, policy.Policy)
	if c.Preflight {
		r.keys = expr.AppendPreflightMark(r.keys)
	}
	key := r.keys[start:]
	c.Hash = decider.HashRequestKey(key)
	if decider.NeedsKey(policy) {
		c.Key = key
	}
}

// appendKey appends the bytes that tell this request's budget from every other.
func (r *Reader) appendKey(key []byte, policy *plan.Policy) []byte {
	if policy.CountsByAddress(r.mount.Identity || isKnown(&r.identity)) {
		return expr.AppendAddress(key, r.Addr(), policy.IPv6Prefix)
	}
	r.inKey = true
	key = policy.Key.AppendKey(key, r, policy.IPv6Prefix)
	r.inKey = false
	return key
}

// AppendAddress appends the key of the client's address. It makes a Reader a decide.Client.
func (r *Reader) AppendAddress(key []byte) []byte {
	return expr.AppendAddress(key, r.Addr(), r.plan.IPv6Prefix)
}
