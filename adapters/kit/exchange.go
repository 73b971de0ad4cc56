package kit

import (
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Exchange is one request's state, across all the mounts that it passes. Giving
// them the same Exchange is what has the request charged once for each policy.
// The zero value is ready for use. It is not safe for concurrent use.
type Exchange[C any] struct {
	driver.Exchange
	// Context is what the identity function is given. Set it before each Decide.
	Context C

	// identifier is that of the mount which is deciding.
	identifier *identifier[C]
	// lent is that of the latest Middleware which the request has passed, or nil.
	lent *identifier[C]
}

// Identity implements that method of core.Request, for a view that embeds the Exchange.
func (x *Exchange[C]) Identity() core.Identity { return x.identifier.identify(x.Context) }

// Reset readies the Exchange for another request.
func (x *Exchange[C]) Reset() {
	var none C
	x.Context, x.identifier, x.lent = none, nil, nil
	x.Exchange.Reset()
}

// Trail is a lasting copy of what later mounts need from an Exchange. It is for
// a request that goes where the Exchange cannot follow. It must not be copied.
type Trail struct {
	driver.Trail
	lent any // an *identifier[C]
}

// SaveTrail fills in a zero Trail, for a request that has been admitted.
func (x *Exchange[C]) SaveTrail(t *Trail) {
	x.Exchange.SaveTrail(&t.Trail)
	t.lent = x.lent
}

// Resume has a fresh Exchange go on from where an earlier mount left the request.
func (x *Exchange[C]) Resume(t *Trail) {
	x.Exchange.Resume(&t.Trail)
	x.lent, _ = t.lent.(*identifier[C]) // another framework's function is of no use here
}
