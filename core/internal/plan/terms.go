package plan

import (
	"hash/maphash"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/internal/expr"
)

// A request may choose more than its limit: the anchor, the refill and the overage
// too. It then gets a variant of its tier, with those in the Rule. So nothing that
// comes after reading has to know which numbers were computed.

// Computed has the expressions for those terms of a tier that a request chooses.
// The others are nil. The tier's own Rule has what they give for a request without values.
type Computed struct{ Anchor, Refill, Overage *expr.Node }

// terms are the values of Computed.
type terms struct {
	anchor          calendar.Anchor
	refill, overage int64
	badAnchor       bool
}

// variants keeps the variants that were used last. Requests with equal terms then
// share a Rule, which saves an allocation, and lets a store send the rule once for all.
type variants struct {
	seed   maphash.Seed
	recent [1024]atomic.Pointer[Tier]
}

// Varies reports whether For can return anything but the tier itself.
func (t *Tier) Varies() bool { return t.variants != nil }

// Varies reports whether that is true of any of the policy's tiers.
func (p *Policy) Varies() bool { return slices.ContainsFunc(p.AllTiers(), (*Tier).Varies) }

// HasOverage reports whether any request may go past its limit.
func (p *Policy) HasOverage() bool {
	return slices.ContainsFunc(p.AllTiers(), func(t *Tier) bool { return t.Rule.Overage > 0 || t.Computed.Overage != nil })
}

// For returns the tier with the terms that a request chooses.
func (t *Tier) For(request expr.Env) *Tier {
	if !t.Varies() {
		return t
	}
	return t.variant(t.readTerms(request))
}

// Like returns the tier with the terms that a request chose under an earlier plan.
func (t *Tier) Like(earlier *Tier) *Tier {
	if !t.Varies() {
		return t
	}
	chosen, old := t.terms(), earlier.terms()
	if t.Computed.Anchor != nil && t.Rule.Window == earlier.Rule.Window {
		chosen.anchor = old.anchor
	}
	if t.Computed.Refill != nil {
		chosen.refill = old.refill
	}
	if t.Computed.Overage != nil {
		chosen.overage = old.overage
	}
	return t.variant(chosen)
}

// SetDefaults gives the tier's Rule the terms of a request that has no values.
func (t *Tier) SetDefaults(empty expr.Env) { t.setTerms(t.readTerms(empty)) }

func (t *Tier) readTerms(request expr.Env) terms {
	chosen := t.terms()
	if n := t.Computed.Anchor; n != nil {
		anchor, ok := t.Rule.Calendar.ParseAnchor(n.Text(request))
		chosen.anchor, chosen.badAnchor = anchor, !ok
	}
	if n := t.Computed.Refill; n != nil {
		chosen.refill = max(n.Limit(request, MaxLimit), 1)
	}
	if n := t.Computed.Overage; n != nil {
		chosen.overage = n.Limit(request, MaxLimit)
	}
	return chosen
}

func (t *Tier) terms() terms {
	own := terms{refill: t.Rule.Refill, overage: t.Rule.Overage, badAnchor: t.BadAnchor}
	if t.Rule.Anchored != nil {
		own.anchor = t.Rule.Anchored.Anchor()
	}
	return own
}

func (t *Tier) setTerms(chosen terms) {
	t.Rule.Refill, t.Rule.Overage, t.BadAnchor = chosen.refill, chosen.overage, chosen.badAnchor
	t.Rule.SlowestRefill = min(t.Rule.SlowestRefill, chosen.refill)
	t.Rule.SetAnchor(chosen.anchor)
}

func (t *Tier) variant(chosen terms) *Tier {
	if chosen == t.terms() {
		return t
	}
	recent := &t.variants.recent
	slot := &recent[maphash.Comparable(t.variants.seed, chosen)%uint64(len(recent))]
	if known := slot.Load(); known != nil && known.terms() == chosen {
		return known
	}
	made := *t
	made.setTerms(chosen)
	slot.Store(&made)
	return &made
}

// Override is what a tier was like before one caller's override changed it.
type Override struct {
	Tier  *Tier
	Limit int64
	// Until is the override's end, in Unix nanoseconds. It is 0 once that has passed.
	Until int64
}

// longestPeriod is the most that a config may give a bucket.
const longestPeriod = 400 * 24 * time.Hour

// ScaleRefill has a bucket of the limit to fill in the same time as one of the limit from.
// The refill is rounded up to whole tokens, and the period grows to make up for that.
func ScaleRefill(rule *algorithm.Rule, from, to int64) {
	if from == 0 || to == 0 {
		return
	}
	exact := min(float64(rule.Refill)*float64(to)/float64(from), MaxLimit)
	whole := math.Ceil(exact)
	period := time.Duration(min(float64(rule.Window)*(whole/exact), float64(longestPeriod)))
	rule.Refill, rule.Window = int64(whole), int64(period.Round(time.Microsecond))
	rule.SlowestRefill = min(rule.SlowestRefill, rule.Refill)
}
