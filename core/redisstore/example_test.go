package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
)

// Every process that runs this shares the same 100 calls a minute.
func Example() {
	client, err := redisstore.Connect("redis://localhost:6379")
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	policy := core.Policy{Name: "api", Algorithm: core.FixedWindow{Limit: 100, Window: time.Minute}}
	limiter, err := core.NewLimiter(policy, core.WithStore(redisstore.New(client, "shop")))
	if err != nil {
		log.Print(err)
		return
	}
	defer limiter.Close()

	fmt.Println(limiter.Try(context.Background(), "ann", 1).Allowed())
}

// A mistake in the URL is reported without the password.
func ExampleConnect() {
	_, err := redisstore.Connect("http://shop:secret@localhost:6379")
	fmt.Println(err)
	// Output: redisstore: bad Redis URL: the scheme must be redis, rediss, valkey, valkeys or unix, with +cluster or +sentinel if need be
}

func ExampleStore_Drain() {
	client, err := redisstore.Connect("redis://localhost:6379")
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
	shared := redisstore.New(client, "shop")

	// Serve until the process is told to stop, and then:
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	fmt.Println(shared.Drain(ctx))
	// Output: <nil>
}
