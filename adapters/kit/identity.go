package kit

import (
	"slices"
	"sync"
	"weak"

	"github.com/penstock-go/penstock/core"
)

// identifier is the function that tells one engine who is calling.
type identifier[C any] struct {
	engine   *core.Engine
	identify func(C) core.Identity
}

// offers holds the identifier of each Middleware, for a later Require to
// inherit. They are held weakly, so that no engine is kept alive from here.
var offers struct {
	sync.Mutex
	// Each gives an *identifier[C] of some C, or nil once that is collected.
	list []func() any
}

func offer[C any](id *identifier[C]) {
	pointer := weak.Make(id)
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

func latestOffer[C any](engine *core.Engine) *identifier[C] {
	offers.Lock()
	defer offers.Unlock()
	for _, get := range slices.Backward(offers.list) {
		if id, ok := get().(*identifier[C]); ok && id.engine == engine {
			return id
		}
	}
	return nil
}
