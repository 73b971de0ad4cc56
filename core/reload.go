package core

import (
	"maps"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Reload puts cfg in force, all at once, or returns an error and changes nothing.
//
// A policy that keeps its name, algorithm and key keeps its use, debt, bans,
// waiters and permits, also when its numbers change. Any other starts afresh.
// A config that would break a mounted adapter is refused.
func (e *Engine) Reload(cfg Config) error {
	return e.ReloadFrom(func() (Config, error) { return cfg, nil })
}

// ReloadFrom is Reload for a config that has yet to be read. A failure to read
// it is logged, and counted in Metrics, like any other failed reload.
func (e *Engine) ReloadFrom(read func() (Config, error)) error {
	cfg, err := read()
	changes, err := e.reload(cfg, err)
	if err != nil {
		e.Logger().Error("penstock: reload failed; the old policies stay in force", "error", err)
		return err
	}
	for _, change := range changes {
		if change.IntoStore {
			e.Logger().Warn("penstock: policy moves into the store; what this process counted is dropped, and what the store holds applies", "policy", change.Policy)
		} else {
			e.Logger().Warn("penstock: policy starts afresh, as its algorithm, key or scope changed", "policy", change.Policy)
		}
	}
	e.Logger().Info("penstock: policies reloaded", "policies", len(cfg.Policies), "routes", len(cfg.Routes))
	e.decider.WakeAll()
	return nil
}

// reload does the part of ReloadFrom that needs the lock. err is that of reading cfg.
func (e *Engine) reload(cfg Config, err error) ([]decide.Replacement, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var compiled *plan.Plan
	if err == nil {
		compiled, err = e.prepare(cfg)
	}
	clock := e.decider.Clock
	e.reloads.Last, e.reloads.LastErr = clock.Time(clock.Now()), err
	if err != nil {
		e.reloads.Failed++
		return nil, err
	}
	e.reloads.Succeeded++
	return e.install(cfg, compiled), nil
}

func (e *Engine) install(cfg Config, compiled *plan.Plan) []decide.Replacement {
	defer e.config.Store(&cfg)
	return e.decider.Install(compiled)
}

// Validate returns the error that Reload would, and changes nothing.
func (e *Engine) Validate(cfg Config) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := e.prepare(cfg)
	return err
}

// prepare compiles cfg, and checks it against the engine's options and mounts.
func (e *Engine) prepare(cfg Config) (*plan.Plan, error) {
	compiled, err := compile(cfg)
	if err != nil {
		return nil, err
	}
	top := problem.Top()
	if e.options.store == nil && !e.options.inMemory {
		for i, policy := range compiled.Policies {
			checkFitsMemory(top.Block("policy", i, policy.Name), policy)
		}
	}
	// A misspelt hook is caught at the start. Later, a reload may drop a policy that has one.
	if e.decider.Version() == nil {
		for _, name := range slices.Sorted(maps.Keys(e.options.policyHooks)) {
			if compiled.ByName[name] == nil {
				top.Report("Hook for an unknown policy", "OnPolicyRejected: %s", compiled.UnknownPolicy(name))
			}
		}
	}
	for mount := range e.mounts {
		mount.Check(top, compiled)
	}
	return compiled, configError(top)
}

// checkFitsMemory reports a quota so long that losing it at a restart would matter.
func checkFitsMemory(at problem.Place, policy *plan.Policy) {
	rule := &policy.Base.Rule
	if policy.Instance || policy.Idle || rule.Window <= int64(24*time.Hour) {
		return
	}
	field := "window"
	if rule.Calendar != nil {
		field = "calendar"
	} else if rule.Kind == algorithm.TokenBucket {
		field = "period"
	}
	at.In(field).Report("Quota without a store",
		`Every restart would wipe this quota of more than a day. Give the engine a store (the gateway: --redis), or accept the loss with scope = "instance" or core.InMemory().`)
}
