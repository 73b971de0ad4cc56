package policies_test

import (
	"fmt"
	"log"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/policies"
)

// To try a ready file without copying it, parse its embedded bytes.
func Example() {
	config, err := dsl.Parse(policies.Shop, "shop.hcl")
	if err != nil {
		log.Fatal(err)
	}
	engine, err := core.New(config)
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	fmt.Println(len(core.Warnings(config)), "warnings")
	// Output: 0 warnings
}
