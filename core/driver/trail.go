package driver

import (
	"slices"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/request"
)

// Trail is what later mounts and the handler need to know of a request, for an
// adapter that cannot hand them the Exchange itself. It must not be copied.
type Trail struct {
	found     request.Identity
	admission *core.Admission
	// mount is the latest. It can get the charges out of the admission, which has them all.
	mount *Mount
	// Without an admission, charges are those made since before, which may be nil.
	before  *Trail
	charges []decide.Charge
}

// NeedsTrail reports whether an Admitted request needs a Trail wherever its Exchange may be
// lost: for its Admission, or so that no later mount charges it again or takes it for nobody.
func (x *Exchange) NeedsTrail() bool {
	if x.admission != nil {
		return true
	}
	census := x.mount.places.census.Load()
	return census.mounts > 1 && x.mayMeetAnotherMount(census)
}

func (x *Exchange) mayMeetAnotherMount(census *census) bool {
	overlap := census.overlapUnder(x.version.Plan)
	charges := x.charges.Current()
	for i := range charges {
		if overlap.shared[charges[i].Policy.Index] {
			return true
		}
	}
	return x.mount.reading.Identity && overlap.lacksIdentity
}

// SaveTrail fills in a zero Trail.
func (x *Exchange) SaveTrail(t *Trail) {
	t.found, t.admission, t.mount = x.reader.Found(), x.admission, x.mount
	if x.admission != nil {
		return
	}
	t.before, t.charges = x.resumed, slices.Clone(x.charges.All[x.resumedCharges:])
	for i := range t.charges {
		t.charges[i].Key = slices.Clone(t.charges[i].Key) // the next request will use the Exchange's buffer
	}
}

// Admission is Exchange.Admission.
func (t *Trail) Admission() *core.Admission { return t.admission }

// Resume has an Exchange go on from where an earlier mount left the request.
func (x *Exchange) Resume(t *Trail) {
	x.Reset()
	x.reader.Resume(t.found)
	x.mount, x.admission = t.mount, t.admission
	x.charges.All = t.appendCharges(x.charges.All)
	x.resumed, x.resumedCharges = t, len(x.charges.All)
}

func (t *Trail) appendCharges(charges []decide.Charge) []decide.Charge {
	if t.admission != nil {
		return t.mount.engine.AppendCharges(charges, t.admission)
	}
	if t.before != nil {
		charges = t.before.appendCharges(charges)
	}
	return append(charges, t.charges...)
}
