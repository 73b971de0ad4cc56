package redisstore

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestManualClockLapsesNoLease(t *testing.T) {
	t.Parallel()
	s := patient(redistest.Start(t).Client(), "test")
	op := take(permits, "ann", 1)
	must(t, s.Do(context.Background(), []*store.Op{op}, start))
	must(t, s.Do(context.Background(), []*store.Op{op}, start.AddDate(1, 0, 0)))
	expect(t, "fits a year later", op.Fits, false)
}

func TestReleasingTwiceFreesOnePermit(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	do(t, s, take(permits, "ann", 2))
	release := then(do(t, s, take(permits, "ann", 2)), store.Settle, 0)
	do(t, s, release)
	do(t, s, release)
	expect(t, "permits out", used(t, client, permits, "ann"), 1)
}

func TestLeasesOfOneKeyInOneBatch(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	name := keyName(s, permits.Budget, "ann")
	ask := func() []*store.Op { return []*store.Op{take(permits, "ann", 3)} }
	release := func(held []*store.Op) []*store.Op { return []*store.Op{then(held[0], store.Settle, 0)} }
	expectOut := func(want int64) {
		t.Helper()
		expect(t, "permits out", used(t, client, permits, "ann"), want)
		expect(t, "fields", client.HLen(t.Context(), name).Val(), want+1)
		expect(t, "the key expires", client.PTTL(t.Context(), name).Val() > 0, true)
	}
	a, b, c, d := ask(), ask(), ask(), ask()
	together(t, s, a, b)
	expectOut(2)
	together(t, s, release(a), release(a), c)
	expectOut(2)
	together(t, s, release(b), release(c), d)
	expectOut(1)
	together(t, s, a, release(d))
	expectOut(1)
	together(t, s, release(a), release(a))
	expectOut(0)
}

func TestRenewalDoesNotOutliveARelease(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, tap := patient(client, "test"), tapped(client)
	held := do(t, s, take(permits, "ann", 1))
	tap.before.Store(new(func() { // the release overtakes the renewal
		release := then(held, store.Settle, 0)
		var st step
		st.prepare(release, serverTime)
		s.leases.settleOne(&st)
		_ = try(patient(client, "test"), release)
	}))
	s.leases.renewAll()
	drain(t, s)
	expect(t, "permits out", used(t, client, permits, "ann"), 0)
}

func TestPermitsSurviveACutConnection(t *testing.T) {
	t.Parallel()
	var line line
	client := redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr, Dialer: line.dial})
	defer client.Close()
	s := patient(client, "test")

	held := do(t, s, take(permits, "ann", 2))
	line.cutRequest.Store(true)
	do(t, s, then(held, store.Settle, 0))
	expect(t, "permits out", used(t, client, permits, "ann"), 0)

	line.cutReply.Store(true)
	do(t, s, take(permits, "ann", 2))
	expect(t, "permits out", used(t, client, permits, "ann"), 1)
}

func TestClosedClientEndsRenewals(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	s.leases.length = 60 * time.Millisecond
	do(t, s, take(permits, "ann", 1))
	must(t, client.Close())
	redistest.Eventually(t, "no renewal is to come", func() bool {
		s.leases.mu.Lock()
		defer s.leases.mu.Unlock()
		return s.leases.held == nil
	})
}
