package admin_test

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
)

func TestRefusalsAgeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trial := policy("trial", 0, core.User())
		trial.Mode = core.Shadow
		r := newRig(t, routed(policy("api", 0, core.User()), trial))
		check := func(want string) {
			t.Helper()
			var got []string
			for _, row := range r.state().RefusedMost {
				got = append(got, row.Key[0].Text+strconv.FormatInt(row.Count, 10))
				if row.Estimated || row.Shadow != (row.Policy == "trial") {
					t.Errorf("row: %+v", row)
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got %v, want %s", got, want)
			}
		}
		r.send(9, "/api", "User", "ann")
		r.send(3, "/trial", "User", "cy")
		time.Sleep(10 * time.Minute)
		r.send(1, "/api", "User", "ann")
		r.send(5, "/api", "User", "bob")
		check("ann10 bob5 cy3")
		time.Sleep(6 * time.Minute)
		check("bob5 ann1")
		time.Sleep(10 * time.Minute)
		check("")
	})
}

func TestHeavyCallerShowsThroughAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, routed(policy("api", 0, core.User()), policy("login", 0, core.User())))
		limiter := must(r.engine.Limiter("api"))
		for i := range 50_000 {
			limiter.Try(t.Context(), strconv.Itoa(i), 1)
			if i%5 == 0 {
				limiter.Try(t.Context(), "heavy", 1)
			}
			if i%5000 == 0 {
				time.Sleep(2 * time.Second)
			}
		}
		r.send(2, "/login", "User", "ann")

		// The estimate's standard deviation is about 370, so these bounds are 8 of them away.
		rows := r.state().RefusedMost
		if heavy := r.lookUp(query{Policy: "api", LimiterKey: "heavy"}).Refused; heavy.Count != rows[0].Count || !heavy.Estimated || heavy.Count < 7000 || heavy.Count > 13000 {
			t.Errorf("the caller refused 10,000 times: %+v", heavy)
		}
		if rows[1].Policy != "login" || rows[1].Count != 2 || rows[1].Estimated {
			t.Errorf("the flood hid another policy's caller: %+v", rows[1])
		}
		for _, row := range rows[2:] {
			if row.Count != 1 {
				t.Errorf("a caller refused once: %+v", row)
			}
		}
	})
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLongKeysTakeBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, routed(policy("api", 0, core.User())))
		long := strings.Repeat("é", 32<<10)
		before := heapInUse()
		for i := range 250 {
			r.send(1, "/api", "User", strconv.Itoa(i)+long)
		}
		if grown := heapInUse() - before; grown > 3<<20 {
			t.Errorf("16 MB of keys left %d bytes behind", grown)
		}

		time.Sleep(2 * time.Second)
		synctest.Wait()
		r.send(9, "/api", "User", "ann")
		r.send(8, "/api", "User", "often"+long)
		r.send(7, "/api", "User", strings.Repeat(long, 40))
		rows := r.state().RefusedMost
		if size := len(r.seen.String()); size > 20_000 {
			t.Errorf("the state has %d bytes", size)
		}
		r.act("block", rows[0].query().lasting(60))
		r.act("block", rows[1].query().lasting(60))
		if r.lookUp(query{Policy: "api", Values: values{"user": "often" + long}}).BannedUntil.IsZero() {
			t.Error("the row of a long key led to another budget")
		}
		if b := r.lookUp(rows[2].query()); b.Refused.Count != 7 {
			t.Errorf("the row of a key of 2 MB: %+v", b)
		}
	})
}

func TestParallelRefusalsAreAllCounted(t *testing.T) {
	r := newRig(t, routed(policy("api", 0, core.User())))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			r.send(25, "/api", "User", "ann")
			r.serve(authorised(http.MethodGet, "/api/state", ""))
		})
	}
	wg.Wait()
	if rows := r.state().RefusedMost; len(rows) != 1 || rows[0].Count != 200 {
		t.Errorf("rows: %+v", rows)
	}
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func BenchmarkRequest(b *testing.B) {
	for outcome, limit := range map[string]int64{"admitted": 1e12, "refused": 1} {
		for page, build := range map[string]func(testing.TB, core.Config, ...core.Option) *rig{"false": newRigWithoutPage, "true": newRig} {
			b.Run(outcome+"/page="+page, func(b *testing.B) {
				r := build(b, routed(policy("api", limit, core.IP())))
				w, request := discard{http.Header{}}, httptest.NewRequest(http.MethodGet, "/api", nil)
				b.ReportAllocs()
				for b.Loop() {
					r.app.ServeHTTP(w, request)
				}
			})
		}
	}
}
