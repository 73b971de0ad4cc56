package grpclimit_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	grpclimit "github.com/penstock-go/penstock/adapters/grpc"
	"github.com/penstock-go/penstock/core"
)

func Example() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}}},
		Routes:   []core.Route{{Pattern: "/grpc.health.v1.Health/*", Policies: []string{"api"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(engine)),
		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(engine)),
	)
	healthpb.RegisterHealthServer(server, health.NewServer())

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	defer server.Stop()
	defer conn.Close()

	for range 3 {
		_, err := healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// OK
	// ResourceExhausted
}
