package core

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// MountConfig describes one place where an adapter enforces the engine. The zero
// value enforces the global and route policies, and knows no identity.
type MountConfig struct {
	// BeforeAuth enforces only those that are to come before authentication.
	BeforeAuth bool
	// Require names the one policy to enforce instead, wherever it is or is not bound.
	Require string
	// Identity says that Request.Identity can tell who is calling.
	Identity bool
	// Admission gives every request an Admission, not only those whose policies need one.
	Admission bool
}

// Mount decides the requests that reach one middleware. Only the author of an adapter needs it.
type Mount struct {
	engine     *Engine
	config     MountConfig
	identifies bool
	// byRoutes says that it enforces all that the config binds.
	byRoutes bool
}

// Mount registers a mount, or returns a *ConfigError if the config in force needs
// what the mount lacks. From then on a reload that would break it is refused.
func (e *Engine) Mount(cfg MountConfig) (*Mount, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	top := place{problems: new([]Problem)}
	if cfg.check(top, e.plan.Load()); top.err() != nil {
		return nil, top.err()
	}
	e.needs[cfg] = true
	e.mounts.Add(1)
	return &Mount{engine: e, config: cfg, identifies: cfg.Identity && !cfg.BeforeAuth, byRoutes: cfg.Require == "" && !cfg.BeforeAuth}, nil
}

// Repeat says that the mount stands in one more place, so that a request may pass it twice.
func (m *Mount) Repeat() { m.engine.mounts.Add(1) }

func (m MountConfig) check(top place, p *plan) {
	if m.Require != "" && p.byName[m.Require] == nil {
		top.report("Required policy is missing", "Require: %s", p.unknownPolicy(m.Require))
		return
	}
	if m.Identity || m.BeforeAuth {
		return
	}
	needsIdentity := func(at place, n *expr.Node) {
		if n.Reads(expr.User, expr.Claim) {
			at.report("Identity needed", "%s reads user or claim, but the middleware is not told who is calling. "+
				"Mount it after authentication with the option WithIdentity (the gateway: its --jwt flags).", at.name())
		}
	}
	needsIdentity(top.in("exempt_when"), p.exemptWhen)
	enforced := map[*policy]bool{p.byName[m.Require]: true}
	if m.Require == "" {
		for i, r := range p.routes {
			if r.cost != nil {
				needsIdentity(top.block("route", i, r.text).in("cost"), r.cost.computed)
			}
			for _, policy := range r.policies {
				enforced[policy] = true
			}
		}
	}
	for _, policy := range p.policies {
		if policy.readsIdent && (enforced[policy] || (m.Require == "" && slices.Contains(p.global, policy))) {
			for _, use := range policy.expressions {
				use.at.problems = top.problems
				needsIdentity(use.at, use.node)
			}
		}
	}
}
