package core

import (
	"maps"
	"slices"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/lineage"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Reload puts cfg in force, all at once, or returns an error and changes nothing.
//
// A policy that keeps its algorithm, and keeps its name or has the old one in
// Previously, keeps its use, debt, bans, waiters and permits. If its key changes,
// that goes for each caller whose key comes out the same.
//
// Reload refuses a config that would break a mounted adapter, or that would wipe a
// quota of more than a day by renaming it or changing its algorithm.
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
			e.Logger().Warn("penstock: policy starts afresh, as its algorithm or scope changed", "policy", change.Policy)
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
	e.names.Name(compiled)
	return e.decider.Install(compiled)
}

// reinstall puts the same config in force again, after the store has told of other names for its budgets.
func (e *Engine) reinstall() {
	e.mu.Lock()
	defer e.mu.Unlock()
	cfg := e.Config()
	if compiled, err := compile(cfg); err == nil {
		e.install(cfg, compiled)
	}
}

// Restart is a policy under which every caller would start afresh.
type Restart struct {
	Policy string `json:"policy"`
	// Cause is a clause, such as "its algorithm changes from fixed_window to token_bucket".
	Cause string `json:"cause"`
}

// Restarts lists the policies that would lose their counts if next took the place
// of old, by a reload or a deploy. An error is a *ConfigError about one of the two.
func Restarts(old, next Config) ([]Restart, error) {
	oldPlan, err := compile(old)
	if err != nil {
		return nil, err
	}
	nextPlan, err := compile(next)
	if err != nil {
		return nil, err
	}
	var restarts []Restart
	for _, loss := range lineage.Compare(oldPlan, nextPlan) {
		restarts = append(restarts, Restart(loss))
	}
	return restarts, nil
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
	if current := e.decider.Version(); current != nil {
		lineage.CheckReload(top, current.Plan, compiled)
	} else {
		// A misspelt hook is caught at the start. Later, a reload may drop a policy that has one.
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
	if policy.Instance || policy.Idle || !lineage.IsLongQuota(policy) {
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
