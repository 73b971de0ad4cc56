package admin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// This file puts a policy's numbers in words.

type tierRule struct {
	Name string `json:"name"`
	Rule string `json:"rule"`
}

func tiersOf(algorithm core.Algorithm, policy *plan.Policy) []tierRule {
	tiers := []tierRule{}
	for i := range policy.Tiers {
		tiers = append(tiers, tierRule{policy.Tiers[i].Name, ruleOf(algorithm, &policy.Tiers[i])})
	}
	return tiers
}

func ruleOf(algorithm core.Algorithm, tier *plan.Tier) string {
	if tier.Exempt {
		return "exempt"
	}
	limit := numberOf(tier.Limit.Fixed, tier.Limit.Computed)
	switch a := algorithm.(type) {
	case core.FixedWindow:
		rule := fmt.Sprintf("%s per %s, fixed window", limit, brief(a.Window))
		if a.Calendar != "" {
			rule = fmt.Sprintf("%s per calendar %s", limit, a.Calendar)
		}
		if overage := numberOf(tier.Rule.Overage, tier.Computed.Overage); overage != "0" {
			rule += ", overage " + overage
		}
		return rule
	case core.SlidingWindow:
		return fmt.Sprintf("%s per %s, sliding window", limit, brief(a.Window))
	case core.TokenBucket:
		return fmt.Sprintf("bucket of %s, refills %s per %s", limit, numberOf(tier.Rule.Refill, tier.Computed.Refill), brief(a.Period))
	}
	return limit + " at once"
}

func numberOf(fixed int64, computed *expr.Node) string {
	if computed != nil {
		return computed.String()
	}
	return strconv.FormatInt(fixed, 10)
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func brief(d time.Duration) string { return zeroUnits.Replace(d.String()) }

// costsListed keeps a card short where many routes have a cost.
const costsListed = 5

func costsOf(p *plan.Plan, policy *plan.Policy) []string {
	costs := []string{}
	switch cost := numberOf(policy.Cost.Fixed, policy.Cost.Computed); {
	case policy.Estimates:
		costs = append(costs, "estimated cost "+cost)
	case cost != "1":
		costs = append(costs, "cost "+cost)
	}
	for i := range p.Routes {
		if route := &p.Routes[i]; route.Cost != nil && slices.Contains(route.Policies, policy) {
			costs = append(costs, fmt.Sprintf("cost %s on %s", numberOf(route.Cost.Fixed, route.Cost.Computed), route.Text))
		}
	}
	if more := len(costs) - costsListed; more > 1 {
		costs = append(costs[:costsListed], fmt.Sprintf("and %d more routes with a cost", more))
	}
	return costs
}
