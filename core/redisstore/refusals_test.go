package redisstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// That local refusals give the same results as Redis is TestScriptEqualsMemory's to show.

func TestFloodDoesNotReachRedis(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, tap := patient(client, "test"), tapped(client)
	began := time.Now()
	for i := range 10_000 {
		op := do(t, s, take(hourly, "ann", 3), take(permits, "ann", 5))
		expect(t, "fits", op.Fits, i < 3)
	}
	if calls, most := tap.calls.Load(), 3+4*int64(1+time.Since(began)/time.Second); calls > most {
		t.Errorf("%d calls reached Redis, want at most %d", calls, most)
	}
}

func TestOwnAmendmentsCountAtOnce(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, tap := patient(client, "test"), tapped(client)
	for _, verb := range []store.Verb{store.Settle, store.Reset} {
		key := fmt.Sprint(verb)
		first := do(t, s, take(hourly, key, 1))
		expect(t, "second fits", do(t, s, take(hourly, key, 1)).Fits, false)
		do(t, s, then(first, verb, 0))
		expect(t, "third fits", do(t, s, take(hourly, key, 1)).Fits, true)
	}

	// A refusal that was decided before a reset, and arrives after it.
	op := do(t, s, take(hourly, "ann", 1))
	tap.after.Store(new(func() { together(t, s, []*store.Op{then(op, store.Reset, 0)}) }))
	expect(t, "overtaken take fits", do(t, s, take(hourly, "ann", 1)).Fits, false)
	expect(t, "next take fits", do(t, s, take(hourly, "ann", 1)).Fits, true)
}

func TestOtherInstancesAmendments(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	here, there := patient(client, "test"), patient(client, "test")

	held := do(t, there, take(permits, "ann", 1))
	expect(t, "fits while held", do(t, here, take(permits, "ann", 1)).Fits, false)
	do(t, there, then(held, store.Settle, 0))
	expect(t, "fits straight after the release", do(t, here, take(permits, "ann", 1)).Fits, true)

	op := do(t, there, take(hourly, "ann", 1))
	expect(t, "fits while used up", do(t, here, take(hourly, "ann", 1)).Fits, false)
	do(t, there, then(op, store.Reset, 0))
	time.Sleep(refusalLife)
	expect(t, "fits a second after the reset", do(t, here, take(hourly, "ann", 1)).Fits, true)
}

func TestMemoryKeepsHeavyKeysWithinMaxKeys(t *testing.T) {
	t.Parallel()
	s, rule := patient(redistest.Start(t).Client(), "test"), *hourly
	rule.MaxKeys = 20
	for range 6 {
		do(t, s, take(&rule, "ann", 10))
	}
	for i := range 300 {
		do(t, s, take(&rule, fmt.Sprint(i), int64(1+9*(i%2))))
	}
	all := s.memory.of(&rule)
	expect(t, "keys", len(all.byKey), 20)
	expect(t, "ann's use", all.byKey[identify(rule.Budget, []byte("ann")).digest].record.used(), 6)
	all.sweep(sinceStart() + 59*time.Minute)
	expect(t, "keys within the hour", len(all.byKey), 20)
	all.sweep(sinceStart() + 61*time.Minute)
	expect(t, "keys after the hour", len(all.byKey), 0)
}
