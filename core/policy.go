package core

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// policy is a compiled Policy.
type policy struct {
	name  string
	base  tier
	tiers []tier
	key   *expr.Node
	when  *expr.Node
	cost  quantity
	queue Queue

	mode         Mode
	onStoreError StoreErrorMode
	// counted is nil if every status counts.
	counted []statusRange
	maxKeys int64
	// idle is Off or Config.Disabled, and shadow is Shadow, both quick to test.
	idle, shadow          bool
	instance, beforeAuth  bool
	advertise             bool
	estimates, settles    bool
	readsBody, readsIdent bool
	expressions           []expressionUse
	response              response
	limitText             string // base.limit.fixed, ready for a header
	// varies says that the request decides whether it counts, or the tier or the limit.
	varies bool
	// provisional says that its permits count towards a ban only once they are settled.
	provisional bool
	// horizon is the wait that headers tell of.
	horizon store.Horizon
	// index is its position in the plan.
	index int
	// required is how Require binds it.
	required []*binding

	// The engine adds these before it publishes the plan.
	ledger  *ledger
	inStore bool
	// local says that it is enforced, and counted in memory.
	local bool
	hook  func(*Rejection)
}

// tier is a set of numbers: a policy's own, with no name, or a Tier's.
type tier struct {
	name   string
	when   *expr.Node
	limit  quantity
	exempt bool
	rule   algorithm.Rule
	tally  *tally // added by the engine
}

type expressionUse struct {
	at   place
	node *expr.Node
}

type statusRange struct{ first, last int }

func (p *policy) countsOverTime() bool { return p.base.rule.Kind != algorithm.Concurrency }

func (p *policy) counts(status int) bool {
	return p.counted == nil || slices.ContainsFunc(p.counted, func(r statusRange) bool {
		return r.first <= status && status <= r.last
	})
}

func (p *policy) tierFor(env expr.Env) *tier {
	for i := range p.tiers {
		if p.tiers[i].when.Bool(env) {
			return &p.tiers[i]
		}
	}
	return &p.base
}

func (p *policy) tierNamed(name string) *tier {
	for i := range p.tiers {
		if p.tiers[i].name == name {
			return &p.tiers[i]
		}
	}
	return &p.base
}

func (p *policy) allTiers() []*tier {
	all := []*tier{&p.base}
	for i := range p.tiers {
		all = append(all, &p.tiers[i])
	}
	return all
}
