package gate

import (
	"slices"
	"sync"
	"weak"

	"github.com/penstock-go/penstock/core"
)

// Identifier is the function that tells one engine who is calling.
type Identifier[C any] struct {
	engine   *core.Engine
	identify func(C) core.Identity
}

// offers holds the Identifier of each Middleware, for a later Require to
// inherit. They are held weakly, so that no engine is kept alive from here.
var offers struct {
	sync.Mutex
	// Each gives an *Identifier[C] of some C, or nil once that is collected.
	list []func() any
}

func offer[C any](identifier *Identifier[C]) {
	pointer := weak.Make(identifier)
	offers.Lock()
	defer offers.Unlock()
	offers.list = slices.DeleteFunc(offers.list, func(get func() any) bool { return get() == nil })
	offers.list = append(offers.list, func() any {
		if live := pointer.Value(); live != nil {
			return live
		}
		return nil
	})
}

func latestOffer[C any](engine *core.Engine) *Identifier[C] {
	offers.Lock()
	defer offers.Unlock()
	for _, get := range slices.Backward(offers.list) {
		if identifier, ok := get().(*Identifier[C]); ok && identifier.engine == engine {
			return identifier
		}
	}
	return nil
}
