package conformance

import "github.com/penstock-go/penstock/core"

// Adapter turns layers into a framework's middleware M, with the adapter's
// functions and its type of option O.
type Adapter[M, O any] struct {
	Middleware, BeforeAuth func(*core.Engine, ...O) M
	Require                func(*core.Engine, string, ...O) M
	WithAdmission          func() O

	// These wrap the suite's functions in the framework's signatures.
	WithIdentity      func(func(Call) core.Identity) O
	WithRejectHandler func(func(Call, *core.Rejection)) O
	Guard             func(func(Call) bool) M
}

// Chain returns the middleware for each layer, from the outside in.
func (a Adapter[M, O]) Chain(engine *core.Engine, layers []Layer) (chain []M) {
	for _, layer := range layers {
		switch options := a.options(layer); {
		case layer.Guard != nil:
			chain = append(chain, a.Guard(layer.Guard))
		case layer.BeforeAuth:
			chain = append(chain, a.BeforeAuth(engine, options...))
		case layer.Require != "":
			chain = append(chain, a.Require(engine, layer.Require, options...))
		default:
			chain = append(chain, a.Middleware(engine, options...))
		}
	}
	return chain
}

func (a Adapter[M, O]) options(layer Layer) (options []O) {
	if layer.Identity != nil {
		options = append(options, a.WithIdentity(layer.Identity))
	}
	if layer.Reject != nil {
		options = append(options, a.WithRejectHandler(layer.Reject))
	}
	if layer.Admission {
		options = append(options, a.WithAdmission())
	}
	return options
}
