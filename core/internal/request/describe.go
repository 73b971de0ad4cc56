package request

import (
	"cmp"
	"strings"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// This file describes, for observers and for explain, the budget that a request was charged to.

// focus has expressions see the parameters of the route that the policy's key was read with.
func (r *Reader) focus(policy *plan.Policy) {
	for _, b := range r.bound.Bindings {
		if b.Policy.Name != policy.Name {
			continue
		}
		r.actAs(b.Method)
		r.route = b.Route
		if !policy.Reads(expr.Param) {
			return
		}
		if tier := r.Tier(b); tier != nil && !tier.Exempt {
			return
		}
	}
}

// AppendKey appends bytes that are equal for the same budget of the policy, in any engine.
func (r *Reader) AppendKey(key []byte, policy *plan.Policy) []byte {
	r.focus(policy)
	return r.appendKey(key, policy)
}

// KeyParts describes the request's key under a policy. The texts are the caller's to keep.
func (r *Reader) KeyParts(policy *plan.Policy) []expr.KeyPart {
	r.focus(policy)
	r.inKey = true
	parts := policy.Key.KeyParts(r, policy.IPv6Prefix)
	r.inKey = false
	for i := range parts {
		parts[i].Text = strings.Clone(parts[i].Text)
	}
	return parts
}

// Caller returns the values that the policy's key, tiers and condition read.
func (r *Reader) Caller(policy *plan.Policy) Caller {
	var caller Caller
	if policy.Key.Op != expr.Everyone {
		caller.IP = cmp.Or(expr.Source(expr.IP, "").Text(r), "unix")
	}
	r.focus(policy)
	for source := range policy.Key.Sources() {
		r.addValue(&caller, source)
	}
	for _, node := range append(policy.TierExpressions(), policy.When) {
		for source := range node.Sources() {
			if source.Op == expr.Claim {
				r.addClaim(&caller, source.Name)
			} else {
				r.addValue(&caller, source)
			}
		}
	}
	return caller
}

func (r *Reader) addValue(caller *Caller, source *expr.Node) {
	if source.Reads(expr.Body) && !r.hasBody {
		return // the decision did not need it
	}
	text := strings.Clone(source.Text(r))
	switch {
	case text == "":
	case source.Op == expr.IP:
		caller.IP = text
	case source.Op == expr.User:
		caller.User = text
	case caller.Values == nil:
		caller.Values = map[string]string{source.String(): text}
	default:
		caller.Values[source.String()] = text
	}
}

// addClaim keeps a claim whole and not as text, since a tier may look in a list.
func (r *Reader) addClaim(caller *Caller, name string) {
	claim := r.Claim(name)
	if claim == nil {
		return
	}
	if caller.Claims == nil {
		caller.Claims = make(map[string]any)
	}
	caller.Claims[name] = claim
}
