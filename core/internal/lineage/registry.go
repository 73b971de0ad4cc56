package lineage

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/timeline"
	"github.com/penstock-go/penstock/core/store"
)

// Registry gives each policy its Rule.Budget. It is safe for concurrent use.
type Registry struct {
	store store.Store
	// lists is nil if there is no store, or one that cannot keep the records.
	lists store.Lists
	clock *timeline.Timeline
	// reinstall has the engine compile its config again, and pass the plan to Name.
	reinstall func()
	lifetime  context.Context //nolint:containedctx // it ends the syncs that no caller waits for
	cancel    context.CancelFunc

	// guessed says that the plan in force was named while the store could not be asked.
	guessed atomic.Bool
	// informed says that the names of some plan have been more than guesses.
	informed atomic.Bool
	// corrected says that there are corrections.
	corrected atomic.Bool
	// due says that the next call of the store is to start a sync. It is
	// apart from the registry, so that its timer keeps no engine alive.
	due *atomic.Bool

	mu sync.Mutex // guards what follows
	// policies are those of the latest plan, and named has the Rule.Budget that each was given.
	policies []policy
	named    map[string]string
	// used never holds a guess, so that no guess can overrule the store.
	used    records
	running *run
	// gaveUp is when a run last failed that had kept requests waiting in vain.
	gaveUp time.Time
	// pause sets due. It goes by the system's clock, as a store's losses do.
	pause      *time.Timer
	guessedUse guessedUse
	// corrections has the right name for each that the latest sync has replaced.
	corrections map[string]string
}

// NewRegistry returns a registry for an engine with the given store, which may be nil.
func NewRegistry(shared store.Store, clock *timeline.Timeline, reinstall func()) *Registry {
	r := &Registry{store: shared, due: new(atomic.Bool), clock: clock, reinstall: reinstall}
	r.lists, _ = shared.(store.Lists)
	r.lifetime, r.cancel = context.WithCancel(context.Background())
	r.due.Store(r.lists != nil)
	return r
}

// Close stops the registry from asking the store.
func (r *Registry) Close() { r.cancel() }

// Name sets the Rule.Budget of every policy of a plan that is about to come into
// force. It asks the store if the plan has a policy that is new to this process.
// Calls must not overlap.
func (r *Registry) Name(p *plan.Plan) {
	if r.expect(p) {
		_ = r.sync() // after a failure records are still lacking, and the names are guesses
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	resolved := resolve(r.policies, r.used, nil, r.now())
	if r.lacksRecords() {
		r.guessed.Store(true)
	} else {
		r.used = resolved
	}
	if !r.guessed.Load() {
		r.informed.Store(true)
	}
	r.corrections = nil
	r.corrected.Store(false)
	r.named = resolved.budgets()
	for i, compiled := range p.Policies {
		for _, tier := range compiled.AllTiers() {
			tier.Rule.Budget = r.named[r.policies[i].id]
		}
	}
}

// expect notes the policies of a plan, and reports whether the store has to be asked about any.
func (r *Registry) expect(p *plan.Plan) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.policies = make([]policy, len(p.Policies))
	for i, compiled := range p.Policies {
		r.policies[i] = describe(compiled)
	}
	if r.store != nil && r.lists == nil {
		r.used = nil // instances have no history in common, so each must go by its file alone
	}
	return r.lacksRecords()
}

func (r *Registry) lacksRecords() bool {
	return r.lists != nil && slices.ContainsFunc(r.policies, func(p policy) bool {
		own, known := r.used[p.id]
		renamed := p.formerID != "" && own.From != p.formerID
		return p.shared && (!known || renamed)
	})
}

func (r *Registry) now() int64 { return r.clock.Unix(r.clock.Now()) }
