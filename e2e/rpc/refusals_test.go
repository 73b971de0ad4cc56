// Package rpc tests what real clients of gRPC, gRPC-Web and Connect make of a
// refusal by an HTTP adapter or the gateway.
package rpc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

const limits = `
policy "orders" {
  algorithm = "fixed_window"
  limit     = 1
  window    = "1h"
  key       = header("X-Caller")
}

policy "paced" {
  algorithm = "token_bucket"
  limit     = 1
  refill    = 1
  period    = "300ms"
}

policy "lockout" {
  algorithm    = "fixed_window"
  limit        = 2
  window       = "1h"
  key          = header("X-Caller")
  count_status = [401]
}

route "/shop.Accounts/Login" { policies = [policy.lockout] }
route "/shop.Orders/*" { policies = [policy.orders] }
route "/shop.Paced/*" { policies = [policy.paced] }
`

const (
	place = "/shop.Orders/Place"
	watch = "/shop.Orders/Watch"
	paced = "/shop.Paced/Place"
	login = "/shop.Accounts/Login"
)

type (
	empty   = emptypb.Empty
	request = connect.Request[empty]
)

// service speaks all three protocols.
func service() http.Handler {
	answer := func(context.Context, *request) (*connect.Response[empty], error) {
		return connect.NewResponse(new(empty)), nil
	}
	mux := http.NewServeMux()
	mux.Handle(place, connect.NewUnaryHandler(place, answer, connect.WithIdempotency(connect.IdempotencyNoSideEffects)))
	mux.Handle(paced, connect.NewUnaryHandler(paced, answer))
	mux.Handle(watch, connect.NewServerStreamHandler(watch, func(_ context.Context, _ *request, s *connect.ServerStream[empty]) error {
		return s.Send(new(empty))
	}))
	mux.Handle(login, connect.NewUnaryHandler(login, func(ctx context.Context, r *request) (*connect.Response[empty], error) {
		if r.Header().Get("X-Password") != "right" {
			return nil, connect.NewError(connect.CodeUnauthenticated, errors.New("wrong password"))
		}
		return answer(ctx, r)
	}))
	return mux
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeLimits(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "limits.hcl")
	check(t, os.WriteFile(path, []byte(limits), 0o600))
	return path
}

func open(t *testing.T) *core.Engine {
	engine, err := dsl.Open(writeLimits(t))
	check(t, err)
	t.Cleanup(func() { engine.Close() })
	return engine
}

func protocols(http1 bool) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(http1)
	p.SetUnencryptedHTTP2(true)
	return p
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = protocols(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func TestThroughNetHTTP(t *testing.T) {
	url := serve(t, httplimit.Middleware(open(t))(service()))
	testOverHTTP1(t, url)
	testOverHTTP2(t, url)
}

func TestThroughFiber(t *testing.T) {
	app := fiber.New(fiber.Config{DisableStartupMessage: true})
	handler := service()
	app.Use(fiberlimit.Middleware(open(t)), adaptor.HTTPHandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(buffered{w}, r)
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go app.Listener(listener) //nolint:errcheck // it ends with the closed listener
	t.Cleanup(func() { listener.Close() })
	testOverHTTP1(t, "http://"+listener.Addr().String())
}

// buffered lets Connect stream to fiber's adaptor, which sends everything at the end.
type buffered struct{ http.ResponseWriter }

func (buffered) Flush() {}

func TestThroughTheGateway(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "penstock")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "./cmd/penstock")
	build.Dir, build.Stderr = "../..", t.Output()
	check(t, build.Run())

	gateway := exec.CommandContext(t.Context(), binary, "gateway", writeLimits(t), "--listen", "127.0.0.1:0", "--upstream", serve(t, service()))
	log, err := gateway.StderrPipe()
	check(t, err)
	check(t, gateway.Start())
	t.Cleanup(func() { _ = gateway.Wait() }) // it reports the kill

	serving := regexp.MustCompile(`serving callers.* url=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := serving.FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the gateway
			testOverHTTP1(t, match[1])
			testOverHTTP2(t, match[1])
			return
		}
	}
	t.Fatal("the gateway did not start")
}

func testOverHTTP1(t *testing.T, url string) {
	client := &http.Client{Transport: new(http.Transport)}
	defer client.CloseIdleConnections()
	testConnectClient(t, "Connect", client, url)
	testConnectClient(t, "Connect with JSON", client, url, connect.WithProtoJSON())
	testConnectClient(t, "Connect with GET", client, url, connect.WithHTTPGet(), connect.WithIdempotency(connect.IdempotencyNoSideEffects))
	testConnectClient(t, "gRPC-Web", client, url, connect.WithGRPCWeb())
}

func testOverHTTP2(t *testing.T, url string) {
	client := &http.Client{Transport: &http.Transport{Protocols: protocols(false)}}
	defer client.CloseIdleConnections()
	testConnectClient(t, "gRPC by connect-go", client, url, connect.WithGRPC())
	testConnectClient(t, "Connect over HTTP2", client, url)

	for name, protocol := range map[string]connect.ClientOption{"gRPC": connect.WithGRPC(), "gRPC-Web": connect.WithGRPCWeb(), "Connect": connect.WithProtoJSON()} {
		t.Run(name+"/lockout", func(t *testing.T) { testLockout(t, connect.NewClient[empty, empty](client, url+login, protocol)) })
	}
	t.Run("grpc-go", func(t *testing.T) {
		conn := dial(t, url)
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-caller", t.Name())
		check(t, conn.Invoke(ctx, place, new(empty), new(empty)))
		refusal := status.Convert(conn.Invoke(ctx, place, new(empty), new(empty)))
		expectRefusal(t, connect.Code(refusal.Code()), refusal.Details())
	})
	t.Run("grpc-go retries", func(t *testing.T) {
		// Its own back-off would use up both attempts at once.
		conn := dial(t, url, grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
			"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
			"retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`))
		for range 3 {
			check(t, conn.Invoke(t.Context(), paced, new(empty), new(empty)))
		}
	})
}

