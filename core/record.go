package core

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// record is what is kept of a decided claim, for later mounts and for the handler.
// It is far smaller than the claim, and refers to nothing that an Exchange uses again.
type record struct {
	quota
	tier    *tier
	key     []byte
	hash    uint64
	cost    int64
	receipt store.Receipt

	venue                          venue
	charged, provisional, overflow bool
}

// quota is what headers tell of a claim.
type quota struct {
	policy                             *policy
	limit, remaining, askedAt, resetIn int64
	advertised                         bool
	// onCalendar says that the reset is the end of a calendar's period.
	onCalendar bool
}

func (c *claim) advertised() bool { return c.Horizon != store.NoHorizon && c.venue != nowhere }

func (c *claim) describe(q *quota) {
	q.policy, q.limit, q.remaining, q.askedAt, q.resetIn = c.policy, c.Limit, c.remaining(), c.askedAt, c.resetIn()
	q.advertised, q.onCalendar = c.advertised(), c.Rule.Calendar != nil && q.resetIn > 0 && q.resetIn == c.ResetIn
}

func (c *claim) quota() (q quota) {
	c.describe(&q)
	return q
}

// resetAt is in Unix nanoseconds. A calendar's wait was measured on another
// clock than askedAt, the wall's or a store's, but is known to end on a minute.
func (q *quota) resetAt(clock *timeline) int64 {
	const minute = int64(time.Minute)
	at := q.askedAt + clock.skew.Load() + q.resetIn
	if q.onCalendar {
		return (at + minute/2) / minute * minute
	}
	return at
}

// save fills in a zero record.
func (c *claim) save(r *record) {
	c.describe(&r.quota)
	r.tier, r.key, r.hash, r.cost, r.receipt = c.tier, slices.Clone(c.Key), c.Hash, c.Cost, c.Receipt
	r.venue, r.charged, r.provisional, r.overflow = c.venue, c.charged, c.Provisional, c.Overflow
}

func appendRecords(records []record, claims []claim) []record {
	for i := range claims {
		records = append(records, record{})
		claims[i].save(&records[len(records)-1])
	}
	return records
}

// restore fills in a zero claim, to work on the same budget again.
func (r *record) restore(c *claim) {
	c.size(r.policy, r.tier, r.limit, r.cost)
	c.Key, c.Hash, c.Receipt = r.key, r.hash, r.receipt
	c.venue, c.Provisional, c.Overflow = r.venue, r.provisional, r.overflow
}
