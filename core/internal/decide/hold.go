package decide

import (
	"context"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/core/store"
)

// firstErrorStatus is where the statuses of errors begin, the client's as well as the server's.
const firstErrorStatus = 400

// Hold is what an admitted request has yet to release or settle. It also keeps
// the charges that its handler may ask about. It is safe for concurrent use, and
// refers to nothing that the next request uses again.
type Hold struct {
	decider     *Decider
	needsStatus bool
	isPreflight bool

	mu       sync.Mutex // guards what follows
	finished bool
	// status is that of the response, or 0 while it is not known.
	status int
	held   []held
	first  [1]held // spares the usual single policy an allocation
}

// held is a granted charge, and what the handler has reported about it.
type held struct {
	Charge
	// settled says that the reservation has been decided, or the permits released.
	settled bool
	// free says that the request was a preflight, and has been answered as one.
	free bool
	// reported says that actual is the real cost.
	reported bool
	actual   int64
}

// Init readies a zero Hold.
func (h *Hold) Init(d *Decider) { h.decider, h.held = d, h.first[:0] }

// Keep adds a granted charge, which is settled when the hold finishes.
func (h *Hold) Keep(c *Charge) {
	h.held = slices.Grow(h.held, 1)[:len(h.held)+1]
	kept := &h.held[len(h.held)-1]
	kept.Charge = *c
	kept.Key = slices.Clone(c.Key)
	h.needsStatus = h.needsStatus || (c.Unsettled() && (c.Policy.CountStatus != nil || c.Preflight || c.isAdaptive()))
	h.isPreflight = h.isPreflight || (c.taken && c.Preflight)
}

// Show adds a charge that another hold settles, only so that the handler can ask about it.
func (h *Hold) Show(c *Charge) {
	shown := *c
	shown.taken, shown.billable = false, false
	h.Keep(&shown)
}

// NeedsFinish reports whether a granted charge has something to release or settle.
func (c *Charge) NeedsFinish() bool { return c.Unsettled() && (c.Policy.NeedsHold() || c.Preflight) }

// NeedsStatus reports whether the hold has a use for the response's status.
func (h *Hold) NeedsStatus() bool { return h.needsStatus }

// Responded decides the reservations that wait for nothing but the status.
// Only the first status counts.
func (h *Hold) Responded(status int) {
	if !h.needsStatus || status == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.finished || h.status != 0 {
		return
	}
	h.status = status
	h.settleLocked(func(c *held) bool {
		// Where the response counts, an estimate still waits for the real cost.
		// So does a preflight, to see whether the response has a body.
		awaitsEnd := c.Policy.Estimates || c.Preflight
		return c.Policy.CountStatus != nil && (!awaitsEnd || !c.counts(status))
	})
}

// Finish releases and settles all that is left. A status of 0 means that there
// was none; one that Responded was told comes first. Further calls do nothing.
func (h *Hold) Finish(status int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.finished {
		return
	}
	h.finished = true
	if h.status == 0 {
		h.status = status
	}
	for i := range h.held {
		if !h.held[i].settled {
			h.settleLocked(func(*held) bool { return true })
			return
		}
	}
}

// IsPreflight reports whether the hold has a reservation that FinishPreflight would give back.
func (h *Hold) IsPreflight() bool { return h.isPreflight }

// FinishPreflight is Finish for a preflight that the application has answered as one.
func (h *Hold) FinishPreflight(status int) {
	h.mu.Lock()
	for i := range h.held {
		h.held[i].free = h.held[i].Preflight && !h.finished
	}
	h.mu.Unlock()
	h.Finish(status)
}

func (h *Hold) settleLocked(due func(*held) bool) {
	settlements := make([]amendment, 0, 1)
	for i := range h.held {
		c := &h.held[i]
		if c.settled || !c.NeedsFinish() || !due(c) {
			continue
		}
		c.settled = true
		switch {
		case c.taken && c.needsSettling(h.status):
			last := len(settlements)
			settlements = slices.Grow(settlements, 1)[:last+1]
			c.prepareSettlement(&settlements[last], h.status)
		case c.billable:
			var unchanged amendment
			c.prepareSettlement(&unchanged, h.status)
			h.decider.accountSettled(&unchanged, nil)
		}
	}
	_ = h.decider.amend(context.Background(), settlements) // logged; the reservation stands, and a permit's lease runs out
}

// needsSettling reports whether the counters have anything to learn from the end of the request.
func (c *held) needsSettling(status int) bool {
	if c.countsLater() {
		return c.realCost(status) > 0
	}
	return c.reserves() || c.pendingForEvents() || c.realCost(status) != c.Cost
}

// counts reports whether the cost is kept for a status. With none, a reservation
// stands: a client must not be able to take it back by leaving.
func (c *held) counts(status int) bool {
	if status == 0 {
		return !c.free && !c.countsLater()
	}
	return !c.free && (c.PassesBan || c.Policy.Counts(status))
}

func (c *held) realCost(status int) int64 {
	switch {
	case !c.Policy.CountsOverTime() || !c.counts(status):
		return 0
	case c.reported:
		return c.actual
	}
	return c.Cost
}

// prepareSettlement fills in a zero amendment, which is too large to be worth copying.
func (c *held) prepareSettlement(m *amendment, status int) {
	counts := c.counts(status)
	m.Charge, m.verb, m.actual = c.Charge, store.Settle, c.realCost(status)
	m.mayBan = (c.Policy.CountStatus != nil || c.Preflight) && status != 0 && counts
	m.failed = status == 0 || status >= firstErrorStatus
	m.billable = c.billable && counts
}

func (h *Hold) findLocked(policy string) *held {
	for i := range h.held {
		if h.held[i].Policy.Name == policy {
			return &h.held[i]
		}
	}
	return nil
}

// Charge returns a copy of the charge under a policy, if the hold has one.
func (h *Hold) Charge(policy string) (c Charge, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if kept := h.findLocked(policy); kept != nil {
		return kept.Charge, true
	}
	return Charge{}, false
}

// AppendCharges appends a copy of each of the hold's charges.
func (h *Hold) AppendCharges(charges []Charge) []Charge {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.held {
		charges = append(charges, h.held[i].Charge)
	}
	return charges
}

// Policies names the policies of the charges.
func (h *Hold) Policies() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	names := make([]string, len(h.held))
	for i := range h.held {
		names[i] = h.held[i].Policy.Name
	}
	return names
}

// Report notes the real cost of a charge that the hold has, under a policy with an
// estimate. Until the hold finishes, the latest report wins. If it has finished
// without one, the first report is settled at once.
func (h *Hold) Report(policy string, cost int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.findLocked(policy)
	if h.finished && c.reported {
		return nil
	}
	c.reported, c.actual = true, cost
	if !h.finished || !c.NeedsFinish() || !c.counts(h.status) {
		return nil
	}
	var late amendment
	c.prepareSettlement(&late, h.status)
	late.again, late.corrects = true, true
	return h.decider.settle(&late)
}

// Reset forgets the use, debt and bans of the budget of a charge that the hold has.
func (h *Hold) Reset(policy string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.findLocked(policy)
	if c.overflow {
		return nil // the budget is shared with strangers
	}
	if c.Policy.CountsOverTime() {
		c.taken = false // the request's own reservation goes with the rest
	}
	return h.decider.Reset(context.Background(), &c.Charge)
}

// Stats returns the present state of the budget of a charge that the hold has.
func (h *Hold) Stats(ctx context.Context, policy string) (Stats, error) {
	c, _ := h.Charge(policy)
	return h.decider.Stats(ctx, &c)
}
