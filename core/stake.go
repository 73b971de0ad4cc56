package core

import (
	"hash/maphash"
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
)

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
func (x *Exchange) stake(b *binding) {
	v, p, staked := &x.view, b.policy, len(x.claims)
	if v.untrusted != nil {
		return
	}
	v.bound = b.route
	t, limit, cost := &p.base, p.base.limit.fixed, b.cost.fixed
	if p.varies || b.cost.computed != nil {
		t, limit, cost = x.numbersFor(b)
	}
	if t != nil && !x.raise(p, cost) {
		x.claims = slices.Grow(x.claims, 1)[:staked+1]
		c := &x.claims[staked]
		*c = claim{}
		c.size(p, t, limit, cost)
		c.route, c.Provisional, c.Horizon = b.route, p.provisional, p.horizon
		x.addKey(c)
	}
	if v.untrusted != nil && p.shadow { // it may refuse nothing, so it passes over the request
		x.claims, v.untrusted = x.claims[:staked], nil
	}
}

// raise reports whether a policy has a claim already. Bound twice, it is charged once, at the higher cost.
func (x *Exchange) raise(p *policy, cost int64) bool {
	c := claimOn(x.claims, p)
	if c != nil {
		c.Cost = max(c.Cost, cost)
	}
	return c != nil
}

// numbersFor finds the numbers that depend on the request. The tier is nil if the policy does not count it.
func (x *Exchange) numbersFor(b *binding) (t *tier, limit, cost int64) {
	v, p := &x.view, b.policy
	if p.when != nil && !p.when.Bool(v) {
		return nil, 0, 0
	}
	if t = p.tierFor(v); t.exempt {
		return nil, 0, 0
	}
	if cost = b.cost.fixed; b.cost.computed != nil {
		cost = b.cost.computed.Cost(v, maxLimit+1)
	}
	if claimOn(x.claims, p) == nil {
		limit = t.limit.limit(v)
	}
	return t, limit, cost
}

func (x *Exchange) addKey(c *claim) {
	v, p, start := &x.view, c.policy, len(x.keys)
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
