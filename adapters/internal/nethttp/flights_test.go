package nethttp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"weak"
)

type testKey struct{ _ [32]byte }

func newRequest(ctx context.Context) *http.Request {
	return httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
}

func TestFlightIsSharedOnlyWithinItsRequest(t *testing.T) {
	var flights Flights[testKey, int]
	key := new(testKey)
	ctx, abandon := context.WithCancel(t.Context())
	first := newRequest(ctx)
	outer := flights.Enter(key, 0, first)
	outer.Endings = append(outer.Endings, new(Ending))
	if inner := flights.Enter(key, 0, first.WithContext(t.Context())); inner != outer || len(inner.Endings) != 1 {
		t.Fatal("a second gate did not find the request's flight")
	}
	outer.Leave()

	// The handler outlives its request, as behind a timeout middleware.
	abandon()
	second := newRequest(t.Context())
	later := flights.Enter(key, 0, second)
	if later == outer {
		t.Fatal("a later request joined the flight of an abandoned one")
	}
	outer.Leave()
	if flights.Rejoin(key, second) != later {
		t.Fatal("the later request lost its flight when the abandoned one ended")
	}
	later.Endings = append(later.Endings, new(Ending))
	later.Leave()
	later.Leave()

	if flights.Rejoin(key, second) != nil {
		t.Error("a request that has left still has a flight")
	}
	if next := flights.Enter(key, 0, newRequest(t.Context())); len(next.Endings) != 0 {
		t.Error("a new request inherited from the one before")
	}
}

func TestIdleFlightsAreLetGo(t *testing.T) {
	var flights Flights[testKey, int]
	busyKey, busyRequest := new(testKey), newRequest(t.Context())
	busy := flights.Enter(busyKey, 0, busyRequest)
	r := newRequest(t.Context())
	f := flights.Enter(new(testKey), 0, r)
	f.Leave()
	request, flight := weak.Make(r), weak.Make(f)
	if runtime.GC(); request.Value() != nil {
		t.Error("an idle flight keeps its request alive")
	}
	for i := 0; i < 1000 && flight.Value() != nil; i++ {
		runtime.GC()
	}
	if flight.Value() != nil {
		t.Error("an idle flight is never dropped")
	}
	if flights.Rejoin(busyKey, busyRequest) != busy {
		t.Error("a flight was dropped with its request inside")
	}
}

// Some timeout middleware gives every request a context of its own.
func TestKeysThatNeverComeAgainTakeNoMoreFlights(t *testing.T) {
	var flights Flights[testKey, int]
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	keys, r, made := make([]testKey, 20<<bucketBits), newRequest(t.Context()), make(map[*Flight[testKey, int]]bool)
	for i := range keys {
		f := flights.Enter(&keys[i], 0, r)
		made[f] = true
		f.Leave()
	}
	if len(made) > len(flights.buckets) {
		t.Errorf("requests that came one at a time took %d flights", len(made))
	}
}

func TestFlightsAreFoundWhileOthersComeAndGo(t *testing.T) {
	var flights Flights[testKey, int]
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			keys, r := make([]testKey, 2<<bucketBits), newRequest(t.Context())
			for i := range 3 * len(keys) {
				key := &keys[i%len(keys)]
				f := flights.Enter(key, i, r)
				if i%512 == 0 {
					flights.dropStale()
				}
				if flights.Rejoin(key, r) != f || f.Context != i {
					t.Error("a request lost its flight")
					return
				}
				f.Leave()
				f.Leave()
			}
		})
	}
	wg.Wait()
}
