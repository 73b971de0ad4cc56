package dsl

import (
	"strconv"

	"github.com/penstock-go/penstock/core"
)

// constantOf returns the value of an expression that is a plain number.
func constantOf(e core.Expr) (any, bool) {
	if n, err := strconv.ParseFloat(e.String(), 64); err == nil {
		return n, true
	}
	return nil, false
}
