package request

import (
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// NoteSightings tells a decider that an operator's page watches how a request was
// decided. A Limiter's call has no reader, and a key instead.
func NoteSightings(d *decide.Decider, charges []decide.Charge, r *Reader, limiterKey string) {
	for i := range charges {
		switch c := &charges[i]; {
		case !d.Saw(c):
		case r == nil:
			d.ListRefusal(c, expr.AppendLimiterKey(nil, limiterKey))
		default:
			d.ListRefusal(c, r.AppendKey(nil, c.Policy.Policy))
		}
	}
	if r != nil {
		r.noteExemptions(charges)
	}
}

// noteExemptions tells the decider which policies passed the request over because
// of who sent it. An exempt caller has no charge, and would leave no other trace.
func (r *Reader) noteExemptions(charges []decide.Charge) {
	if r.bound.Exempt && r.plan.ExemptWhen != nil {
		for _, policy := range r.plan.Policies {
			r.noteExemption(policy)
		}
		return
	}
	if len(charges) == len(r.bound.Bindings) {
		return
	}
	for _, b := range r.bound.Bindings {
		if r.plan.MayExempt(b.Policy) && decide.Find(charges, r.version.Policy(b.Policy)) == nil {
			r.noteExemption(b.Policy)
		}
	}
}

func (r *Reader) noteExemption(policy *plan.Policy) {
	if policy.Key.Op == expr.Everyone || !policy.Key.ReadsOnly(r.isAtHand) {
		return
	}
	// A condition on the path or a header frees one request, and says nothing of the caller's next.
	isCallers := func(source *expr.Node) bool {
		describesCaller := source.Op == expr.IP || source.Op == expr.User || source.Op == expr.Claim
		for inKey := range policy.Key.Sources() {
			describesCaller = describesCaller || (inKey.Op == source.Op && inKey.Name == source.Name)
		}
		return describesCaller && r.isAtHand(source)
	}
	earlier := r.err // watching must not change how the request is answered
	if exemption := r.plan.ExemptionOf(policy, r, isCallers); exemption != plan.NotExempt {
		start := len(r.keys)
		r.keys = r.appendKey(r.keys, policy)
		r.mount.Decider.SawExempt(r.version.Policy(policy), r.keys[start:], exemption)
	}
	r.err = earlier
}

// isAtHand reports whether a source can be read without reading the body or calling the program.
func (r *Reader) isAtHand(source *expr.Node) bool {
	switch source.Op {
	case expr.User, expr.Claim:
		return !r.mount.BeforeAuth && (r.hasIdentity || !r.mount.Identity)
	case expr.IP, expr.Host, expr.Header, expr.Query, expr.Cookie, expr.Bearer:
		return true
	}
	return false
}
