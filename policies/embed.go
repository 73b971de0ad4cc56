// Package policies holds ready policy files, each tested by the *.test.hcl
// beside it. Copy the one that fits and change its numbers and routes.
package policies

import _ "embed" // for Shop

// Shop is shop.hcl, the policy of the examples, for dsl.Parse.
//
//go:embed shop.hcl
var Shop []byte
