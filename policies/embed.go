// Package policies holds ready policy files, each tested by the *.test.hcl
// beside it. Copy the one that fits and change its numbers and routes.
package policies

import _ "embed" // for Shop and Billing

// Shop is shop.hcl, the policy of the examples, for dsl.Parse.
//
//go:embed shop.hcl
var Shop []byte

// Billing is billing.hcl, the policy of the example of a paid API.
//
//go:embed billing.hcl
var Billing []byte
