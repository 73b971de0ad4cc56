// Package grpclimit enforces a Penstock engine in a grpc-go server.
//
//	server := grpc.NewServer(
//		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(engine)),
//		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(engine)),
//	)
//
// To the policies, a call is the request POST /package.Service/Method, whose
// headers are its metadata. A refusal has the code ResourceExhausted.
package grpclimit

import (
	"context"

	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core"
)

// UnaryServerInterceptor enforces the engine's global and route policies. Chain it
// after authentication. It panics if a policy reads user or claim and there is no [WithIdentity].
func UnaryServerInterceptor(engine *core.Engine, opts ...Option) grpc.UnaryServerInterceptor {
	return unary(kit.Middleware(engine, opts))
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream is
// charged once, when it opens, and holds a concurrency permit until it ends.
func StreamServerInterceptor(engine *core.Engine, opts ...Option) grpc.StreamServerInterceptor {
	return stream(kit.Middleware(engine, opts))
}

// UnaryBeforeAuth enforces the before_auth policies. Chain it ahead of authentication;
// where it is not chained, [UnaryServerInterceptor] enforces them.
func UnaryBeforeAuth(engine *core.Engine, opts ...Option) grpc.UnaryServerInterceptor {
	return unary(kit.BeforeAuth(engine, opts))
}

// StreamBeforeAuth is [UnaryBeforeAuth] for streams.
func StreamBeforeAuth(engine *core.Engine, opts ...Option) grpc.StreamServerInterceptor {
	return stream(kit.BeforeAuth(engine, opts))
}

// From returns the call's admission, which stays valid after the handler has
// returned. Without one it returns nil, whose methods return core.ErrNoAdmission.
func From(ctx context.Context) *core.Admission {
	if c := trailIn(ctx); c != nil {
		return c.trail.Admission()
	}
	return nil
}

// Option configures one interceptor.
type Option func(*options)

type (
	// noRejectHandler stands where other adapters have a handler: a refusal is always gRPC's own status.
	noRejectHandler struct{}

	options = kit.Options[context.Context, noRejectHandler]
	mount   = kit.Mount[context.Context, noRejectHandler]
)

// WithIdentity says who is calling, from what the program's own authentication left in the call's
// context. identify is called only if a policy needs it, and returns the zero Identity for nobody.
func WithIdentity(identify func(context.Context) core.Identity) Option {
	return func(o *options) { o.Identity = identify }
}

// WithAdmission has [From] work for every call, not only under a policy with estimate or count_status.
func WithAdmission() Option {
	return func(o *options) { o.Admission = true }
}
