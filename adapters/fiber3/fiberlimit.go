// Package fiberlimit enforces a Penstock engine in fiber v3. Open a policy file, and mount [Middleware]:
//
//	engine, err := dsl.Open("limits.hcl")
//	if err != nil {
//		log.Fatal(err)
//	}
//	defer engine.Close()
//	app.Use(fiberlimit.Middleware(engine))
//
// To count by user, mount it after authentication and give it [WithIdentity]. [Require]
// binds a policy to a route in code, and [From] lets a handler report a real cost.
package fiberlimit

import (
	"github.com/gofiber/fiber/v3"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core"
)

// Middleware enforces the engine's global and route policies. Mount it after
// authentication. It panics if a policy reads user or claim and there is no [WithIdentity].
func Middleware(engine *core.Engine, opts ...Option) fiber.Handler {
	return handler(kit.Middleware(engine, opts))
}

// BeforeAuth enforces the before_auth policies. Mount it ahead of authentication;
// where it is not mounted, [Middleware] enforces them.
func BeforeAuth(engine *core.Engine, opts ...Option) fiber.Handler {
	return handler(kit.BeforeAuth(engine, opts))
}

// Require adds one policy to a route or group. A request that has been charged
// for it already is not charged again. Without [WithIdentity] it uses that of the
// engine's [Middleware]. It panics if the engine has no such policy.
func Require(engine *core.Engine, policy string, opts ...Option) fiber.Handler {
	return handler(kit.Require(engine, policy, opts))
}

// Option configures one middleware.
type Option func(*options)

type (
	options = kit.Options[fiber.Ctx, RejectHandler]
	mount   = kit.Mount[fiber.Ctx, RejectHandler]
)

// WithIdentity says who is calling, as the program's own authentication found.
// identify is called only if a policy needs it, and returns the zero Identity for nobody.
func WithIdentity(identify func(fiber.Ctx) core.Identity) Option {
	return func(o *options) { o.Identity = identify }
}

// RejectHandler writes the response to a refused request. The rejection's headers
// are set already, but for Content-Type, and its status stands unless the handler sets another.
type RejectHandler = func(fiber.Ctx, *core.Rejection) error

// WithRejectHandler has reject answer the requests that a policy refuses.
func WithRejectHandler(reject RejectHandler) Option {
	return func(o *options) { o.Reject = reject }
}

// WithAdmission has [From] work for every request, not only under a policy with estimate or count_status.
func WithAdmission() Option {
	return func(o *options) { o.Admission = true }
}
