package dsl_test

import (
	"context"
	"fmt"
	"log"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

func ExampleOpen() {
	engine, err := dsl.Open("../policies/shop.hcl")
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	// From here on, saving the file changes the limits.
	fmt.Println(dsl.Watch(context.Background(), engine, "../policies/shop.hcl"))
	// Output: <nil>
}

func ExampleParse() {
	_, err := dsl.Parse([]byte(`
policy "api" {
  algorithm = "fixed_window"
  limit     = 100
  window    = 60
}

route "/api/*" { policies = [policy.apis] }
`), "limits.hcl")
	fmt.Println(err)
	// Output:
	// limits.hcl:5:15: Duration without a unit, in policy "api"
	//     5 |   window    = 60
	//       |               ^^
	//   Write "60s" for seconds, or "60m" for minutes.
	//
	// limits.hcl:8:30: Unknown policy, in route "/api/*"
	//     8 | route "/api/*" { policies = [policy.apis] }
	//       |                              ^^^^^^^^^^^
	//   There is no policy "apis". Did you mean "api"?
}

// Load gives a config that the program can add to, before it makes the engine.
func ExampleLoad() {
	cfg, err := dsl.Load("../policies/login.hcl")
	if err != nil {
		log.Fatal(err)
	}
	cfg.TrustedHops = 1
	engine, err := core.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	fmt.Println(cfg.Policies[0].Name, cfg.Policies[0].Key)
	// Output: login_pair [ip, fold(body("email"))]
}

func ExampleFormat() {
	formatted, err := dsl.Format([]byte(`route "/health" {exempt=true}`), "limits.hcl")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(formatted))
	// Output: route "/health" { exempt = true }
}
