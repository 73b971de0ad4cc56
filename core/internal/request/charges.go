package request

import (
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// Charges are those of one request, at all the mounts that it has passed.
type Charges struct {
	All []decide.Charge
	// Earlier is how many of them earlier mounts have been granted.
	Earlier int
	// bannedPreflight is set while a preflight that met a ban on a free route is decided again.
	bannedPreflight bool
}

// Current are the charges of the mount that the request is at.
func (c *Charges) Current() []decide.Charge { return c.All[c.Earlier:] }

// Add appends a charge with the numbers that need no reading. It is valid until the next call.
func (c *Charges) Add(policy *decide.Policy, tier *plan.Tier, cost int64) *decide.Charge {
	c.All = append(c.All, decide.Charge{})
	added := &c.All[len(c.All)-1]
	added.Policy, added.Tier, added.Limit, added.Cost = policy, tier, tier.Limit.Fixed, cost
	return added
}

// Drop forgets the current charges.
func (c *Charges) Drop() { c.All = c.All[:c.Earlier] }

// Charge adds a charge for each policy that Match found and that counts the
// request. It leaves out those that read the body, and reports whether there are any.
func (r *Reader) Charge(charges *Charges) (needsBody bool) {
	r.formMayOverride = false
	if r.bound.MethodMatters {
		r.bindOverrides()
	}
	for _, b := range r.bound.Bindings {
		switch {
		case !r.enforces(b, charges):
		case b.ReadsBody:
			needsBody = true
		case b.Uniform:
			r.addCharge(b, &b.Policy.Base, charges)
		default:
			r.charge(b, charges)
		}
	}
	return needsBody || r.formMayOverride
}

// ChargeByBody adds the charges that Charge left out.
func (r *Reader) ChargeByBody(charges *Charges) {
	known := len(r.bound.Bindings)
	if r.formMayOverride {
		r.bindAs(r.methodsInForm())
	}
	for i, b := range r.bound.Bindings {
		if (b.ReadsBody || i >= known) && r.enforces(b, charges) {
			r.charge(b, charges)
		}
	}
}

// enforces reports whether this mount is the one to count a policy for the request.
func (r *Reader) enforces(b *plan.Binding, charges *Charges) bool {
	policy := b.Policy
	if policy.Idle || (r.mount.BeforeAuth && !policy.BeforeAuth) {
		return false
	}
	return charges.Earlier == 0 || !charges.cover(r.version.Policy(policy), b.Cost)
}

// cover reports whether an earlier mount has dealt with a policy. One for which it was free has not dealt with a cost.
func (c *Charges) cover(policy *decide.Policy, cost *plan.Quantity) bool {
	for i := range c.Earlier {
		if earlier := &c.All[i]; earlier.Policy.Is(policy) && (earlier.Cost > 0 || cost.IsFree()) {
			return true
		}
	}
	return false
}

func (r *Reader) charge(b *plan.Binding, charges *Charges) {
	if r.err != nil {
		return
	}
	before := len(charges.All)
	if tier := r.Tier(b); tier != nil && !tier.Exempt {
		r.addCharge(b, tier, charges)
	}
	r.actAs("")
	if r.err != nil && b.Policy.Shadow {
		// A shadow policy must not get a request turned away, so it passes this one over.
		charges.All, r.err = charges.All[:before], nil
	}
}

// When is that of plan.Conditions.
func (r *Reader) When(b *plan.Binding) bool {
	r.route = b.Route
	return b.Policy.When == nil || b.Policy.When.Bool(r)
}

// Tier returns the request's tier under a binding, or nil if the policy's When rules it out.
func (r *Reader) Tier(b *plan.Binding) *plan.Tier {
	r.actAs(b.Method)
	if !r.When(b) {
		return nil
	}
	return b.Policy.TierFor(r)
}

func (r *Reader) addCharge(b *plan.Binding, tier *plan.Tier, charges *Charges) {
	if len(charges.All) > 0 && r.mergeCharge(b, r.version.Policy(b.Policy), tier, charges) {
		return
	}
	c := charges.Add(r.version.Policy(b.Policy), tier, b.Cost.Fixed)
	c.Patience = r.mount.Patience
	if !b.Uniform {
		r.computeNumbers(b, c)
	}
	if r.LooksLikePreflight() && !b.Policy.CountsPreflights {
		chargeAsPreflight(c, b, charges)
	}
	r.ReadKey(c, b)
}

// mergeCharge reports whether the request has a charge for the policy at this mount already.
// A policy that two routes bind is charged once, with the higher cost.
func (r *Reader) mergeCharge(b *plan.Binding, policy *decide.Policy, tier *plan.Tier, charges *Charges) bool {
	twin := decide.Find(charges.Current(), policy)
	if twin == nil {
		// An earlier mount's charge for the policy can only be a free one, which this one replaces.
		if free := decide.Find(charges.All[:charges.Earlier], policy); free != nil {
			free.Supersede()
		}
		return false
	}
	if twin.Cost == 0 && r.LooksLikePreflight() && !b.Cost.IsFree() {
		charges.remove(policy) // with a cost, it belongs in the preflights' budget
		return false
	}
	twin.Cost = max(twin.Cost, b.Cost.AsCost(r))
	if b.Method != "" {
		r.tighten(twin, tier)
	}
	return true
}

// computeNumbers fills in what a charge takes from the request, apart from its key.
func (r *Reader) computeNumbers(b *plan.Binding, c *decide.Charge) {
	c.Cost, c.Limit = b.Cost.AsCost(r), c.Tier.Limit.AsLimit(r)
	c.Tier = c.Tier.For(r)
	if b.Policy.Queue.Ranks() {
		c.Share = r.share(b.Policy)
	}
}
