package plan

import (
	"math"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// The bounds of a request's weight and priority.
const (
	MinWeight   = 0.001
	MaxWeight   = 1_000_000
	MaxPriority = 1000
)

// Queue says how many permits may wait for one key, for how long, and in which order. A Limit of 0 means no queue.
type Queue struct {
	Limit       int64
	NewestFirst bool
	Timeout     time.Duration
	// DefaultTimeout says that the config sets none.
	DefaultTimeout bool
	// Any of these may be nil. Weight is set only with ShareBy.
	ShareBy, Weight, Priority *expr.Node
}

// Ranks reports whether anything but their arrival decides the order of waiters.
func (q *Queue) Ranks() bool { return q.ShareBy != nil || q.Priority != nil }

// Weight brings a computed weight within bounds. What is no number gets the least.
func Weight(number float64) float64 {
	if math.IsNaN(number) {
		return MinWeight
	}
	return min(max(number, MinWeight), MaxWeight)
}

// Priority rounds a computed priority down, and brings it within bounds. What is no number gets the lowest.
func Priority(number float64) int64 {
	if math.IsNaN(number) {
		return -MaxPriority
	}
	return int64(min(max(math.Floor(number), -MaxPriority), MaxPriority))
}
