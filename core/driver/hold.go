package driver

import (
	"net/http"
	"slices"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// Hold is an adapter's side of an admitted request: the permits to release and
// the reservations to settle. It is safe for concurrent use.
type Hold decide.Hold

// NeedsStatus reports whether the hold has a use for the response's status.
func (h *Hold) NeedsStatus() bool { return (*decide.Hold)(h).NeedsStatus() }

// Responded should be called when the final status is sent, so that a stream
// does not keep a reservation of count_status open. Only the first call counts.
func (h *Hold) Responded(status int) { (*decide.Hold)(h).Responded(status) }

// Finish must be called when the response has really ended, with its final
// status: 500 after a panic, 0 if there is none. Further calls do nothing.
func (h *Hold) Finish(status int) { (*decide.Hold)(h).Finish(status) }

// IsPreflight reports whether the request looks like a CORS preflight. Only then
// is there a use for FinishPreflight.
func (h *Hold) IsPreflight() bool { return (*decide.Hold)(h).IsPreflight() }

// FinishPreflight is Finish with what else decides whether a preflight was answered as
// one, and so is free: whether the response had Access-Control-Allow-Origin, and a body.
func (h *Hold) FinishPreflight(status int, allowsOrigin, hasBody bool) {
	succeeded := status >= http.StatusOK && status < http.StatusMultipleChoices
	sentBody := hasBody && status != http.StatusNoContent // servers drop the body of a 204
	if succeeded && allowsOrigin && !sentBody {
		(*decide.Hold)(h).FinishPreflight(status)
		return
	}
	h.Finish(status)
}

// mayNeedAdmission is false for most requests, which admit would leave as they are.
func (x *Exchange) mayNeedAdmission() bool {
	return x.reader.Bound().MayHold || x.reader.IsOptions() || x.mount.admission || x.admission != nil
}

// admit gives a granted request its Admission and its Hold, if it needs either.
func (x *Exchange) admit() {
	charges := x.charges.Current()
	holds := false
	for i := range charges {
		holds = holds || charges[i].NeedsFinish()
	}
	shown := x.admission != nil || x.handlerNeedsAdmission()
	if !holds && !shown {
		return
	}

	var passedOver []string
	if shown {
		passedOver = x.passedOver()
	}
	admission, hold := x.mount.engine.NewAdmission(x.admission, x.reader.Bound().Exempt, passedOver)
	if shown && x.admission == nil {
		// The earlier mounts had no use for an admission, but the handler may ask about their policies.
		for i := range x.charges.Earlier {
			if earlier := &x.charges.All[i]; decide.Find(charges, earlier.Policy) == nil {
				hold.Show(earlier)
			}
		}
	}
	for i := range charges {
		if shown || charges[i].NeedsFinish() {
			hold.Keep(&charges[i])
		}
	}
	if shown {
		x.admission = admission
	}
	if holds {
		x.hold = (*Hold)(hold)
	}
}

func (x *Exchange) handlerNeedsAdmission() bool {
	// A handler that settles should see no error just because a request happened to be exempt.
	if x.mount.admission || (x.reader.Bound().Exempt && x.version.Plan.Settles) {
		return true
	}
	return slices.ContainsFunc(x.reader.Bound().Bindings, func(b *plan.Binding) bool { return b.Policy.Settles() })
}

// passedOver names the policies that are bound to the request, but did not count it at this mount.
func (x *Exchange) passedOver() (names []string) {
	for _, b := range x.reader.Bound().Bindings {
		if decide.Find(x.charges.Current(), x.version.Policy(b.Policy)) == nil {
			names = append(names, b.Policy.Name)
		}
	}
	return names
}
