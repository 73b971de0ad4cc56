package scenario_test

import (
	"fmt"
	"log"

	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/scenario"
)

func ExampleLoad() {
	scenarios, err := scenario.Load("../../policies/login.test.hcl")
	if err != nil {
		log.Fatal(err)
	}
	first := scenarios[0]
	fmt.Println(first.Name+":", first.Run())
	// Output: good logins are not counted: <nil>
}

func ExampleNewRequest() {
	engine, err := dsl.Open("../../policies/login.hcl")
	if err != nil {
		log.Fatal(err)
	}
	request, err := scenario.NewRequest("POST /auth/login")
	if err != nil {
		log.Fatal(err)
	}
	request.Headers.Set("Content-Type", "application/json")
	request.Content = []byte(`{"email": " Ánn@Example.com"}`)

	defer engine.Close()
	for _, policy := range engine.Explain(request).Policies {
		fmt.Println(policy.Name, policy.Key)
	}
	// Output:
	// login_pair [{ip 192.0.2.1} {body("email") ann@example.com}]
	// login_address [{ip 192.0.2.1}]
	// login_account [{body("email") ann@example.com}]
}
