package grpclimit_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	grpclimit "github.com/penstock-go/penstock/adapters/grpc"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// The suite speaks HTTP. A bridge sends each of its requests on as a real gRPC call,
// and turns the status and the trailers back into a response. A case that uses what
// gRPC does not have, such as a query or an upgrade, is skipped.

var groups = []string{
	"algorithms/", "callers/", "routes/", "queues/", "permits/", "headers/", "mounts/",
	"plans/", "logins/", "costs/", "calendars/", "changes/", "stores/",
}

func TestConformance(t *testing.T) {
	t.Run("unary", func(t *testing.T) { runSuite(t, false, nil) })
	t.Run("stream", func(t *testing.T) { runSuite(t, true, nil) })
	t.Run("redis", func(t *testing.T) {
		client := redistest.Start(t).Client()
		runSuite(t, false, func() store.Store {
			return redisstore.New(client, rand.Text(), redisstore.WithTimeout(20*time.Second))
		})
	})
}

func runSuite(t *testing.T, streams bool, newStore func() store.Store) {
	var passed atomic.Int64
	t.Cleanup(func() { t.Logf("%d of %d cases passed", passed.Load(), len(conformance.Cases())) })
	for _, c := range conformance.Cases(groups...) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			var lacking atomic.Pointer[string]
			err := c.Check(conformance.Harness{Store: newStore, Build: func(app conformance.App) conformance.Server {
				return newBridge(t, app, streams, &lacking)
			}})
			switch {
			case lacking.Load() != nil:
				t.Skip("gRPC has no", *lacking.Load())
			case errors.Is(err, errors.ErrUnsupported):
				t.Skip(err)
			case err != nil:
				t.Error(err)
			default:
				passed.Add(1)
			}
		})
	}
}

type bridge struct {
	app     conformance.App
	streams bool
	client  *grpc.ClientConn
	server  *http.Server
	lacking *atomic.Pointer[string]
	// layers are the app's, followed by those of the route with the same index.
	layers [][]layer
}

// layer is an interceptor of either kind.
type layer func(ctx context.Context, path string, request any, next func(context.Context) error) error

func newBridge(t *testing.T, app conformance.App, streams bool, lacking *atomic.Pointer[string]) *http.Server {
	b := &bridge{app: app, streams: streams, lacking: lacking}
	b.server = &http.Server{Handler: b}
	if app.Log != nil {
		b.lacks("access log")
	}
	for _, route := range app.Engine.Config().Routes {
		if !strings.HasPrefix(strings.TrimPrefix(route.Pattern, "POST "), "/") {
			b.lacks("method but POST")
		}
	}
	for _, policy := range app.Engine.Config().Policies {
		if policy.When.IsSet() && strings.Contains(policy.When.String(), "method") {
			b.lacks("method but POST")
		}
	}
	common := b.chain(app.Use)
	for _, route := range app.Routes {
		b.layers = append(b.layers, slices.Concat(common, b.chain(route.Use)))
	}
	b.layers = append(b.layers, common)

	service := orders{watch: func(s grpc.ServerStream) error { return b.dispatch(s.Context(), nil) }}
	b.client = dial(t, service.serve(t, grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
			return new(message), b.dispatch(ctx, request)
		})))
	return b.server
}

// lacks ends the case, by cutting off its client.
func (b *bridge) lacks(what string) {
	b.lacking.CompareAndSwap(nil, &what)
	b.server.Close()
}

func (b *bridge) chain(layers []conformance.Layer) (chain []layer) {
	for _, l := range layers {
		switch {
		case l.Require != "" || l.Reject != nil:
			b.lacks("Require or reject handler")
		case l.Guard != nil:
			chain = append(chain, func(ctx context.Context, _ string, _ any, next func(context.Context) error) error {
				if call := b.newCall(ctx); !l.Guard(call) {
					return call.err
				}
				return next(ctx)
			})
		default:
			chain = append(chain, b.interceptor(l))
		}
	}
	return chain
}

func (b *bridge) interceptor(l conformance.Layer) layer {
	var options []grpclimit.Option
	if l.Identity != nil {
		options = append(options, grpclimit.WithIdentity(func(ctx context.Context) core.Identity { return l.Identity(b.newCall(ctx)) }))
	}
	if l.Admission {
		options = append(options, grpclimit.WithAdmission())
	}
	newUnary, newStream := grpclimit.UnaryServerInterceptor, grpclimit.StreamServerInterceptor
	if l.BeforeAuth {
		newUnary, newStream = grpclimit.UnaryBeforeAuth, grpclimit.StreamBeforeAuth
	}
	if b.streams {
		intercept := newStream(b.app.Engine, options...)
		return func(ctx context.Context, path string, _ any, next func(context.Context) error) error {
			return intercept(nil, contextStream{ctx: ctx}, &grpc.StreamServerInfo{FullMethod: path},
				func(_ any, s grpc.ServerStream) error { return next(s.Context()) })
		}
	}
	intercept := newUnary(b.app.Engine, options...)
	return func(ctx context.Context, path string, request any, next func(context.Context) error) error {
		_, err := intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: path},
			func(ctx context.Context, _ any) (any, error) { return nil, next(ctx) })
		return err
	}
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }

