package core

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
)

// Warnings lists what is valid in cfg but probably not what its author meant.
// It returns nothing for a config that has mistakes: see Validate.
func Warnings(cfg Config) []Problem {
	p, err := compile(cfg)
	if err != nil {
		return nil
	}
	top := place{problems: new([]Problem)}
	if source, _ := lever(p.exemptWhen); source != nil {
		warnCallerDecides(top.in("exempt_when"), source, "free itself from every policy")
	}
	bound := make(map[*policy]bool, len(p.policies))
	for _, policy := range p.global {
		bound[policy] = true
	}
	for i := range p.routes {
		for _, policy := range p.routes[i].policies {
			bound[policy] = true
		}
	}
	for i, policy := range p.policies {
		if policy.mode == Off {
			continue
		}
		at := top.block("policy", i, policy.name)
		if !bound[policy] {
			at.in("name").report("Unbound policy",
				"No route lists %q, nor does global, so it limits nothing unless the program asks for it with Require or Limiter. Bind it, or remove it.", policy.name)
		}
		policy.warnOfLevers(at)
		policy.warnOfDeadTiers(at, p.exemptWhen)
		policy.warnOfSlowQueue(at)
	}
	p.warnOfRoutes(top)
	return *top.problems
}

// callerWritten are the sources that hold whatever the caller likes.
var callerWritten = []expr.Op{expr.Host, expr.Path, expr.Header, expr.Query, expr.Cookie, expr.Param, expr.Body}

// lever returns a caller-written source with which any caller can decide n, or
// nil. unguarded is false if n also needs what a caller cannot choose, as in
// in_cidr(ip, ["private"]) && header("X-Job") != "".
func lever(n *expr.Node) (source *expr.Node, unguarded bool) {
	switch {
	case n == nil:
		return nil, false
	case n.Op == expr.And || n.Op == expr.Or:
		left, leftOpen := lever(n.Args[0])
		right, rightOpen := lever(n.Args[1])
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

func warnCallerDecides(at place, source *expr.Node, gain string) {
	at.report("Caller decides", "A caller can send any %s, and so %s. Use user, claim or ip, unless a proxy of yours always overwrites it.", source, gain)
}

func (p *policy) warnOfLevers(at place) {
	// A condition on the body, a parameter or the host picks out the work that is
	// asked for, and one on the key's own source picks out who has a key.
	if source, _ := lever(p.when); source.Reads(expr.Header, expr.Cookie) && !slices.Contains(appendInputs(nil, p.key), source.String()) {
		warnCallerDecides(at.in("when"), source, "free itself from this policy")
	}
	if source, _ := lever(p.base.limit.computed); source != nil {
		warnCallerDecides(at.in("limit"), source, "choose its own limit")
	}
	for i := range p.tiers {
		t := &p.tiers[i]
		at := at.block("tier", i, t.name)
		if source, _ := lever(t.when); source != nil && !t.noLooserThan(&p.base) {
			warnCallerDecides(at.in("when"), source, "put itself in this tier")
		}
		if source, _ := lever(t.limit.computed); source != nil && t.limit != p.base.limit {
			warnCallerDecides(at.in("limit"), source, "choose its own limit")
		}
	}
}

func (t *tier) noLooserThan(base *tier) bool {
	return !t.exempt && t.rule.Refill <= base.rule.Refill && t.limit.computed == base.limit.computed && t.limit.fixed <= base.limit.fixed
}

// callerPicks reports whether a caller can get a fresh budget under a key by sending another value.
func callerPicks(key *expr.Node) bool {
	switch key.Op {
	case expr.If:
		return slices.ContainsFunc(key.Args[1:], callerPicks)
	case expr.Coalesce, expr.Items, expr.Lower, expr.Trim:
		return slices.ContainsFunc(key.Args, callerPicks)
	}
	return key.Reads(callerWritten...)
}

// warnOfSlowQueue takes the case that a queue is for: a burst that uses up the limit and fills it at once.
func (p *policy) warnOfSlowQueue(at place) {
	if p.queue.Limit == 0 || !p.countsOverTime() {
		return
	}
	for _, t := range p.allTiers() {
		if t.exempt || t.limit == (quantity{}) {
			continue
		}
		windows := int64(p.queue.Timeout) / t.rule.Window
		served := float64(windows) * float64(t.limit.fixed)
		if t.rule.Kind == algorithm.TokenBucket {
			served = math.Floor(float64(t.rule.Refill) * float64(p.queue.Timeout) / float64(t.rule.Window))
		} else if t.limit.computed != nil && windows > 0 {
			continue
		}
		if served >= float64(p.queue.Limit) {
			continue
		}
		whose := ""
		if t.name != "" {
			whose = ` in the tier "` + t.name + `"`
		}
		at.in("queue.limit").report("Queue cannot drain",
			"The queue holds %d, but after a burst%s %.0f of them can be served within its timeout of %s, and the rest are refused. Shorten the queue, or lengthen the timeout.",
			p.queue.Limit, whose, served, shortDuration(p.queue.Timeout))
		return
	}
}

// shortDuration is "1h" for what time.Duration spells "1h0m0s".
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
