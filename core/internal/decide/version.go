package decide

import "github.com/penstock-go/penstock/core/internal/plan"

// Version is a plan with the counters of its policies. It is in force from one
// reload to the next, and never changes, so requests take no lock for it.
type Version struct {
	Plan     *plan.Plan
	policies []*Policy // in the plan's order
}

// Policy is a compiled policy with its counters.
type Policy struct {
	*plan.Policy
	// InStore says that it is counted in the store, and in memory only while that fails.
	InStore bool
	// NeedsKey says that a Charge must have its Key: for the store, or to name the caller in events.
	NeedsKey bool

	// direct is countsDirectly, worked out once.
	direct bool
	// hasEvents says that some listener hears of the policy, and notifies that the one for thresholds does.
	hasEvents, notifies bool
	// tracksPending says that events need the use that is final, apart from open reservations.
	tracksPending bool
	// marks has the thresholds that have fired, if the policy notifies.
	marks *Policy

	counters *counters
	totals   *totals
	tallies  []*tally // by plan.Tier.Index
}

// Version returns the version in force.
func (d *Decider) Version() *Version { return d.version.Load() }

// Policy returns one of the plan's policies with its counters.
func (v *Version) Policy(compiled *plan.Policy) *Policy { return v.policies[compiled.Index] }

// PolicyNamed returns the policy of that name, or an error for the program's author.
func (v *Version) PolicyNamed(name string) (*Policy, error) {
	compiled, err := v.Plan.Policy(name)
	if err != nil {
		return nil, err
	}
	return v.Policy(compiled), nil
}

// Following returns the policy that has, or previously had, a name. It may be nil.
func (v *Version) Following(name string) *Policy {
	if compiled := v.Plan.Successor(name); compiled != nil {
		return v.Policy(compiled)
	}
	return nil
}

// preceding returns the policy that one of a later plan goes on from. It may be nil, and so may v.
func (v *Version) preceding(later *plan.Policy) *Policy {
	if v == nil || v.Plan.Predecessor(later) == nil {
		return nil
	}
	return v.Policy(v.Plan.Predecessor(later))
}

// successor returns the policy of this version that has the counters and the key of p, or nil.
func (v *Version) successor(p *Policy) *Policy {
	if p.Index < len(v.policies) && v.policies[p.Index] == p {
		return p
	}
	if next := v.Following(p.Name); next != nil && next.counters == p.counters && next.KeyText == p.KeyText {
		return next
	}
	return nil
}

// Is reports whether two policies are the one of a name in one engine, perhaps from either side of a reload.
func (p *Policy) Is(other *Policy) bool { return p.totals == other.totals }

// Replacement is a policy that a reload could not let keep its counters in this process.
type Replacement struct {
	Policy string
	// IntoStore says that only its scope changed, so that it goes on with whatever the store holds for it.
	IntoStore bool
}

// Install puts a plan in force. Calls must not overlap, and WakeAll must follow.
func (d *Decider) Install(p *plan.Plan) (replaced []Replacement) {
	old := d.Version()
	next := &Version{Plan: p}
	for _, compiled := range p.Policies {
		policy := &Policy{Policy: compiled, InStore: d.HasStore() && !compiled.Instance, totals: new(totals)}
		previous := old.preceding(compiled)
		switch {
		case previous == nil:
			policy.counters = newCounters(d, compiled)
		case policy.countsLike(previous):
			policy.counters = previous.counters
			policy.counters.adopt(compiled)
		default:
			policy.counters = newCounters(d, compiled)
			sameAlgorithm := compiled.Base.Rule.Kind == previous.Base.Rule.Kind
			replaced = append(replaced, Replacement{compiled.Name, sameAlgorithm && policy.InStore})
		}
		if previous != nil {
			policy.totals = previous.totals // metrics must not step back
		}
		policy.setUpEvents(d.Listeners)
		policy.direct = policy.countsDirectly()
		d.setUpMarks(policy, previous)
		if compiled.Varies() || compiled.Adaptive != nil {
			d.adjusts.Store(true)
		}
		for _, tier := range compiled.AllTiers() {
			policy.tallies = append(policy.tallies, policy.totals.tally(tier.Name))
		}
		next.policies = append(next.policies, policy)
	}
	if old == nil {
		d.followOverrides()
	}
	d.version.Store(next)
	if old == nil && d.HasStore() {
		d.pingLater()
	}
	return replaced
}

// countsLike reports whether p can go on with the counters of an earlier policy.
func (p *Policy) countsLike(previous *Policy) bool {
	return p.Base.Rule.Kind == previous.Base.Rule.Kind && p.InStore == previous.InStore
}

// WakeAll lets every waiter try again, under the version in force.
func (d *Decider) WakeAll() { d.room.WakeAll() }
