package grpclimit_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

// The tests' service has a unary method and a stream. Both take any JSON object.
const (
	placeMethod = "/shop.Orders/Place"
	watchMethod = "/shop.Orders/Watch"
)

type message = structpb.Struct

type orders struct {
	place func(context.Context) error
	watch func(grpc.ServerStream) error
}

func (o orders) servePlace(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature
	request := new(message)
	if err := decode(request); err != nil {
		return nil, err
	}
	return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: placeMethod}, func(ctx context.Context, _ any) (any, error) {
		if o.place == nil {
			return new(message), nil
		}
		return new(message), o.place(ctx)
	})
}

// serve runs the service on loopback until the test ends, and returns its address.
func (o orders) serve(t *testing.T, options ...grpc.ServerOption) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(options...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "shop.Orders",
		Methods:     []grpc.MethodDesc{{MethodName: "Place", Handler: o.servePlace}},
		Streams: []grpc.StreamDesc{{
			StreamName: "Watch", ServerStreams: true,
			Handler: func(_ any, s grpc.ServerStream) error { return o.watch(s) },
		}},
	}, nil)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func dial(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	client, err := grpc.NewClient("passthrough:///"+address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func place(ctx context.Context, client *grpc.ClientConn, options ...grpc.CallOption) error {
	return client.Invoke(ctx, placeMethod, new(message), new(message), options...)
}

// watch opens a stream, and waits for its first message or its end.
func watch(ctx context.Context, client *grpc.ClientConn, options ...grpc.CallOption) (grpc.ClientStream, error) {
	s, err := client.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, watchMethod, options...)
	if err != nil {
		return nil, err
	}
	if err := s.RecvMsg(new(message)); !errors.Is(err, io.EOF) {
		return s, err
	}
	return s, nil
}

func open(t *testing.T, file string, options ...core.Option) *core.Engine {
	config, err := dsl.Parse([]byte(file), "limits.hcl")
	if err != nil {
		t.Fatal(err)
	}
	engine, err := core.New(config, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	return engine
}
