package queue

import "math"

// Unlimited is the Limit of a line that only MaxWaiters bounds.
const Unlimited = math.MaxInt64

// Place is where a request waits, or would wait.
type Place struct {
	Gate *Gate
	Hash uint64
	Cost int64
	// Limit is the permits that the line holds.
	Limit       int64
	NewestFirst bool
	// Concurrency says that permits are held until they are released. Tenants are
	// then compared by what they hold, and otherwise by what they have been granted.
	Concurrency bool
	Class       Class
	Share       Share
}

func (p *Place) lineKey() lineKey { return lineKey{p.Gate, p.Hash} }

func (p *Place) accountKey() accountKey {
	return accountKey{p.lineKey(), p.Share.Priority, p.Share.Tenant}
}

// Share is a request's standing among the other requests for its key.
type Share struct {
	// Priority is higher for those who go first.
	Priority int64
	Tenant   uint64
	// Weight is 0 in a queue that does not tell tenants apart.
	Weight float64
}

// Class is the numbers under which a request is counted. Requests for one key
// can differ in them, by their tier or by a computed limit.
type Class struct {
	// Tier and Computed tell classes apart, also when a reload changes their numbers.
	// Computed is a limit that was read from the request, or 0.
	Tier     string
	Computed int64

	Limit, Refill int64
}

func (c Class) is(other Class) bool { return c.Tier == other.Tier && c.Computed == other.Computed }

// holdsUp reports whether a waiter of this class keeps the other class waiting
// behind it. One with lower numbers may lack room where the other has plenty.
func (c Class) holdsUp(other Class) bool {
	return c.is(other) || (c.Limit >= other.Limit && c.Refill >= other.Refill)
}
