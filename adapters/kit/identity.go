package kit

import (
	"sync/atomic"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// identifier is a function that tells one engine who is calling.
type identifier[C any] struct {
	engine   *core.Engine
	identify func(C) core.Identity
}

// lenders is what an engine keeps of the identity functions of its Middlewares in one
// framework. A Require that has no function of its own borrows one of them.
type lenders[C any] struct {
	latest atomic.Pointer[identifier[C]]
	// several says that there is more than one function, and borrowed that some Require borrows.
	several, borrowed atomic.Bool
}

type lendersKey[C any] struct{}

func lendersOf[C any](engine *core.Engine) *lenders[C] {
	shared, _ := driver.Shared(engine).LoadOrStore(lendersKey[C]{}, new(lenders[C]))
	return shared.(*lenders[C])
}

func (l *lenders[C]) add(id *identifier[C]) {
	earlier := l.latest.Swap(id)
	if earlier != nil {
		l.several.Store(true)
	}
}

// areAmbiguous reports whether a Require must be told which function to borrow.
func (l *lenders[C]) areAmbiguous() bool { return l.several.Load() && l.borrowed.Load() }
