package core

import (
	"hash/maphash"
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// binding is one way in which a policy applies to a request.
type binding struct {
	policy *policy
	// These are nil if it is global or required.
	route *route
	match *routes.Match
}

// bind lists the policies that the mount enforces on the request, and reports
// whether an exemption has spared it any.
func (x *Exchange) bind() (exempt bool) {
	v := &x.view
	p := v.plan
	if p.exemptWhen != nil && p.exemptWhen.Bool(v) {
		return true
	}
	if name := v.mount.config.Require; name != "" {
		x.bindings = append(x.bindings, binding{policy: p.byName[name]})
		return false
	}
	matches, limited := v.matches().Matches, false
	for i := range matches {
		match := &matches[i]
		if len(matches) > 1 && x.replacer(match) != nil {
			continue
		}
		r := &p.routes[match.Route]
		exempt = exempt || (r.exempt && match.Strict)
		for _, policy := range r.policies {
			x.bindings = append(x.bindings, binding{policy, r, match})
		}
	}
	if exempt {
		limited = slices.ContainsFunc(x.bindings, func(b binding) bool { return x.bites(b.policy, b.match) })
	}
	if !exempt || limited {
		for _, policy := range p.global {
			x.bindings = append(x.bindings, binding{policy: policy})
		}
	}
	return exempt
}

// stakePlain spares the commonest request the search: one route matches, and the
// config says beforehand all that bind and stake would find. It reports whether it is such a one.
func (x *Exchange) stakePlain() bool {
	v := &x.view
	if !v.plan.routesAlone || !v.mount.byRoutes || len(x.earlier) > 0 {
		return false
	}
	matches := v.matches().Matches
	if len(matches) != 1 {
		return false
	}
	r := &v.plan.routes[matches[0].Route]
	if !r.plain {
		return false
	}
	p := r.policies[0]
	v.bound, x.exempt, x.wantsAdmission = &matches[0], false, v.mount.config.Admission || p.settles
	x.addClaim(binding{p, r, v.bound}, &p.base, p.cost.fixed)
	return true
}

// replacer returns a route that takes the place of a broader one, or nil.
func (x *Exchange) replacer(broad *routes.Match) *routes.Match {
	matches := x.view.matcher.Matches
	for i := range matches {
		narrow := &matches[i]
		if narrow == broad || !narrow.Strict {
			continue
		}
		r := &x.view.plan.routes[narrow.Route]
		if narrow.Pattern.Narrower(broad.Pattern) {
			if r.alwaysReplaces || (!r.inherit && slices.ContainsFunc(r.policies, func(p *policy) bool { return x.bites(p, narrow) })) {
				return narrow
			}
		} else if r.exempt && narrow.Pattern.NarrowerPath(broad.Pattern) && x.replacer(narrow) == nil {
			return narrow
		}
	}
	return nil
}

// bites reports whether a policy is enforced on the request.
func (x *Exchange) bites(p *policy, match *routes.Match) bool {
	x.view.bound = match
	return p.mode == Enforce && (p.when == nil || p.when.Bool(&x.view))
}

// enforces reports whether the mount is the one to count a policy for the request.
func (x *Exchange) enforces(p *policy) bool {
	for i := range x.earlier {
		if x.earlier[i].policy.is(p) {
			return false
		}
	}
	return !p.idle && (p.beforeAuth || !x.view.mount.config.BeforeAuth)
}

// is goes by the accounts, which belong to one name in one engine, through any reload.
func (p *policy) is(other *policy) bool { return p.ledger.accounts == other.ledger.accounts }

func claimOn(claims []claim, p *policy) *claim {
	for i := range claims {
		if claims[i].policy.is(p) {
			return &claims[i]
		}
	}
	return nil
}

// stake adds a claim for a binding, if its policy counts the request.
func (x *Exchange) stake(b binding) {
	v, p := &x.view, b.policy
	if v.bound = b.match; p.when != nil && !p.when.Bool(v) {
		return
	}
	t := p.tierFor(v)
	if t.exempt {
		return
	}
	cost := x.cost(b)
	if c := claimOn(x.claims, p); c != nil {
		c.Cost = max(c.Cost, cost) // bound twice, charged once
		return
	}
	x.addClaim(b, t, cost)
}

func (x *Exchange) addClaim(b binding, t *tier, cost int64) {
	v, p := &x.view, b.policy
	x.claims = slices.Grow(x.claims, 1)[:len(x.claims)+1]
	c := &x.claims[len(x.claims)-1]
	*c = claim{}
	c.size(p, t, t.limit.limit(v), cost)
	c.match, c.Provisional = b.match, p.counted != nil && c.hasBans()
	if p.advertise {
		c.Horizon = v.plan.horizon
	}
	start := len(x.keys)
	if p.key.Op == expr.IP || (p.key == defaultKey.node && !v.mount.identifies && !v.identity.isKnown()) {
		x.keys = expr.AppendAddress(x.keys, v.Addr(), v.plan.ipv6Prefix) // as AppendKey would, by a longer way
	} else {
		v.inKey = true
		x.keys = p.key.AppendKey(x.keys, v, v.plan.ipv6Prefix)
		v.inKey = false
	}
	c.Hash = maphash.Bytes(x.engine.requestSeed, x.keys[start:])
	if p.inStore {
		c.Key = x.keys[start:]
	}
}

// stakeOrSkip has a shadow policy pass over a request that cannot be trusted, as it may refuse nothing.
func (x *Exchange) stakeOrSkip(b binding) {
	v, staked := &x.view, len(x.claims)
	if v.untrusted != nil {
		return
	}
	if x.stake(b); v.untrusted != nil && b.policy.shadow {
		x.claims, v.untrusted = x.claims[:staked], nil
	}
}

func (x *Exchange) cost(b binding) int64 {
	cost := &b.policy.cost
	if b.route != nil && b.route.cost != nil && b.policy.countsOverTime() {
		cost = b.route.cost
	}
	if cost.computed == nil {
		return cost.fixed
	}
	return cost.computed.Cost(&x.view, maxLimit+1)
}

func (x *Exchange) readsBody(b binding) bool {
	return b.policy.readsBody || (b.route != nil && b.route.readsBody)
}
