package admin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// verdict says what a policy would do with the caller's next request.
type verdict struct {
	Status status `json:"status"`
	// Until is when a refused request would pass. It is zero if that cannot be known, or will never be.
	Until time.Time `json:"until,omitzero"`
	// Because is a clause that can follow that word.
	Because string `json:"because"`
	// Policy is set in the verdict of a search.
	Policy string `json:"policy,omitzero"`
}

type status string

const (
	refused status = "refused"
	waiting status = "waiting"
	unknown status = "unknown"
	passing status = "passing"
	exempt  status = "exempt"
	notSeen status = "not_seen"
)

var gravestFirst = []status{refused, waiting, unknown, passing, exempt, notSeen}

// compareGravity puts the graver verdict first, and of two refusals the one that lasts longer.
func compareGravity(a, b verdict) int {
	return cmp.Or(cmp.Compare(slices.Index(gravestFirst, a.Status), slices.Index(gravestFirst, b.Status)), b.Until.Compare(a.Until))
}

var exemptions = map[plan.Exemption]string{
	plan.ByExemptWhen: "exempt_when holds for them",
	plan.ByWhen:       "the policy's when leaves them out",
	plan.ByTier:       "they are in an exempt tier",
}

func judge(t *target, s *budgetState, exemption plan.Exemption, readings []reading) verdict {
	policy := t.policy
	switch {
	case exemption != plan.NotExempt:
		return verdict{Status: exempt, Because: exemptions[exemption]}
	case policy.Idle:
		return verdict{Status: exempt, Because: "the policy is off"}
	case s.Scope == scopeFallback && !t.countsInMemory():
		return judgeWithoutStore(policy)
	case !s.seen && (s.LimitUnknown || readings[0].Fits || len(t.Parts) > 0):
		return verdict{Status: notSeen, Because: "nothing is counted for this key"}
	}
	v := judgeReadings(policy, s, readings)
	if policy.Shadow && v.Status != passing {
		return verdict{Status: passing, Because: "the policy is in shadow mode; if it were enforced, " + v.Because}
	}
	return v
}

func judgeWithoutStore(policy *decide.Policy) verdict {
	switch {
	case policy.OnStoreError == plan.FailAllow || policy.Shadow:
		return verdict{Status: passing, Because: "the store is failing, and the policy lets everyone through then"}
	case policy.OnStoreError == plan.FailReject:
		return verdict{Status: refused, Because: "the store is failing, and the policy turns everyone away then"}
	}
	return verdict{Status: unknown, Because: "the store is failing, and this instance needs the whole key to find its own count"}
}

func judgeReadings(policy *decide.Policy, s *budgetState, readings []reading) verdict {
	first := &readings[0]
	if s.Ban != nil {
		v := verdict{Status: refused, Until: s.BannedUntil, Because: "they used up the limit and were banned"}
		if s.Ban.Kind == directory.Block.String() {
			v.Because = cmp.Or(s.Ban.Operator, "an operator or the program") + " blocked them"
		}
		if !s.LimitUnknown && first.FitsAt.After(v.Until) {
			v.Until = first.FitsAt
		}
		return v
	}
	if !s.LimitUnknown {
		return judgeReading(policy, s.Cost, first)
	}
	// The tier does not matter if all of them agree.
	var fit, lackRoom int
	var until time.Time
	for _, r := range readings {
		switch {
		case r.guessed:
		case r.Fits:
			fit++
		default:
			lackRoom++
			if r.FitsAt.After(until) {
				until = r.FitsAt
			}
		}
	}
	switch len(readings) {
	case fit:
		return verdict{Status: passing, Because: "there is room in every tier"}
	case lackRoom:
		return verdict{Status: refused, Until: until, Because: "the limit of every tier is used up"}
	}
	return verdict{Status: unknown, Because: "their requests choose the limit, and this instance has not seen the latest"}
}

func judgeReading(policy *decide.Policy, cost int64, r *reading) verdict {
	v := verdict{Status: refused, Until: r.FitsAt}
	switch {
	case r.Fits && r.Queued > 0:
		return verdict{Status: waiting, Because: "earlier requests are in the queue"}
	case r.Fits && r.Available < cost:
		return verdict{Status: passing, Because: "they are past the limit, but within its overage"}
	case r.Fits:
		return verdict{Status: passing, Because: fmt.Sprintf("they have %d of %d left", r.Available, r.Limit)}
	case r.Limit == 0 && r.NeverFits:
		return verdict{Status: refused, Because: "their limit is 0"}
	case r.NeverFits:
		return verdict{Status: refused, Because: fmt.Sprintf("a request costs %d, which is more than the whole limit of %d", cost, r.Limit)}
	case policy.Adaptive != nil:
		v.Because = fmt.Sprintf("the service is overloaded, with %d permits out at an adaptive limit of %d", r.Used, r.Limit)
	case !policy.CountsOverTime():
		v.Because = fmt.Sprintf("%d of %d permits are out, until one of their requests ends", r.Used, r.Limit)
	case r.Available > 0:
		v.Because = fmt.Sprintf("a request costs %d, and they have %d of %d left", cost, r.Available, r.Limit)
	default:
		v.Because = fmt.Sprintf("they have used up the limit of %d", r.Limit)
	}
	if r.MayWait {
		v.Status = waiting
	}
	return v
}
