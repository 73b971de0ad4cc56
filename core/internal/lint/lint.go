// Package lint finds what is valid in a config, but probably not what its author meant.
package lint

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Warnings are those of a complete plan.
func Warnings(p *plan.Plan) []problem.Problem {
	top := problem.Top()
	if source, _ := decidingSource(p.ExemptWhen); source != nil {
		warnCallerDecides(top.In("exempt_when"), source, "free itself from every policy")
	}
	bound := p.BoundPolicies()
	for i, policy := range p.Policies {
		if policy.Off {
			continue
		}
		at := top.Block("policy", i, policy.Name)
		if !bound[policy] {
			at.In("name").Report("Unbound policy",
				"No route lists %q, nor does global, so it limits nothing unless the program asks for it with Require or Limiter. Bind it, or remove it.", policy.Name)
		}
		warnOfCallerDecisions(policy, at)
		warnOfUnreachableTiers(policy, at, p.ExemptWhen)
		warnOfSlowQueue(policy, at)
		warnOfChosenRank(policy, at)
		warnOfSiteWideReservation(p, policy, at)
		warnOfTerms(policy, at)
	}
	warnOfRoutes(p, top)
	return top.Problems()
}

// callerWritten are the sources that hold whatever the caller likes.
var callerWritten = []expr.Op{expr.Host, expr.Path, expr.Header, expr.Query, expr.Cookie, expr.Param, expr.Body, expr.Bearer}

// decidingSource returns a caller-written source with which any caller can decide n, or
// nil. unguarded is false if n also needs what a caller cannot choose, as in
// in_cidr(ip, ["private"]) && header("X-Job") != "".
func decidingSource(n *expr.Node) (source *expr.Node, unguarded bool) {
	switch {
	case n == nil:
		return nil, false
	case n.Op == expr.And || n.Op == expr.Or:
		left, leftOpen := decidingSource(n.Args[0])
		right, rightOpen := decidingSource(n.Args[1])
		if n.Op == expr.And && (!leftOpen || !rightOpen) {
			return nil, false
		}
		return cmp.Or(left, right), leftOpen || rightOpen
	}
	for source := range n.Sources() {
		if source.Reads(callerWritten...) {
			return source, true
		}
	}
	return nil, !n.Reads(expr.IP, expr.User, expr.Claim, expr.Func)
}

func warnCallerDecides(at problem.Place, source *expr.Node, gain string) {
	at.Report("Caller decides", "A caller can send any %s, and so %s. Use user, claim or ip, unless a proxy of yours always overwrites it.", source, gain)
}

func warnOfCallerDecisions(p *plan.Policy, at problem.Place) {
	// A condition on the body, a parameter or the host picks out the work that is
	// asked for, and one on the key's own source picks out who has a key.
	if source, _ := decidingSource(p.When); source.Reads(expr.Header, expr.Cookie, expr.Bearer) && !slices.Contains(plan.AppendInputs(nil, p.Key), source.String()) {
		warnCallerDecides(at.In("when"), source, "free itself from this policy")
	}
	if source, _ := decidingSource(p.Base.Limit.Computed); source != nil {
		warnCallerDecides(at.In("limit"), source, "choose its own limit")
	}
	for i := range p.Tiers {
		t := &p.Tiers[i]
		at := at.Block("tier", i, t.Name)
		if source, _ := decidingSource(t.When); source != nil && !noLooserThan(t, &p.Base) {
			warnCallerDecides(at.In("when"), source, "put itself in this tier")
		}
		if source, _ := decidingSource(t.Limit.Computed); source != nil && t.Limit != p.Base.Limit {
			warnCallerDecides(at.In("limit"), source, "choose its own limit")
		}
	}
}

func noLooserThan(t, base *plan.Tier) bool {
	return !t.Exempt && t.Computed == base.Computed && t.Rule.Overage <= base.Rule.Overage &&
		t.Rule.Refill <= base.Rule.Refill && t.Limit.Computed == base.Limit.Computed && t.Limit.Fixed <= base.Limit.Fixed
}

// callerPicks reports whether a caller can get a fresh budget under a key by sending another value.
func callerPicks(key *expr.Node) bool {
	switch key.Op {
	case expr.If:
		return slices.ContainsFunc(key.Args[1:], callerPicks)
	case expr.Coalesce, expr.Items, expr.Lower, expr.Trim, expr.Fold, expr.Replace:
		return slices.ContainsFunc(key.Args, callerPicks)
	}
	return key.Reads(callerWritten...)
}

// warnOfSlowQueue takes the case that a queue is for: a burst that uses up the limit and fills it at once.
func warnOfSlowQueue(p *plan.Policy, at problem.Place) {
	if p.Queue.Limit == 0 || !p.CountsOverTime() {
		return
	}
	for _, t := range p.AllTiers() {
		if t.Exempt || t.Limit == (plan.Quantity{}) || t.Computed.Refill != nil {
			continue
		}
		windows := int64(p.Queue.Timeout) / t.Rule.Window
		served := float64(windows) * float64(t.Limit.Fixed)
		if t.Rule.Kind == algorithm.TokenBucket {
			served = math.Floor(float64(t.Rule.Refill) * float64(p.Queue.Timeout) / float64(t.Rule.Window))
		} else if t.Limit.Computed != nil && windows > 0 {
			continue
		}
		if served >= float64(p.Queue.Limit) {
			continue
		}
		whose := ""
		if t.Name != "" {
			whose = ` in the tier "` + t.Name + `"`
		}
		at.In("queue.limit").Report("Queue cannot drain",
			"The queue holds %d, but after a burst%s %.0f of them can be served within its timeout of %s, and the rest are refused. Shorten the queue, or lengthen the timeout.",
			p.Queue.Limit, whose, served, shortDuration(p.Queue.Timeout))
		return
	}
}

// shortDuration is "1h" for what time.Duration spells "1h0m0s".
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
