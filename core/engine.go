// Package core decides who may call what, and how often. It knows no framework,
// no HCL and no Redis.
//
// An [Engine] is made from a [Config], by [New] or from a policy file by package
// dsl. An adapter enforces it on HTTP requests, and a [Limiter] on anything else.
package core

import (
	"cmp"
	"hash/maphash"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/queue"
)

// Engine enforces a Config. It is safe for concurrent use.
type Engine struct {
	plan      atomic.Pointer[plan]
	observers atomic.Pointer[[]*Observer]
	// metered says that requests are tallied; watched, that they are tallied or observed.
	metered, watched atomic.Bool
	// decisionsObserved says that some observer has Decided.
	decisionsObserved atomic.Bool
	mounts            atomic.Int64
	closed            atomic.Bool
	done              chan struct{}
	clock             timeline
	room              *queue.Room
	// Keys of requests, of Limiters and of overflow budgets each have their own secret.
	requestSeed, limiterSeed, overflowSeed maphash.Seed
	options

	log     journal
	health  storeHealth
	hints   hints
	mu      sync.Mutex // guards reloading, and what follows
	needs   map[MountConfig]bool
	reloads ReloadMetrics
}

// New returns an engine for cfg, or a *ConfigError that lists its mistakes.
func New(cfg Config, opts ...Option) (*Engine, error) {
	e := &Engine{
		requestSeed: maphash.MakeSeed(), limiterSeed: maphash.MakeSeed(), overflowSeed: maphash.MakeSeed(),
		options: options{policyHooks: make(map[string]func(*Rejection))},
		done:    make(chan struct{}),
		needs:   make(map[MountConfig]bool),
	}
	for _, opt := range opts {
		opt(&e.options)
	}
	e.clock.init(e.options.clock)
	e.room = queue.NewRoom(&e.clock)
	e.log = journal{logger: cmp.Or(e.logger, slog.Default()), clock: &e.clock}
	for _, observer := range e.options.observers {
		e.Observe(observer)
	}
	p, err := e.prepare(cfg)
	if err != nil {
		return nil, err
	}
	e.publish(p, new(plan))
	return e, nil
}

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
	e.mu.Lock()
	var p *plan
	if err == nil {
		p, err = e.prepare(cfg)
	}
	e.reloads.Last, e.reloads.LastErr = e.clock.time(e.clock.Now()), err
	if err != nil {
		e.reloads.Failed++
		e.mu.Unlock()
		e.log.logger.Error("penstock: reload failed; the old policies stay in force", "error", err)
		return err
	}
	e.reloads.Succeeded++
	afresh := e.publish(p, e.plan.Load())
	e.mu.Unlock()
	for _, name := range afresh {
		e.log.logger.Warn("penstock: policy starts afresh, as its algorithm, key or scope changed", "policy", name)
	}
	e.log.logger.Info("penstock: policies reloaded", "policies", len(p.policies), "routes", len(p.routes))
	e.room.WakeAll()
	return nil
}

// Validate returns the error that Reload would, and changes nothing.
func (e *Engine) Validate(cfg Config) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := e.prepare(cfg)
	return err
}

// prepare compiles cfg and checks it against the options and the mounts.
func (e *Engine) prepare(cfg Config) (*plan, error) {
	p, err := compile(cfg)
	if err != nil {
		return nil, err
	}
	top := place{problems: new([]Problem)}
	for i, policy := range p.policies {
		e.checkDurable(top.block("policy", i, policy.name), policy)
	}
	if e.plan.Load() == nil {
		for _, name := range slices.Sorted(maps.Keys(e.policyHooks)) {
			if p.byName[name] == nil {
				top.report("Hook for an unknown policy", "OnPolicyRejected: %s", p.unknownPolicy(name))
			}
		}
	}
	for mount := range e.needs {
		mount.check(top, p)
	}
	return p, top.err()
}

func (e *Engine) checkDurable(at place, p *policy) {
	rule := &p.base.rule
	if e.store != nil || e.inMemory || p.instance || p.idle || rule.Window <= int64(24*time.Hour) {
		return
	}
	field := "window"
	if rule.Calendar != nil {
		field = "calendar"
	} else if rule.Kind == algorithm.TokenBucket {
		field = "period"
	}
	at.in(field).report("Quota without a store",
		`Every restart would wipe this quota of more than a day. Give the engine a store (the gateway: --redis), or accept the loss with scope = "instance" or core.InMemory().`)
}

// publish hands the ledgers of old on to p, puts p in force, and names the
// policies that could not keep their counts.
func (e *Engine) publish(p, old *plan) (afresh []string) {
	for _, policy := range p.policies {
		policy.inStore = e.store != nil && !policy.instance
		policy.local = !policy.inStore && !policy.idle && !policy.shadow
		if policy.hook = e.policyHooks[policy.name]; policy.hook == nil {
			policy.hook = e.onRejected
		}
		previous := old.byName[policy.name]
		if previous != nil && previous.base.rule.Budget == policy.base.rule.Budget {
			policy.ledger = previous.ledger
			if policy.ledger.adopt(policy); policy.inStore != previous.inStore {
				afresh = append(afresh, policy.name)
			}
		} else if policy.ledger = newLedger(e, policy, previous); previous != nil {
			afresh = append(afresh, policy.name)
		}
		for _, t := range policy.allTiers() {
			t.tally = policy.ledger.accounts.tally(t.name)
		}
	}
	e.plan.Store(p)
	return afresh
}

// Config returns the config in force. The caller must not change what it refers to.
func (e *Engine) Config() Config { return e.plan.Load().config }

// Logger is where the engine logs.
func (e *Engine) Logger() *slog.Logger { return e.log.logger }

// Done is closed by Close, so that what serves the engine can end with it.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Close refuses the waiters and stops the engine's timers. Requests that still
// arrive are counted and decided, but no longer queue. It always returns nil.
func (e *Engine) Close() error {
	if !e.closed.Swap(true) {
		close(e.done)
	}
	e.room.Close()
	for _, p := range e.plan.Load().policies {
		p.ledger.stopSweeping()
	}
	return nil
}
