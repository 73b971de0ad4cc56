package lineage

import (
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Loss is a policy whose callers would all start afresh under the next plan.
type Loss struct {
	// Policy is its name in the next plan.
	Policy string
	// Cause is a clause, such as "its algorithm changes from fixed_window to token_bucket".
	Cause string
}

// Compare lists the policies of next that could be expected to go on with counts of old, and would not.
func Compare(old, next *plan.Plan) (losses []Loss) {
	dropped := droppedPolicies(old, next)
	for _, p := range next.Policies {
		cause := ""
		if previous := old.Predecessor(p); previous != nil {
			cause = causeOfLoss(previous, p)
		} else if len(dropped) > 0 {
			cause = fmt.Sprintf("it is new. If it is %[1]q under another name, add previously = %[1]q", likeliest(dropped, p).Name)
		}
		if cause != "" {
			losses = append(losses, Loss{p.Name, cause})
		}
	}
	return losses
}

func causeOfLoss(previous, p *plan.Policy) string {
	switch {
	case previous.Base.Rule.Kind != p.Base.Rule.Kind:
		return fmt.Sprintf("its algorithm changes from %s to %s", previous.Base.Rule.Kind, p.Base.Rule.Kind)
	case previous.Instance != p.Instance:
		return "its scope changes, so that with a store it is counted in another place"
	case !keysCanMatch(previous.Key, p.Key):
		return fmt.Sprintf("its key changes from %s to %s, which has other parts or reads them from elsewhere", previous.Key, p.Key)
	}
	return ""
}

// keysCanMatch reports whether some caller could have the same key under both
// expressions. A key's part is a text together with the source that it came from.
func keysCanMatch(a, b *expr.Node) bool {
	return slices.EqualFunc(a.Parts(), b.Parts(), func(partOfA, partOfB *expr.Node) bool {
		if partOfA.IsConstant() || partOfB.IsConstant() {
			return partOfA.String() == partOfB.String()
		}
		sources := plan.AppendInputs(nil, partOfA)
		return slices.ContainsFunc(plan.AppendInputs(nil, partOfB), func(source string) bool {
			return slices.Contains(sources, source)
		})
	})
}

// droppedPolicies are those of old that no policy of next goes on from.
func droppedPolicies(old, next *plan.Plan) []*plan.Policy {
	return slices.DeleteFunc(slices.Clone(old.Policies), func(p *plan.Policy) bool {
		return next.Successor(p.Name) != nil
	})
}

// likeliest is the dropped policy that p is most probably a renaming of.
func likeliest(dropped []*plan.Policy, p *plan.Policy) *plan.Policy {
	for _, candidate := range dropped {
		if causeOfLoss(candidate, p) == "" && candidate.Base.Rule.Window == p.Base.Rule.Window {
			return candidate
		}
	}
	return dropped[0]
}

// IsLongQuota reports whether a policy counts over more than a day.
func IsLongQuota(p *plan.Policy) bool { return p.Base.Rule.Window > int64(24*time.Hour) }

// CheckReload reports the changes that would wipe a long quota, most likely by mistake.
func CheckReload(top problem.Place, old, next *plan.Plan) {
	worthKeeping := func(p *plan.Policy) bool { return IsLongQuota(p) && !p.Shadow }
	dropped := slices.DeleteFunc(droppedPolicies(old, next), func(p *plan.Policy) bool { return !worthKeeping(p) })
	for i, p := range next.Policies {
		at, previous := top.Block("policy", i, p.Name), old.Predecessor(p)
		switch {
		case previous == nil && len(dropped) > 0 && IsLongQuota(p):
			at.In("name").Report("Quota would start afresh",
				"This reload drops the quota %[1]q and adds %[2]q. To keep every caller's use, add previously = %[1]q. "+
					"To start afresh, drop the one in a reload and add the other in a second.", likeliest(dropped, p).Name, p.Name)
		case previous != nil && worthKeeping(previous) && previous.Base.Rule.Kind != p.Base.Rule.Kind:
			at.In("algorithm").Report("Quota would start afresh",
				"Use that was counted by a %s cannot be carried over to a %s. Keep the algorithm. "+
					"To start afresh, drop the policy in a reload and add it again in a second.", previous.Base.Rule.Kind, p.Base.Rule.Kind)
		}
	}
}