// ServeHTTP is the client's side of the call.
func (b *bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the suite notices what is missing
	request := new(message)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodPost:
		b.lacks("method but POST")
	case r.URL.RawQuery != "" || r.Header.Get("Upgrade") != "" || r.Header.Get("Expect") != "":
		b.lacks("query, upgrade or 100 Continue")
	case len(body) > 0 && (b.streams || protojson.Unmarshal(body, request) != nil):
		b.lacks("such body")
	}
	sent := metadata.Pairs("x-path-bin", r.RequestURI, "x-peer", r.RemoteAddr, "x-host", r.Host, "x-body-bin", string(body))
	for name, lines := range r.Header {
		sent.Append(name, lines...)
	}
	if len(sent["user-agent"]) > 0 {
		b.lacks("way to choose the user agent of one call")
	}
	ctx := metadata.NewOutgoingContext(r.Context(), sent)

	var trailer metadata.MD
	var err error
	if b.streams {
		_, err = watch(ctx, b.client, grpc.Trailer(&trailer))
	} else {
		err = b.client.Invoke(ctx, placeMethod, request, new(message), grpc.Trailer(&trailer))
	}
	for name, lines := range trailer {
		if !strings.HasPrefix(name, "grpc-") {
			w.Header()[http.CanonicalHeaderKey(name)] = lines
		}
	}
	respond(w, status.Convert(err))
}

var suiteCodes = map[int]codes.Code{
	200: codes.OK, 400: codes.InvalidArgument, 401: codes.Unauthenticated, 403: codes.PermissionDenied, 404: codes.NotFound,
	409: codes.Aborted, 429: codes.ResourceExhausted, 499: codes.Canceled, 500: codes.Internal, 503: codes.Unavailable,
}

// respond writes the problem that the suite expects, with the policies that QuotaFailure names.
func respond(w http.ResponseWriter, result *status.Status) {
	problem := map[string]any{"type": "t", "title": "t", "detail": result.Message(), "error": "rate_limit_exceeded"}
	var policies []string
	for _, detail := range result.Details() {
		failure, _ := detail.(*errdetails.QuotaFailure)
		for _, violation := range failure.GetViolations() {
			policies = append(policies, strings.TrimPrefix(violation.GetSubject(), "policy:"))
		}
	}
	problem["violated-policies"] = policies
	if len(policies) > 0 {
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Cache-Control", "no-store")
	}
	for httpStatus, code := range suiteCodes {
		if code == result.Code() {
			problem["status"] = httpStatus
			w.WriteHeader(httpStatus)
		}
	}
	_ = json.NewEncoder(w).Encode(problem) // the suite notices what is missing
}

// dispatch is the server's side. It gives the call the suite's path, peer and host, which no real one could have.
func (b *bridge) dispatch(ctx context.Context, request any) (err error) {
	defer func() {
		if recover() != nil {
			err = status.Error(codes.Internal, "panic")
		}
	}()
	got, _ := metadata.FromIncomingContext(ctx)
	got[":authority"] = got["x-host"]
	ctx = metadata.NewIncomingContext(ctx, got)
	ctx = peer.NewContext(ctx, &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(got["x-peer"][0]))})

	path := got["x-path-bin"][0]
	index := slices.IndexFunc(b.app.Routes, func(route conformance.Route) bool {
		prefix, isWildcard := strings.CutSuffix(route.Path, "*")
		return path == route.Path || (isWildcard && strings.HasPrefix(path, prefix))
	})
	next := func(ctx context.Context) error {
		call := b.newCall(ctx)
		b.app.Routes[index].Handle(call)
		return call.err
	}
	if index < 0 {
		index, next = len(b.app.Routes), func(context.Context) error { return status.Error(codes.NotFound, "no route") }
	}
	for _, l := range slices.Backward(b.layers[index]) {
		inner := next
		next = func(ctx context.Context) error { return l(ctx, path, request, inner) }
	}
	return next(ctx)
}

// suiteCall embeds a nil Call, for the methods that none of the cases here uses.
type suiteCall struct {
	conformance.Call
	bridge *bridge
	ctx    context.Context
	err    error // for the handler to return
}

func (b *bridge) newCall(ctx context.Context) *suiteCall { return &suiteCall{bridge: b, ctx: ctx} }

func (s *suiteCall) Header(name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(s.ctx, strings.ToLower(name)), ",")
}

func (s *suiteCall) Body() ([]byte, error) { return []byte(s.Header("x-body-bin")), nil }

func (s *suiteCall) Admission() *core.Admission { return grpclimit.From(s.ctx) }

func (s *suiteCall) Respond(httpStatus int, _ string) { s.Fail(httpStatus) }

func (s *suiteCall) Fail(httpStatus int) {
	code, known := suiteCodes[httpStatus]
	if !known {
		s.bridge.lacks("such status")
	}
	s.err = status.Error(code, "")
}

func (s *suiteCall) Stream(func(func(string) error)) { s.bridge.lacks("streamed body") }

func (s *suiteCall) Upgrade(func(net.Conn), bool) { s.bridge.lacks("upgrade") }
