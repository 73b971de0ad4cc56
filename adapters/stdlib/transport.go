package httplimit

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Transport paces the calls that a program makes, by the engine's routes and
// policies. It sends them on with next, or with http.DefaultTransport if that is nil.
//
// A call that lacks room waits in its policy's queue until its context ends, or until the
// queue's timeout if the config sets one. A call that cannot wait fails with a *core.RefusedError.
//
// When the other side answers 429 with Retry-After, the budgets of that call are paused for
// so long, on every instance. The answer is returned as it is: nothing is retried.
// A concurrency permit returns when the response's body is closed, or the call's context ends.
//
// Transport panics if a policy reads user or claim and there is no [WithCaller].
func Transport(engine *core.Engine, next http.RoundTripper, opts ...TransportOption) http.RoundTripper {
	if engine == nil {
		panic("penstock: the engine is nil; check the error that came with it")
	}
	t := &transport{next: next, maxPause: defaultMaxPause}
	if next == nil {
		t.next = http.DefaultTransport
	}
	for _, set := range opts {
		set(t)
	}
	var err error
	t.mount, err = driver.NewMount(engine, driver.MountConfig{Outgoing: true, Identity: t.caller != nil})
	if err != nil {
		panic(err)
	}
	t.mount.SetPlaces(0) // no incoming request passes it
	return t
}

const defaultMaxPause = 5 * time.Minute

// TransportOption configures a [Transport].
type TransportOption func(*transport)

// WithMaxPause caps the pause that one answer can ask for: five minutes by default. With 0 there are no pauses.
func WithMaxPause(d time.Duration) TransportOption {
	return func(t *transport) { t.maxPause = d }
}

// WithCaller says for whom an outgoing call is made, which policies read as user and claim.
func WithCaller(caller func(*http.Request) core.Identity) TransportOption {
	return func(t *transport) { t.caller = caller }
}

type transport struct {
	next     http.RoundTripper
	mount    *driver.Mount
	maxPause time.Duration
	caller   func(*http.Request) core.Identity
}

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(original *http.Request) (*http.Response, error) {
	call := newOutgoingCall(original, t.caller)
	if err := t.admit(call); err != nil {
		if call.request.Body != nil {
			call.request.Body.Close()
		}
		return nil, err
	}

	hold := call.exchange.Hold()
	answered := false
	defer func() {
		if hold != nil && !answered {
			hold.Finish(0) // the other side may have counted the call, so its reservations stand
		}
	}()
	response, err := t.next.RoundTrip(call.request)
	if err != nil {
		return nil, err
	}
	answered = true

	response.Request = call.request // where From looks for the admission
	if pause := min(askedPause(response), t.maxPause); pause >= time.Millisecond {
		call.exchange.Pause(pause)
	}
	if hold != nil {
		hold.Responded(response.StatusCode)
		finishOnClose(original.Context(), response, hold)
	}
	return response, nil
}

// admit returns when the call may go, or with the reason why it may not.
func (t *transport) admit(call *outgoingCall) error {
	ctx := call.request.Context()
	if err := ctx.Err(); err != nil {
		return err
	}
	outcome := t.mount.Decide(&call.exchange, call)
	if outcome == driver.Queued {
		outcome = call.exchange.Wait(ctx)
	}
	if outcome != driver.Admitted {
		return call.exchange.Err()
	}
	return nil
}

// CloseIdleConnections is for http.Client's method of that name.
func (t *transport) CloseIdleConnections() {
	if next, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}

// finishOnClose has the response's body finish the hold. So does the end of ctx, which cuts a body off.
func finishOnClose(ctx context.Context, response *http.Response, hold *driver.Hold) {
	status := response.StatusCode
	body := &heldBody{ReadCloser: response.Body, finish: func() { hold.Finish(status) }}
	if response.Body == nil {
		body.ReadCloser = http.NoBody
	}
	if writer, ok := response.Body.(io.Writer); ok && status == http.StatusSwitchingProtocols {
		// An upgraded connection outlives the context of its handshake.
		response.Body = upgradedBody{body, writer}
		return
	}
	body.stopWatching = context.AfterFunc(ctx, body.finish)
	response.Body = body
}

type heldBody struct {
	io.ReadCloser
	finish       func()
	stopWatching func() bool // nil if the context is not watched
}

func (b *heldBody) Close() error {
	if b.stopWatching != nil {
		b.stopWatching()
	}
	defer b.finish()
	return b.ReadCloser.Close()
}

type upgradedBody struct {
	*heldBody
	io.Writer
}
