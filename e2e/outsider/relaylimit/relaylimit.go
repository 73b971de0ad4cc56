// Package relaylimit enforces a Penstock engine in relay. It is a whole adapter,
// written from public packages alone, and a model for that of any framework on net/http.
package relaylimit

import (
	"example.com/outsider/relay"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/adapters/kit/httpkit"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Middleware enforces the engine's global and route policies.
func Middleware(engine *core.Engine, opts ...Option) relay.Middleware {
	return middleware(kit.Middleware(engine, opts))
}

// BeforeAuth enforces the before_auth policies.
func BeforeAuth(engine *core.Engine, opts ...Option) relay.Middleware {
	return middleware(kit.BeforeAuth(engine, opts))
}

// Require enforces one policy.
func Require(engine *core.Engine, policy string, opts ...Option) relay.Middleware {
	return middleware(kit.Require(engine, policy, opts))
}

// Option configures one middleware.
type Option func(*options)

// RejectHandler writes the response to a refused request.
type RejectHandler = func(*relay.Context, *core.Rejection)

type options = kit.Options[*relay.Context, RejectHandler]

// WithIdentity says who is calling.
func WithIdentity(identify func(*relay.Context) core.Identity) Option {
	return func(o *options) { o.Identity = identify }
}

// WithRejectHandler has reject answer the requests that a policy refuses.
func WithRejectHandler(reject RejectHandler) Option {
	return func(o *options) { o.Reject = reject }
}

// WithAdmission has From work for every request.
func WithAdmission() Option {
	return func(o *options) { o.Admission = true }
}

type admissionKey struct{}

// From returns the request's admission, or nil.
func From(c *relay.Context) *core.Admission {
	admission, _ := c.Values[admissionKey{}].(*core.Admission)
	return admission
}

var exchanges httpkit.Exchanges[*relay.Context]

func middleware(m *kit.Mount[*relay.Context, RejectHandler]) relay.Middleware {
	return func(c *relay.Context, next relay.Handler) {
		x := exchanges.Enter(c, c, c.Writer, c.Request)
		defer x.Leave()

		outcome := m.Decide(&x.Exchange, x)
		if outcome == driver.Refused && m.Reject != nil {
			m.Reject(c, x.Reject())
			return
		}
		if outcome != driver.Admitted {
			x.Respond()
			return
		}

		x.SetHeaders(c.Writer.Header())
		c.Values[admissionKey{}] = x.Admission()
		if x.Hold() == nil {
			next(c)
			return
		}
		hold, watched := httpkit.Watch(c.Writer, c.Request, x.Hold())
		c.Writer = watched
		defer hold.FinishIfPanicking()
		next(c)
		hold.Returned(c.Request.Context())
	}
}
