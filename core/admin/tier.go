package admin

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// A count says nothing without its limit, and a request chooses the limit, not
// the key. This file works out what the caller's next request is likely to choose.

// outlook is what a caller's next request is expected to ask.
type outlook struct {
	exemption plan.Exemption
	// choices has more than one if the tier is not known, and none for an exempt caller.
	choices []choice
	cost    int64
	// lastRequest is zero if no request is known, and the cost is then the policy's own.
	lastRequest time.Time
	// possible is set if choices has the tier of the latest request. It is what they would be without that,
	// and usedThen is the use after that request.
	possible []choice
	usedThen int64
}

// choice is a tier that the caller may be in.
type choice struct {
	tier  *plan.Tier
	limit int64
	// guessed says that the numbers are computed from values that are not known.
	guessed bool
}

// outlookOf goes by the typed values where they settle the tier, and else by the latest request.
func (h *Handler) outlookOf(t *target) outlook {
	policy := t.policy.Policy
	last, seen := h.latestRequest(t)
	o := outlook{cost: max(policy.Cost.Fixed, 1), lastRequest: last.At}
	if last.Cost > 0 {
		o.cost = last.Cost
	}
	known := t.knownValues()
	if !t.isLimiters() {
		o.exemption = h.decider.Version().Plan.ExemptionOf(policy, t.given, known)
	}
	if o.exemption != plan.NotExempt {
		return o
	}
	o.choices = t.choices(known)
	switch settled := len(o.choices) == 1 && !o.choices[0].guessed; {
	case !seen:
	case last.Exemption != plan.NotExempt && !t.namesTier() && h.decider.Version().Plan.MayExempt(policy):
		o.exemption, o.choices = last.Exemption, nil
	case last.Tier != nil && !settled:
		o.choices, o.possible, o.usedThen = []choice{choiceOf(last)}, o.choices, last.Used
	}
	return o
}

// isOutdatedBy reports whether another instance must have had a later request in
// another tier, as the use has grown since, to more than this tier admits.
func (o *outlook) isOutdatedBy(policy *decide.Policy, r *reading) bool {
	// A settlement or an override can take the use past the limit too.
	if o.possible == nil || !policy.InStore || policy.Estimates || !r.OverrideUntil.IsZero() {
		return false
	}
	return r.Used > o.usedThen && r.Used > r.limit+r.tier.Rule.Overage
}

func choiceOf(last decide.Sighting) choice {
	if last.Tier.Limit.Computed == nil {
		return choice{tier: last.Tier, limit: last.Tier.Limit.Fixed} // a reload may have changed it since
	}
	return choice{tier: last.Tier, limit: last.Limit}
}

// namesTier reports whether the operator gave a value that serves only to choose the tier.
func (t *target) namesTier() bool {
	_, others := t.policy.Inputs()
	return len(pick(t.values, others)) > 0
}

// knownValues takes the values that were not given for absent, if the operator has
// set out to name the tier. A Limiter's calls have no values at all.
func (t *target) knownValues() expr.Known {
	if t.isLimiters() {
		return func(*expr.Node) bool { return true }
	}
	_, others := t.policy.Inputs()
	namesTier := t.namesTier()
	return func(source *expr.Node) bool {
		return t.knows(source) || (namesTier && slices.Contains(others, source.String()))
	}
}

func (t *target) choices(known expr.Known) (choices []choice) {
	tiers := []*plan.Tier{&t.policy.Base}
	if !t.isLimiters() {
		tiers = t.policy.PossibleTiers(t.given, known)
	}
	for _, tier := range tiers {
		if tier.Exempt {
			continue
		}
		computable := tier.Limit.Computed.ReadsOnly(known) && tier.Computed.Refill.ReadsOnly(known) && tier.Computed.Overage.ReadsOnly(known)
		choices = append(choices, choice{tier.For(t.given), tier.Limit.AsLimit(t.given), !computable})
	}
	return choices
}

// latestRequest looks at this instance's requests, and at the refusals and bans of the fleet.
// The tier is one of the policy in force, or nil if that has none of the name.
func (h *Handler) latestRequest(t *target) (last decide.Sighting, found bool) {
	if t.Hash != 0 {
		last, found = h.decider.LastSeen(t.policy, t.Hash)
	}
	for _, e := range t.entries {
		if e.Request != nil && e.At.After(last.At) {
			last, found = sightingOf(&e, t.policy.Policy), true
		}
	}
	return last, found
}

func sightingOf(e *directory.Entry, policy *plan.Policy) decide.Sighting {
	last := decide.Sighting{At: e.At, Limit: e.Request.Limit, Cost: e.Request.Cost, Used: e.Request.Used}
	// An entry has the limit, but not a refill or an overage that the request chose.
	tier := policy.TierNamed(e.Request.Tier)
	if tier.Name == e.Request.Tier && !tier.Exempt && tier.Computed.Refill == nil && tier.Computed.Overage == nil {
		last.Tier = tier
	}
	return last
}
