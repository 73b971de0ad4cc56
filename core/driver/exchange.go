package driver

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/reply"
	"github.com/penstock-go/penstock/core/internal/request"
)

// Exchange is one request's state, through all the mounts that it passes. The
// zero value is ready, and can serve the next request after Reset. It is not
// safe for concurrent use.
type Exchange struct {
	progress
	reader  request.Reader
	charges request.Charges
	reply   reply.Reply
}

// progress is the part of an Exchange that has no buffers, and so starts from zero for each request.
type progress struct {
	// mount is the latest that the request has reached, and version is the one that it is decided under there.
	mount    *Mount
	version  *decide.Version
	decision decide.Decision

	// done and prebound are what AdmitDirectly has left for Decide.
	done     step
	prebound *plan.Bound

	admission *core.Admission
	hold      *Hold

	// resumed is the Trail that the first resumedCharges of the charges came from, or nil.
	resumed        *Trail
	resumedCharges int
}

// Reset readies the Exchange for another request. Admissions, Holds and Trails stay valid.
func (x *Exchange) Reset() {
	x.reader.Reset()
	x.reply.Reset()
	x.charges.All, x.charges.Earlier = x.charges.All[:0], 0
	x.progress = progress{}
}

// leaveMount readies the Exchange for a further mount. The charges stay if they were granted.
func (x *Exchange) leaveMount(next *Mount) {
	x.reader.Leave(x.mount.reading.Decider == next.reading.Decider)
	if x.decision.Outcome == decide.Granted {
		x.charges.Earlier = len(x.charges.All)
	}
	x.charges.Drop()
	x.reply.Reset()
	x.decision, x.hold = decide.Decision{}, nil
}

// Line is one line of a response's header. Its Name is in canonical form.
type Line = reply.Line

// Headers are the lines for the response's header. Those of one name stand together, and
// replace all that the response had under it. The slice is only borrowed.
func (x *Exchange) Headers() []Line { return x.reply.Header }

// SetHeaders puts the Headers into to, for it to keep.
func (x *Exchange) SetHeaders(to http.Header) { x.reply.SetHeaders(to) }

// Status is that of the response to a Refused or Failed request.
func (x *Exchange) Status() int { return x.reply.Status }

// Body is that of the response to a Refused or Failed request. It must not be
// changed, and stays valid for ever.
func (x *Exchange) Body() []byte { return x.reply.Body }

// Rejection describes a Refused request and its response, as the hooks left it.
func (x *Exchange) Rejection() *core.Rejection {
	charges := x.charges.Current()
	culprit := decide.Culprit(charges)
	wait, _ := decide.RetryAfter(charges)
	rejection := &core.Rejection{
		Status: x.reply.Status, Header: make(http.Header), Body: slices.Clone(x.reply.Body),
		Policy: culprit.Policy.Name, Reason: core.Reason(culprit.Reason.String()), Policies: decide.Refusing(charges),
		RetryAfter: wait, Request: &x.reader,
	}
	x.SetHeaders(rejection.Header)
	return rejection
}

// Quota is how one policy stands for the caller, after a decision.
type Quota struct {
	Policy           string
	Limit, Remaining int64
	// Reset is the wait that the quota headers tell of. It is 0 for a policy that they leave out.
	Reset time.Duration
	// Advertised says that the caller may be told all this.
	Advertised bool
	// Reason is set if the policy refused the request.
	Reason core.Reason
}

// Quotas ranges over the policies that an Admitted or Refused request was put to, at any mount.
// It is for protocols that have no use for Headers.
func (x *Exchange) Quotas(yield func(Quota) bool) {
	for i := range x.charges.All {
		c := &x.charges.All[i]
		quota := Quota{
			Policy: c.Policy.Name, Limit: c.Limit, Remaining: c.Remaining(),
			Advertised: c.Advertised(), Reason: core.Reason(c.Reason.String()),
		}
		if quota.Advertised {
			quota.Reset = time.Duration(c.ResetIn())
		}
		if !yield(quota) {
			return
		}
	}
}

// Waited is the time that the request spent in the latest mount's queues.
func (x *Exchange) Waited() time.Duration { return x.decision.Waiter.Waited() }

// Route is the narrowest pattern that the request matches, or "". It needs the Request to be still valid.
func (x *Exchange) Route() string { return x.reader.Route() }

// Mount is the one that is deciding the request, or was the last to.
func (x *Exchange) Mount() *Mount { return x.mount }

// ClientAddr is the client's address, or the zero Addr for a unix socket. It may
// be called from the Request's Body, and needs the Request to be still valid.
func (x *Exchange) ClientAddr() netip.Addr { return x.reader.Addr() }

// BodyError is an error that a Request's Body can return to choose the response:
// its Status, and its Detail for the client.
type BodyError = bodyfield.Error

// Admission is what the handler may be given, or nil. Every method of a nil Admission returns an error.
func (x *Exchange) Admission() *core.Admission { return x.admission }

// Hold is what the latest mount has to finish when the response ends, or nil.
func (x *Exchange) Hold() *Hold { return x.hold }
