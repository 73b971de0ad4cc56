package admin_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestMeasuresAreListedAndLiftedFromAnyInstance(t *testing.T) {
	api := policy("api", 2, core.Header("X-Api-Key"))
	api.Ban = []time.Duration{2 * time.Hour}
	inMemoryAndOnRedis(t, routed(api), func(t *testing.T, serving, operator *rig) {
		budgetOf := func(key string) *core.Budget {
			return must(serving.engine.Budget("api", core.Caller{Values: values{apiKey: key}}))
		}
		serving.send(3, "/api", "X-Api-Key", "banned")
		serving.send(1, "/api", "X-Api-Key", "blocked")
		serving.act("block", query{Policy: "api", Values: values{apiKey: "blocked"}, Seconds: 86400, Note: "ticket 12"})
		serving.act("override", query{Policy: "api", Values: values{apiKey: "raised"}, Seconds: 5400, Limit: 50, Note: "a launch"})
		for _, err := range []error{budgetOf("by the program").Block(3 * time.Hour), budgetOf("lifted").Block(time.Hour), budgetOf("lifted").Unban()} {
			if err != nil {
				t.Fatal(err)
			}
		}

		var listed []measure
		redistest.Eventually(t, "four measures", func() bool {
			listed = operator.inForce(0).Measures
			return len(listed) == 4
		})
		var got []string
		for _, m := range listed {
			got = append(got, fmt.Sprintf("%s %v %s %s", m.Kind, time.Until(m.Until).Round(30*time.Minute), m.Operator, m.Note))
		}
		if want := []string{"block 3h0m0s  ", "block 24h0m0s olga ticket 12", "override 1h30m0s olga a launch", "ban 2h0m0s  "}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}

		// Lifting a block must not forget use, which may be billed.
		blocked, raised, banned := listed[1].Budget, listed[2].Budget, listed[3].Budget
		if b := operator.act(blocked.Remedy, blocked.query()); b.Used != 1 || b.Verdict.Status != "passing" {
			t.Errorf("after lifting the block: %+v", b)
		}
		if b := operator.act("clear_override", raised.query()); raised.Limit != 50 || b.Limit != 2 {
			t.Errorf("the limit went from %d to %d", raised.Limit, b.Limit)
		}
		operator.act(banned.Remedy, banned.query())
		for _, key := range []string{"blocked", "banned"} {
			redistest.Eventually(t, "letting in "+key, func() bool { return serving.send(1, "/api", "X-Api-Key", key) == 200 })
		}
		redistest.Eventually(t, "one measure", func() bool { return len(serving.inForce(0).Measures) == 1 })
	})
}

func TestABlockIsListedUntilItEnds(t *testing.T) {
	clock := core.NewManualClock(time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC))
	api := policy("api", 1, core.User())
	api.Ban = []time.Duration{time.Hour}
	r := newRig(t, routed(api), core.WithClock(clock))
	r.act("block", query{Policy: "api", Values: values{"user": "ann"}, Seconds: 86400})
	for i := range 10_500 {
		r.send(2, "/api", "User", fmt.Sprint("flood", i))
	}
	if first := r.inForce(0); first.Measures[0].Kind != "block" || len(first.Measures) != 50 || len(r.inForce(first.Next).Measures) != 50 {
		t.Errorf("in a flood of bans: %+v", first)
	}
	clock.Advance(23 * time.Hour)
	if listed := r.inForce(0); len(listed.Measures) != 1 || listed.Next != 0 {
		t.Errorf("after 23 hours: %+v", listed)
	}
	clock.Advance(time.Hour)
	if listed := r.inForce(0); len(listed.Measures) != 0 {
		t.Errorf("after a day: %+v", listed)
	}
}

func TestMeasuresFollowARenaming(t *testing.T) {
	inMemoryAndOnRedis(t, routed(policy("api", 1, core.User())), func(t *testing.T, serving, operator *rig) {
		serving.act("block", query{Policy: "api", Values: values{"user": "ann"}, Seconds: 600})
		renamed := policy("public", 1, core.Coalesce(core.User(), core.IP()))
		renamed.Previously = "api"
		operator.reload(routed(renamed))
		listed := operator.inForce(0).Measures
		if len(listed) != 1 || listed[0].Budget.Policy != "public" {
			t.Fatalf("listed: %+v", listed)
		}
		operator.expect(429, "/public", "User", "ann")
		operator.act("unban", listed[0].Budget.query())
		operator.expect(200, "/public", "User", "ann")
	})
}

func TestABanIsListedOnceTheStoreTakesIt(t *testing.T) {
	api := policy("api", 1, core.List(core.IP(), core.User()))
	api.Ban = []time.Duration{time.Hour}
	server := redistest.Start(t)
	proxy := server.Proxy()
	serving, operator := newRigWithoutPage(t, routed(api), throughProxy(proxy)), newRig(t, routed(api), onRedis(server))
	serving.send(2, "/api", "User", "ann")
	proxy.Down()
	serving.send(1, "/api", "User", "bob")
	proxy.Up()
	operator.await("ann", "refused")
}

// plainStore has no lists, and keeps an alias apart from its key, as a store may that knows nothing of either.
type plainStore struct{ redis store.Store }

func (s plainStore) Do(ctx context.Context, ops []*store.Op, at time.Time) error {
	for _, op := range ops {
		key := op.Key
		op.Key = append([]byte("plain"), key...)
		defer func() { op.Key = key }()
	}
	return s.redis.Do(ctx, ops, at)
}

func TestAStoreWithoutListsIsGivenTheKeyItself(t *testing.T) {
	api := policy("api", 1, core.List(core.IP(), core.User()))
	api.Ban = []time.Duration{time.Hour}
	plain := plainStore{redisstore.New(redistest.Start(t).Client(), "test", redisstore.WithTimeout(20*time.Second))}
	r := newRig(t, routed(api), core.WithStore(plain))
	r.send(2, "/api", "User", "ann")
	listed := r.inForce(0).Measures
	if len(listed) != 1 || r.search("ann").Verdict.Status != "refused" {
		t.Fatalf("listed: %+v", listed)
	}
	r.act("reset", listed[0].Budget.query())
	r.expect(200, "/api", "User", "ann")
}
