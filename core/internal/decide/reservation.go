package decide

import "github.com/penstock-go/penstock/core/store"

// Under count_status, only the response shows whether a request counts. The same
// goes for what looks like a preflight. Its cost is therefore a reservation, which
// the counters keep as pending until it is decided. A request that only pending
// permits hold up has done nothing wrong, so it waits to see how they turn out.

// reserves reports whether a grant of the charge is pending until its response.
func (c *Charge) reserves() bool {
	return c.Preflight || (c.Policy.CountStatus != nil && !c.Policy.Unreserved && !c.NoResponse)
}

// countsLater reports whether the charge is only checked, and is counted once its response is there.
func (c *Charge) countsLater() bool { return c.Policy.Unreserved && !c.Preflight && !c.NoResponse }

// fitsButForPending reports whether an op would fit if no pending permit turned out to count.
func fitsButForPending(op *store.Op) bool {
	return op.BanLeft == 0 && op.Cost <= op.Limit-(op.Used-op.Pending)
}
