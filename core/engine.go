// Package core decides who may call what, and how often.
//
// Start by making an [Engine], which keeps the counts. Package dsl opens one from a
// policy file, and [New] makes one from a [Config]:
//
//	engine, err := core.New(core.Config{
//		Policies: []core.Policy{{Name: "api", Algorithm: core.FixedWindow{Limit: 100, Window: time.Minute}}},
//		Routes:   []core.Route{{Pattern: "/api/*", Policies: []string{"api"}}},
//	})
//
// Then put it to work:
//
//   - For HTTP and gRPC, mount it with one of the packages under adapters. A handler
//     reports a real cost, or a good login, through its request's [Admission].
//   - For a job that is done for a caller, use [Engine.Acquire].
//   - For anything else, use a [Limiter]. [NewLimiter] makes one without an engine.
//
// [Engine.Budget] reads or changes one caller's count, and [Engine.Budgets] lists all of
// theirs. [OnUsage] and [OnThreshold] say what to bill and whom to warn. The counts are
// in memory, unless [WithStore] shares them among instances; see package redisstore.
package core

import (
	"cmp"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/lineage"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/quietlog"
	"github.com/penstock-go/penstock/core/internal/request"
	"github.com/penstock-go/penstock/core/internal/timeline"
)

// Engine enforces a Config. It is safe for concurrent use.
type Engine struct {
	decider  *decide.Decider
	names    *lineage.Registry
	watchers watchers
	options  options
	config   atomic.Pointer[Config]
	hints    request.Hints
	// shared is where adapters keep what their mounts on this engine have in common.
	shared sync.Map

	done      chan struct{}
	closeOnce sync.Once

	mu      sync.Mutex // guards reloading, and what follows
	mounts  map[plan.Mount]bool
	reloads ReloadMetrics
}

// New returns an engine for cfg, or a *ConfigError that lists its mistakes.
func New(cfg Config, opts ...Option) (*Engine, error) {
	e := &Engine{done: make(chan struct{}), mounts: make(map[plan.Mount]bool)}
	e.options.policyHooks = make(map[string]func(*Rejection))
	for _, set := range opts {
		set(&e.options)
	}
	logger := cmp.Or(e.options.logger, slog.Default())
	clock := timeline.New(e.options.clock)
	e.decider = decide.New(e.options.store, clock, quietlog.New(logger, clock.Now))
	e.names = lineage.NewRegistry(e.options.store, clock, e.reinstall)
	e.decider.Names = e.names
	e.decider.Listeners = e.options.listeners()
	e.watchers.any.Store(len(e.options.onUsage)+len(e.options.onThreshold) > 0)
	e.hints.Logger = logger
	for _, observer := range e.options.observers {
		e.Observe(observer)
	}
	compiled, err := e.prepare(cfg)
	if err != nil {
		return nil, err
	}
	e.install(cfg, compiled)
	return e, nil
}

// Config returns the config in force. The caller must not change what it refers to.
func (e *Engine) Config() Config { return *e.config.Load() }

// PolicyInfo is what a policy does with requests, after its defaults are filled in.
type PolicyInfo struct {
	Key Expr
	// KeyInputs spells the values that tell budgets apart, always with `ip` unless the
	// key is Everyone. OtherInputs are the rest that choose the tier and the limit.
	KeyInputs, OtherInputs []string
	// InStore says that the policy is counted in the engine's store.
	InStore bool
}

// PolicyInfo describes a policy of the config in force.
func (e *Engine) PolicyInfo(name string) (PolicyInfo, error) {
	policy, err := e.decider.Version().PolicyNamed(name)
	if err != nil {
		return PolicyInfo{}, err
	}
	ofKey, others := policy.Inputs()
	return PolicyInfo{Key: Expr{policy.Key}, KeyInputs: ofKey, OtherInputs: others, InStore: policy.InStore}, nil
}

// Client finds the client's address as the policies do, for a proxy or a log that
// must agree with them. peer is the socket's, as in http.Request.RemoteAddr, and
// header returns every line of a header. The address is zero for a unix socket.
func (e *Engine) Client(peer string, header func(name string) []string) (client netip.Addr, peerTrusted bool) {
	p, addr := e.decider.Version().Plan, clientaddr.Parse(peer)
	if !p.Proxies.Trusts(addr) {
		return addr, false
	}
	client, _ = request.ForwardedClient(p, addr, header(p.ClientIPHeader))
	return client, true
}

// Logger is where the engine logs.
func (e *Engine) Logger() *slog.Logger { return e.decider.Log.Logger }

// Done is closed by Close, so that what serves the engine can end with it.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Close refuses the waiters and stops the engine's timers. Requests that still
// arrive are counted and decided, but no longer queue. It always returns nil.
func (e *Engine) Close() error {
	e.closeOnce.Do(func() { close(e.done) })
	e.names.Close()
	e.decider.Close()
	return nil
}
