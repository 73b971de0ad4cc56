package grpclimit_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	grpclimit "github.com/penstock-go/penstock/adapters/grpc"
	"github.com/penstock-go/penstock/core"
)

func (o orders) limited(t *testing.T, engine *core.Engine, options ...grpc.DialOption) *grpc.ClientConn {
	return dial(t, o.serve(t,
		grpc.UnaryInterceptor(grpclimit.UnaryServerInterceptor(engine)),
		grpc.StreamInterceptor(grpclimit.StreamServerInterceptor(engine)),
	), options...)
}

func onOrders(attributes string) string {
	return "policy \"p\" {\n" + attributes + "\n}\nroute \"POST /shop.Orders/*\" { policies = [policy.p] }"
}

const oncePer = "algorithm = \"fixed_window\"\nlimit = 1\nwindow = "

func expectCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestRefusalTellsTheWaitAndThePolicy(t *testing.T) {
	clock := core.NewManualClock(time.Now())
	client := orders{}.limited(t, open(t, onOrders(oncePer+`"1m"`), core.WithClock(clock)))
	expectCode(t, place(t.Context(), client), codes.OK)
	clock.Advance(17500 * time.Millisecond)

	var header, trailer metadata.MD
	err := place(t.Context(), client, grpc.Header(&header), grpc.Trailer(&trailer))
	expectCode(t, err, codes.ResourceExhausted)
	details := status.Convert(err).Details()
	if len(details) != 2 {
		t.Fatalf("got the details %v", details)
	}
	if wait := details[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); wait != 42500*time.Millisecond {
		t.Errorf("RetryInfo has %v", wait)
	}
	if subject := details[1].(*errdetails.QuotaFailure).GetViolations()[0].GetSubject(); subject != "policy:p" {
		t.Errorf("QuotaFailure names %q", subject)
	}
	if got := trailer.Get("grpc-retry-pushback-ms"); !slices.Equal(got, []string{"42500"}) || len(header) > 0 {
		t.Errorf("got the pushback %q and the header %v", got, header)
	}
}

// Its own back-off would use up both attempts at once.
var retrying = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
	"retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`)

// thawingClock stands still until the first refusal, so that a slow machine cannot miss the window.
type thawingClock struct {
	*core.ManualClock
	mu     sync.Mutex
	thawed time.Time
}

func (c *thawingClock) thaw(core.Decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.thawed = time.Now()
}

func (c *thawingClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.thawed.IsZero() {
		return c.ManualClock.Now()
	}
	return c.ManualClock.Now().Add(time.Since(c.thawed))
}

func TestARetryingClientWaitsAndGetsThrough(t *testing.T) {
	for name, call := range map[string]func(*grpc.ClientConn) error{
		"unary": func(client *grpc.ClientConn) error { return place(t.Context(), client) },
		"stream": func(client *grpc.ClientConn) error {
			_, err := watch(t.Context(), client)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			clock := &thawingClock{ManualClock: core.NewManualClock(time.Now())}
			engine := open(t, onOrders(oncePer+`"300ms"`), core.WithClock(clock), core.WithObserver(core.Observer{Refused: clock.thaw}))
			client := orders{watch: func(grpc.ServerStream) error { return nil }}.limited(t, engine, retrying)
			expectCode(t, call(client), codes.OK)
			start := time.Now()
			expectCode(t, call(client), codes.OK)
			if waited := time.Since(start); waited < 300*time.Millisecond {
				t.Errorf("the client waited only %v", waited)
			}
		})
	}
}

func TestACallThatNeverFitsIsNotRetried(t *testing.T) {
	refusals := make(chan core.Decision, 2)
	counting := core.WithObserver(core.Observer{Refused: func(d core.Decision) { refusals <- d }})
	engine := open(t, onOrders("algorithm = \"fixed_window\"\nlimit = 0\nwindow = \"1m\""), counting)
	expectCode(t, place(t.Context(), orders{}.limited(t, engine, retrying)), codes.ResourceExhausted)
	if len(refusals) != 1 {
		t.Errorf("the client made %d attempts", len(refusals))
	}
}

// untilClosed is a service whose streams send one message, and end when end is closed.
func untilClosed(end chan struct{}) orders {
	return orders{watch: func(s grpc.ServerStream) error {
		err := s.SendMsg(new(message))
		<-end
		return err
	}}
}

func TestAStreamHoldsItsPermitToItsEnd(t *testing.T) {
	end := make(chan struct{})
	client := untilClosed(end).limited(t, open(t, onOrders("algorithm = \"concurrency\"\nlimit = 1\nkey = everyone")))
	s, err := watch(t.Context(), client)
	expectCode(t, err, codes.OK)
	expectCode(t, place(t.Context(), client), codes.ResourceExhausted)
	close(end)
	if err := s.RecvMsg(new(message)); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	expectCode(t, place(t.Context(), client), codes.OK)
}

func TestOverloadIsUnavailable(t *testing.T) {
	end := make(chan struct{})
	defer close(end)
	client := untilClosed(end).limited(t, open(t, onOrders("algorithm = \"concurrency\"\nlimit = 1\nkey = everyone\nadaptive {}")))
	_, err := watch(t.Context(), client)
	expectCode(t, err, codes.OK)
	expectCode(t, place(t.Context(), client), codes.Unavailable)
}

func TestOpenStreamsAreNoFailedLogins(t *testing.T) {
	end := make(chan struct{})
	defer close(end)
	service := untilClosed(end)
	service.place = func(context.Context) error { return status.Error(codes.Unauthenticated, "who?") }
	client := service.limited(t, open(t, onOrders(oncePer+"\"1h\"\ncount_status = [401]")))
	for range 3 {
		_, err := watch(t.Context(), client)
		expectCode(t, err, codes.OK)
	}
	expectCode(t, place(t.Context(), client), codes.Unauthenticated)
	expectCode(t, place(t.Context(), client), codes.ResourceExhausted)
}

func TestMetadataOfConnectChangesNoRefusal(t *testing.T) {
	client := orders{}.limited(t, open(t, onOrders(oncePer+`"1h"`)))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "connect-protocol-version", "1")
	expectCode(t, place(ctx, client), codes.OK)
	expectCode(t, place(ctx, client), codes.ResourceExhausted)
}
