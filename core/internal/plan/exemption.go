package plan

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// This file works out what applies to a caller of whom only some values are known.

// Exemption is why a policy passes a caller over.
type Exemption uint8

// A caller can be freed by the config's exempt_when, by the policy's when, or by an exempt tier.
const (
	NotExempt Exemption = iota
	ByExemptWhen
	ByWhen
	ByTier
)

// ExemptionOf returns an exemption that holds whatever the values that are not known.
func (p *Plan) ExemptionOf(policy *Policy, caller expr.Env, known expr.Known) Exemption {
	surely := func(condition *expr.Node, want bool) bool {
		if condition == nil {
			return false
		}
		value, certain := condition.PartialBool(caller, known)
		return certain && value == want
	}
	switch {
	case surely(p.ExemptWhen, true):
		return ByExemptWhen
	case surely(policy.When, false):
		return ByWhen
	case slices.ContainsFunc(policy.PossibleTiers(caller, known), func(t *Tier) bool { return !t.Exempt }):
		return NotExempt
	}
	return ByTier
}

// MayExempt reports whether a condition can free a request from a policy that is bound to it.
func (p *Plan) MayExempt(policy *Policy) bool {
	return p.ExemptWhen != nil || policy.When != nil || slices.ContainsFunc(policy.Tiers, func(t Tier) bool { return t.Exempt })
}

// PossibleTiers lists those that TierFor could return, given any values for the sources that are not known.
func (p *Policy) PossibleTiers(caller expr.Env, known expr.Known) (tiers []*Tier) {
	for i := range p.Tiers {
		holds, certain := p.Tiers[i].When.PartialBool(caller, known)
		if holds || !certain {
			tiers = append(tiers, &p.Tiers[i])
		}
		if holds && certain {
			return tiers
		}
	}
	return append(tiers, &p.Base)
}
