package core_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

// invoices sorts usage by the end of its period.
type invoices struct {
	mu       sync.Mutex
	byPeriod map[string]int64
}

func (i *invoices) add(u core.Usage) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byPeriod == nil {
		i.byPeriod = make(map[string]int64)
	}
	i.byPeriod[u.PeriodEnd.UTC().Format(time.RFC3339Nano)] += u.Cost
}

func (i *invoices) String() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return fmt.Sprint(i.byPeriod)
}

func TestUsageNamesThePeriodOfItsRequest(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		var bills invoices
		policy := quotaOf(100)
		policy.Anchor, policy.Estimate = core.Claim("since"), core.Int(10)
		r := newRig(t, everywhere(policy), fresh(), core.OnUsage(bills.add))
		ann, moved := annWith("since", "2026-10-31"), annWith("since", "2026-10-05")

		r.expect(ann, 200).settleAt(1)
		r.goTo("2027-01-30T23:59:59Z")
		long := r.expect(ann, 200)
		r.clock.Advance(2 * time.Second)
		r.expect(ann, 200).settleAt(2)
		long.settleAt(4)
		r.goTo("2027-02-10T00:00:00Z")
		r.expect(moved, 200).settleAt(8)
		r.goTo("2027-03-01T00:00:00Z")
		r.expect(moved, 200).settleAt(16)

		equal(t, "the invoices", bills.String(), "map[2027-01-31T00:00:00Z:5 2027-02-28T00:00:00Z:10 2027-03-05T00:00:00Z:16]")
	})
}

func TestUsageNamesItsPeriodDuringAnOutage(t *testing.T) {
	for _, onError := range []core.StoreErrorMode{core.FailLocal, core.FailAllow} {
		var bills invoices
		policy := quotaOf(100)
		policy.Anchor, policy.OnStoreError = core.Text("2026-10-31T06:00:00Z"), onError
		proxy := redistest.Start(t).Proxy()
		r := fleetOn(t, proxy, 1, everywhere(policy), patience, core.OnUsage(bills.add))[0]

		r.expect(request{user: "ann"}, 200)
		proxy.Down()
		r.expect(request{user: "ann"}, 200)
		r.expect(request{user: "bob"}, 200)
		equal(t, "the invoices", bills.String(), "map[2027-01-31T06:00:00Z:3]")
	}
}

func TestUsageWithoutACalendarHasNoPeriod(t *testing.T) {
	var bills invoices
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(5)}), core.OnUsage(bills.add))
	r.expect(request{}, 200)
	equal(t, "the invoices", bills.String(), "map[0001-01-01T00:00:00Z:1]")
}

func TestAnUnusedQuotaResetsWhenItsPeriodEnds(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for anchor, end := range map[string]string{"": "2027-02-01T00:00:00Z", "2026-10-15T09:30:07Z": "2027-01-15T09:30:07Z"} {
			policy := quotaOf(100)
			policy.Anchor = core.Claim("since")
			cfg := everywhere(policy)
			cfg.Routes = slices.Concat(cfg.Routes, []core.Route{{Pattern: "/usage", Policies: []string{"p"}, Cost: core.Int(0)}})
			r, ann := newRig(t, cfg, fresh()), annWith("since", anchor)
			ann.target = "/usage"

			equal(t, "the header", resetOf(r.expect(ann, 200)), end)
			budgets := must(r.Budgets(core.Caller{User: "ann", Claims: ann.claims}))
			equal(t, "the budget", budgets[0].ResetAt.UTC().Format(time.RFC3339Nano), end)
		}
	})
}
