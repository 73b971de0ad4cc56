package lint

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// warnOfTerms looks at the numbers besides the limit that a request may choose.
func warnOfTerms(p *plan.Policy, at problem.Place) {
	warnOfTierTerms(&p.Base, new(plan.Tier), at)
	for i := range p.Tiers {
		if t := &p.Tiers[i]; !t.Exempt {
			warnOfTierTerms(t, &p.Base, at.Block("tier", i, t.Name))
		}
	}
}

// warnOfTierTerms passes over what the tier has inherited, as that has had its warning.
func warnOfTierTerms(t, inherited *plan.Tier, at problem.Place) {
	warnIfCallerDecides := func(field string, own, others *expr.Node, gain string) {
		if source, _ := decidingSource(own); source != nil && own != others {
			warnCallerDecides(at.In(field), source, gain)
		}
	}
	warnIfCallerDecides("anchor", t.Computed.Anchor, inherited.Computed.Anchor, "choose when its periods end")
	warnIfCallerDecides("refill", t.Computed.Refill, inherited.Computed.Refill, "choose its own refill")
	warnIfCallerDecides("overage", t.Computed.Overage, inherited.Computed.Overage, "choose its own overage")

	ownLimit := t.Limit.Computed != nil && t.Limit != inherited.Limit
	if t.Rule.Kind == algorithm.TokenBucket && ownLimit && t.Computed.Refill == nil {
		at.In("limit").Report("Computed limit with a fixed refill",
			"The limit is only the size of a burst. Whatever it comes out as, a caller gains %d every %s. To give each their own rate, compute refill too.",
			t.Rule.Refill, shortDuration(time.Duration(t.Rule.Window)))
	}
}
