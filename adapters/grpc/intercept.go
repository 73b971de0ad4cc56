package grpclimit

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core/driver"
)

func unary(m *mount) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, message any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		var response any
		err := intercept(ctx, m, info.FullMethod, message, func(ctx context.Context, _ *driver.Hold) (err error) {
			response, err = handler(ctx, message)
			return err
		})
		return response, err
	}
}

func stream(m *mount) grpc.StreamServerInterceptor {
	return func(server any, s grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return intercept(s.Context(), m, info.FullMethod, nil, func(ctx context.Context, hold *driver.Hold) error {
			return handler(server, &admittedStream{ServerStream: s, ctx: ctx, undecided: hold})
		})
	}
}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
	// undecided is the stream's hold until its first message, or nil. gRPC lets one goroutine send at a time.
	undecided *driver.Hold
}

func (s *admittedStream) Context() context.Context { return s.ctx }

// SendMsg takes the first message for a success, as HTTP does a 200. Otherwise a few
// healthy streams would hold all the reservations of count_status for as long as they last.
func (s *admittedStream) SendMsg(message any) error {
	if s.undecided != nil {
		s.undecided.Responded(http.StatusOK)
		s.undecided = nil
	}
	return s.ServerStream.SendMsg(message)
}

// intercept decides a call, and runs its handler if it is admitted. message is nil for a stream.
func intercept(ctx context.Context, m *mount, method string, message any, handle func(context.Context, *driver.Hold) error) error {
	c := &call{method: method, message: message}
	c.Context = ctx
	onward := &trailContext{Context: ctx, method: method}
	if earlier := trailIn(ctx); earlier != nil && earlier.method == method {
		c.Resume(&earlier.trail)
		onward.trailers = earlier.trailers
	} else {
		// Quotas go in trailers, since a client never retries a call that has sent headers.
		onward.trailers = make(metadata.MD)
		defer grpc.SetTrailer(ctx, onward.trailers) //nolint:errcheck // it fails only for a call that has ended
	}

	outcome := m.Decide(&c.Exchange, c)
	if outcome != driver.Admitted {
		c.AnswerGRPC(outcome)
		copyTrailers(onward.trailers, &c.Exchange.Exchange)
		return refusal(&c.Exchange.Exchange)
	}
	copyTrailers(onward.trailers, &c.Exchange.Exchange)
	c.SaveTrail(&onward.trail)

	hold := c.Hold()
	if hold == nil {
		return handle(onward, nil)
	}
	status := http.StatusInternalServerError // which stands if the handler panics
	defer func() { hold.Finish(status) }()
	err := handle(onward, hold)
	status = httpStatus(ctx, err)
	return err
}

// trailContext carries what a call has been charged to later interceptors, and its admission to the handler.
type trailContext struct {
	context.Context
	// method tells the call from another that its handler makes within the process.
	method string
	trail  kit.Trail
	// trailers are shared by the call's interceptors, and sent by the outermost.
	trailers metadata.MD
}

type trailKey struct{}

func (c *trailContext) Value(key any) any {
	if key == (trailKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func trailIn(ctx context.Context) *trailContext {
	c, _ := ctx.Value(trailKey{}).(*trailContext)
	return c
}
