package redisstore

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/redistest"
)

func TestCallsOverlapOnlyWhileRedisIsFarAndHasTime(t *testing.T) {
	t.Parallel()
	var d distance
	for _, trip := range []struct {
		what    string
		took    time.Duration
		entries int
		times   int
		flights int
	}{
		{"a first call, which had to connect", 5 * time.Millisecond, 1, 1, farFlights},
		{"a call on loopback", 80 * time.Microsecond, 1, 1, 1},
		{"a flood on loopback", time.Millisecond, fullBatch / 2, 1000, 1},
		{"the first call after Redis has moved away", time.Millisecond, 1, 1, 1},
		{"later ones", time.Millisecond, 1, 200, farFlights},
		{"a call that queued in Redis", 3 * time.Millisecond, 1, 1, 1},
		{"a prompt one", time.Millisecond, 1, 1, farFlights},
		{"a full batch", time.Millisecond, fullBatch, 1, 1},
	} {
		for range trip.times {
			d.note(trip.took, trip.entries)
		}
		expect(t, "flights after "+trip.what, d.flights(), trip.flights)
	}
}

func TestACallerDoesNotWaitForAnothersTripToAFarServer(t *testing.T) {
	t.Parallel()
	proxy := redistest.Start(t).Proxy()
	proxy.DelayReplies(2 * time.Millisecond)
	client := proxy.Client()
	s, tap := patient(client, "test"), tapped(client)
	do(t, s, take(hourly, "ann", 10))

	first, second := take(hourly, "ann", 10), take(hourly, "ann", 10)
	// The first call stands still until the second is over, so the second would wait in vain.
	tap.before.Store(new(func() { _ = try(s, second) }))
	do(t, s, first)
	expect(t, "use after the second", second.Used, 2)
	expect(t, "use after the first", first.Used, 3)
}
