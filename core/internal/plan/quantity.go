package plan

import "github.com/penstock-go/penstock/core/internal/expr"

// Quantity is a limit or a cost: a constant, or a number that is read from the request.
type Quantity struct {
	Fixed int64
	// Computed, unless it is nil, stands in place of Fixed.
	Computed *expr.Node
}

// AsLimit is the quantity for a request, rounded down.
func (q *Quantity) AsLimit(request expr.Env) int64 {
	if q.Computed == nil {
		return q.Fixed
	}
	return q.Computed.Limit(request, MaxLimit)
}

// IsFree reports whether the quantity is a cost of 0. One that is computed is at least 1.
func (q *Quantity) IsFree() bool { return q != nil && *q == Quantity{} }

// AsCost is the quantity for a request, rounded up. One that is too large comes out just above every limit.
func (q *Quantity) AsCost(request expr.Env) int64 {
	if q.Computed == nil {
		return q.Fixed
	}
	return q.Computed.Cost(request, MaxLimit+1)
}
