package redisstore

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// expectFailure returns 1 if the call was sent and waited for, and 0 if the breaker failed it.
func expectFailure(t *testing.T, s *Store, ops ...*store.Op) (waits int) {
	t.Helper()
	began := time.Now()
	err := try(s, ops...)
	expect(t, "the call fails", err != nil, true)
	expect(t, "it fails before the client's own 5 s", time.Since(began) < 4*time.Second, true)
	if errors.Is(err, errNotSent) {
		return 0
	}
	return 1
}

func TestFrozenServer(t *testing.T) {
	t.Parallel()
	for _, calm := range []int{0, calmAfter} { // a calm lane has another kind of deadline
		server := redistest.Start(t)
		s := New(server.Client(), "test")
		insist(t, s, take(hourly, "warm", 1000))
		drain(t, s)
		s.lanes[0].mu.Lock()
		s.lanes[0].calm = calm
		s.lanes[0].mu.Unlock()

		server.Freeze()
		waits := 0
		for range 1000 {
			waits += expectFailure(t, s, take(hourly, "ann", 1000))
		}
		expect(t, "requests that waited for Redis itself", waits, 1)
		server.Thaw()
		insist(t, s, take(hourly, "warm", 1000))
		drain(t, s)
		expect(t, "use of the failed takes", used(t, server.Client(), hourly, "ann"), 0)
	}
}

func TestStuckClientHoldsUpNoOtherCaller(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, tap := New(client, "test"), tapped(client)
	s.lanes[0].calm = calmAfter
	tap.before.Store(new(func() { expectFailure(t, s, take(hourly, "behind", 1)) }))
	_ = try(s, take(hourly, "first", 1)) // whether a call this late is still sent depends on the version of go-redis
	insist(t, s, take(hourly, "later", 1))
}

func TestStoreErrorModes(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill() // so every engine also starts while Redis is down
	for mode, want := range map[core.StoreErrorMode]int{core.FailLocal: 3, core.FailAllow: 10, core.FailReject: 0} {
		policy := core.Policy{Algorithm: core.FixedWindow{Limit: 3, Window: time.Hour}, OnStoreError: mode}
		// Each has its own namespace, or what one grants during the outage would be added to the next one's count.
		l, admitted := limiter(t, New(server.Client(), string(mode)), policy), 0
		for range 10 {
			lease := l.Try(t.Context(), "ann", 1)
			expect(t, "the store is blamed", errors.Is(lease.Err(), core.ErrStoreUnavailable), mode == core.FailReject)
			if lease.Allowed() {
				admitted++
			}
		}
		expect(t, "admitted by "+string(mode), admitted, want)
		if mode == core.FailReject {
			server.Restart()
			redistest.Eventually(t, "the engine recovers", func() bool { return l.Try(t.Context(), "ann", 1).Allowed() })
			server.Kill()
		}
	}
}

func TestRestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	s := patient(client, "test")
	s.leases.length = shortLease
	do(t, s, take(hourly, "saved", 5))
	server.Do("save")
	do(t, s, take(hourly, "unsaved", 5), take(permits, "ann", 1))
	server.Restart()
	expect(t, "use that was saved", insist(t, s, take(hourly, "saved", 5)).Used, 2)
	expect(t, "use that was not", do(t, s, take(hourly, "unsaved", 5)).Used, 2)
	redistest.Eventually(t, "the holder has restored its lease", func() bool { return used(t, client, permits, "ann") == 1 })
}

func TestSettlementThatWasNotSentIsMadeLater(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var line line
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Dialer: line.dial, DialerRetries: 1})
	defer client.Close()
	op := do(t, patient(server.Client(), "test"), take(hourly, "ann", 100))
	s := patient(client, "test")
	line.refuse.Store(true)
	for range 4 { // before and after the breaker opens
		expectFailure(t, s, then(op, store.Settle, 11))
	}
	line.refuse.Store(false)
	drain(t, s)
	expect(t, "use", used(t, client, hourly, "ann"), 41)
}

func TestScriptFlush(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := patient(server.Client(), "test")
	for i := range int64(3) {
		expect(t, "use", do(t, s, take(hourly, "ann", 5)).Used, i+1)
		server.Do("script", "flush")
	}
}

func TestCutReplyChargesOnce(t *testing.T) {
	t.Parallel()
	var line line
	client := redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr, Dialer: line.dial, MaxRetries: 5})
	defer client.Close()
	expectOneChargeForACutReply(t, client, &line)
}

func expectOneChargeForACutReply(t *testing.T, client redis.UniversalClient, line *line) {
	s := patient(client, "test")
	op := do(t, s, take(hourly, "ann", 100))
	do(t, s, then(op, store.Settle, 1)) // so that the server knows the script
	line.cutReply.Store(true)
	expect(t, "use after a cut take", do(t, s, take(hourly, "ann", 100)).Used, 2)
	line.cutReply.Store(true)
	do(t, s, then(op, store.Settle, 11))
	expect(t, "use after a cut settlement", used(t, client, hourly, "ann"), 12)
}

func TestFullMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	s := patient(client, "test")
	charged, held := do(t, s, take(hourly, "ann", 5)), do(t, s, take(permits, "ann", 5))
	server.Do("config", "set", "maxmemory", 1)

	err := try(s, take(hourly, "bob", 5), take(permits, "ann", 5))
	expect(t, "the error names the cause", strings.Contains(fmt.Sprint(err), "maxmemory"), true)
	expect(t, "permits out", used(t, client, permits, "ann"), 1)
	expect(t, "use of a key that exists", do(t, s, take(hourly, "ann", 5)).Used, 2)
	expect(t, "a refusal needs no room", do(t, s, take(hourly, "ann", 2), take(hourly, "cat", 5)).Fits, false)
	do(t, s, then(charged, store.Settle, 0), then(held, store.Settle, 0))

	server.Do("config", "set", "maxmemory", 0)
	expect(t, "fits once there is room", do(t, s, take(hourly, "bob", 5)).Fits, true)
}

// TestLoadIsNoFailure keeps every thread so busy that a goroutine waits longer
// than the timeout for its turn.
func TestLoadIsNoFailure(t *testing.T) {
	client := redistest.Start(t).Client()
	s := New(client, "test")
	do(t, patient(client, "test"), take(hourly, "warm", 1))
	var done atomic.Bool
	var spinners, callers sync.WaitGroup
	for range 12 * runtime.GOMAXPROCS(0) {
		spinners.Go(func() {
			for !done.Load() {
				continue
			}
		})
	}
	var failed atomic.Pointer[error]
	for i := range 2000 {
		callers.Go(func() {
			if err := try(s, take(hourly, fmt.Sprint(i%100), 1000)); err != nil {
				failed.Store(&err)
			}
		})
	}
	callers.Wait()
	done.Store(true)
	spinners.Wait()
	if err := failed.Load(); err != nil {
		t.Fatal(*err)
	}
	expect(t, "use", used(t, client, hourly, "7"), 20)
}