func testLockout(t *testing.T, client *connect.Client[empty, empty]) {
	var results []string
	for _, password := range []string{"right", "right", "right", "wrong", "right", "wrong", "right"} {
		r := requestFrom(t.Name())
		r.Header().Set("X-Password", password)
		result := "ok"
		if _, err := client.CallUnary(t.Context(), r); err != nil {
			result = connect.CodeOf(err).String()
		}
		results = append(results, result)
	}
	if got := strings.Join(results, " "); got != "ok ok ok unauthenticated ok unauthenticated resource_exhausted" {
		t.Error(got)
	}
}

func dial(t *testing.T, url string, options ...grpc.DialOption) *grpc.ClientConn {
	options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))
	conn, err := grpc.NewClient(strings.TrimPrefix(url, "http://"), options...)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func testConnectClient(t *testing.T, name string, client *http.Client, url string, options ...connect.ClientOption) {
	for kind, call := range map[string]func(*request) error{
		"unary": func(r *request) error {
			_, err := connect.NewClient[empty, empty](client, url+place, options...).CallUnary(t.Context(), r)
			return err
		},
		"stream": func(r *request) error {
			stream, err := connect.NewClient[empty, empty](client, url+watch, options...).CallServerStream(t.Context(), r)
			if err != nil {
				return err
			}
			defer stream.Close()
			for more := true; more; {
				more = stream.Receive()
			}
			return stream.Err()
		},
	} {
		t.Run(name+"/"+kind, func(t *testing.T) {
			check(t, call(requestFrom(t.Name())))
			refusal, ok := errors.AsType[*connect.Error](call(requestFrom(t.Name())))
			if !ok {
				t.Fatal("the second call was not refused")
			}
			var details []any
			for _, detail := range refusal.Details() {
				value, err := detail.Value()
				check(t, err)
				details = append(details, value)
			}
			expectRefusal(t, refusal.Code(), details)
		})
	}
}

func requestFrom(caller string) *request {
	r := connect.NewRequest(new(empty))
	r.Header().Set("X-Caller", caller)
	return r
}

func expectRefusal(t *testing.T, code connect.Code, details []any) {
	t.Helper()
	if code != connect.CodeResourceExhausted || len(details) != 2 {
		t.Fatalf("got %v with the details %v", code, details)
	}
	if wait := details[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); wait < 50*time.Minute || wait > time.Hour {
		t.Errorf("RetryInfo has %v", wait)
	}
	if subject := details[1].(*errdetails.QuotaFailure).GetViolations()[0].GetSubject(); subject != "policy:orders" {
		t.Errorf("QuotaFailure names %q", subject)
	}
}
