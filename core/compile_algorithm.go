package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/adaptive"
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/internal/request"
	"github.com/penstock-go/penstock/core/store"
)

// Each Algorithm checks its own numbers here, and turns them into a rule.

const maxSegments = 1000

func (a FixedWindow) limit() int64   { return a.Limit }
func (a SlidingWindow) limit() int64 { return a.Limit }
func (a TokenBucket) limit() int64   { return a.Limit }
func (a Concurrency) limit() int64   { return a.Limit }

func (a FixedWindow) rule(at problem.Place) algorithm.Rule {
	rule := algorithm.Rule{Kind: algorithm.FixedWindow}
	if a.Calendar == "" {
		rule.Window = checkDuration(at.In("window"), a.Window)
		if a.Timezone != nil {
			at.In("timezone").Report("Timezone without calendar", "A window opens at a key's first request, in no time zone. Write calendar in place of window, or remove timezone.")
		}
		return rule
	}
	if a.Window != 0 {
		at.In("calendar").Report("Both window and calendar", "A window either opens at a key's first request or follows the calendar. Remove one.")
	}
	unit := calendar.Unit(checkChoice(at.In("calendar"), a.Calendar, Minute, Hour, Day, Week, Month))
	rule.Window = int64(unit.Length())
	rule.Calendar = calendar.New(unit, cmp.Or(a.Timezone, time.UTC))
	return rule
}

func (a SlidingWindow) rule(at problem.Place) algorithm.Rule {
	return algorithm.Rule{
		Kind:     algorithm.SlidingWindow,
		Window:   checkDuration(at.In("window"), a.Window),
		Segments: checkNumber(at.In("segments"), int64(cmp.Or(a.Segments, 6)), 1, maxSegments),
	}
}

func (a TokenBucket) rule(at problem.Place) algorithm.Rule {
	return algorithm.Rule{
		Kind:   algorithm.TokenBucket,
		Refill: checkNumber(at.In("refill"), a.Refill, 1, plan.MaxLimit),
		Window: checkDuration(at.In("period"), a.Period),
	}
}

func (Concurrency) rule(problem.Place) algorithm.Rule {
	return algorithm.Rule{Kind: algorithm.Concurrency}
}

// compileTerms checks what a policy adds to the numbers of its algorithm.
func compileTerms(at problem.Place, p *plan.Policy, source *Policy) {
	if source.Algorithm == nil {
		return
	}
	compileAnchor(at.In("anchor"), p, source.Anchor)
	compileNumbers(at, p, &p.Base, source.RefillFrom, source.Overage)
	compileNotify(at, p, source.Notify)
}

func compileAnchor(at problem.Place, p *plan.Policy, anchor Expr) {
	n, rule := checkExpr(at, anchor, expr.Text), &p.Base.Rule
	switch {
	case n == nil:
	case rule.Calendar == nil:
		at.Report("Anchor without calendar", `An anchor says when a calendar's periods start. Use a fixed_window with calendar = "month" or another, or remove anchor.`)
	case n.IsConstant():
		start, ok := rule.Calendar.ParseAnchor(n.Text(nil))
		if !ok {
			at.Report("Invalid anchor", `%s is neither a date such as "2027-01-15" nor an instant such as "2027-01-15T09:30:00Z".`, n)
		}
		rule.SetAnchor(start)
	default:
		p.Base.Computed.Anchor = n
		noteExpression(at, p, n)
	}
}

// compileNumbers gives a tier its refill and its overage. It keeps what it has for one that is not set.
func compileNumbers(in problem.Place, p *plan.Policy, tier *plan.Tier, refill, overage Expr) {
	switch at := in.In("refill"); {
	case !refill.IsSet():
	case tier.Rule.Kind != algorithm.TokenBucket:
		at.Report("Refill without a bucket", "Only a token_bucket has refill. Remove it.")
	default:
		quantity := checkQuantity(at, refill, 1, plan.Quantity{Fixed: 1})
		tier.Rule.Refill, tier.Computed.Refill = quantity.Fixed, quantity.Computed
		noteExpression(at, p, quantity.Computed)
	}
	switch at := in.In("overage"); {
	case !overage.IsSet():
	case tier.Rule.Kind != algorithm.FixedWindow:
		at.Report("Overage without a fixed window", "Overage is counted by the period, which only a fixed_window has. Remove it.")
	default:
		quantity := checkLimit(at, overage, plan.Quantity{})
		tier.Rule.Overage, tier.Computed.Overage = quantity.Fixed, quantity.Computed
		noteExpression(at, p, quantity.Computed)
	}
	tier.SetDefaults(new(request.Given))
}

// maxPercent lies above 100 for the sake of overage.
const maxPercent = 10_000

func compileNotify(at problem.Place, p *plan.Policy, percents []int) {
	if len(percents) > 0 && !p.CountsOverTime() {
		at.In("notify").Report("Notify on concurrency", "Concurrency permits all come back, so no quota runs out. Remove notify.")
	}
	for i, percent := range percents {
		if percent < 1 || percent > maxPercent {
			at.Item("notify", i).Report("Number out of range", "Each item of notify is a percentage of the limit, from 1 to %d, as in [80, 100].", maxPercent)
		}
	}
	p.Notify = slices.Compact(slices.Sorted(slices.Values(percents)))
}

// adaptiveOf returns the settings of an adaptive algorithm, or nil for any other.
func adaptiveOf(a Algorithm) *Adaptive {
	switch a := a.(type) {
	case Concurrency:
		return a.Adaptive
	case *Concurrency:
		return a.Adaptive
	}
	return nil
}

// compileAdaptive needs the policy's tiers to be compiled.
func compileAdaptive(at problem.Place, p *plan.Policy, source *Policy) {
	settings := adaptiveOf(source.Algorithm)
	if settings == nil {
		return
	}
	p.Instance = true
	if source.Advertise == AdvertiseDefault {
		p.Horizon = store.NoHorizon // how much the service can take is none of a caller's business
	}
	p.Adaptive = &adaptive.Rule{Min: checkNumber(at.In("adaptive.min"), cmp.Or(settings.Min, 1), 1, plan.MaxLimit)}
	computed := false
	for _, tier := range p.AllTiers() {
		p.Adaptive.Max = max(p.Adaptive.Max, tier.Limit.Fixed)
		computed = computed || tier.Limit.Computed != nil
	}
	switch {
	case computed:
		at.In("limit").Report("Computed ceiling", "An adaptive policy finds its own limit. Write its limit, and those of its tiers, as plain numbers: they are the most that it may find.")
	case settings.Min > p.Adaptive.Max:
		at.In("adaptive.min").Report("Minimum above the limit", "The limit of %d is the ceiling. Lower min, or raise limit.", p.Adaptive.Max)
	}
	if source.Scope == Shared {
		at.In("scope").Report("Shared adaptive limit", "An adaptive limit is found and counted in each instance. Remove scope.")
	}
	if p.HasBans() {
		at.In("ban").Report("Ban on overload", "An adaptive policy refuses when the service is overloaded, which is no caller's fault. Remove ban.")
	}
}
