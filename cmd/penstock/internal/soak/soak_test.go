//go:build soak

package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

var duration = flag.Duration("duration", 10*time.Minute, "how long the traffic lasts")

const (
	// stages is how many parts the run has. The first warms up pools and tables.
	stages = 5
	// Redis has the next of its troubles once in each period, for a quarter of it.
	longestRedisPeriod = 8 * time.Second
	// What the process may hold at rest, beyond what it held after the first stage.
	heapAllowance      = 1 << 20
	goroutineAllowance = 15
)

func TestSoak(t *testing.T) {
	if *duration < 30*time.Second {
		t.Fatal("-duration must be at least 30s, for Redis to fail and recover in each stage")
	}
	s := &soak{t: t, redis: redistest.Start(t), policyFile: filepath.Join(t.TempDir(), "soak.hcl")}
	s.network = s.redis.Proxy()
	s.troubles = troublesOf(s.redis, s.network)
	s.rewritePolicies()
	s.targets = startTargets(t, s.policyFile, s.network.URL()+"?pool_size=4")
	s.traffic = newTraffic(t, s.targets)

	fmt.Printf("%-8s%22s%22s\n%-8s%11s%11s%11s%11s\n", "", "under load, median", "at rest", "stage", "heap MB", "goroutines", "heap MB", "goroutines")
	var first footprint
	for stage := 1; stage <= stages && !t.Failed(); stage++ {
		loaded := s.runStage(*duration / stages)
		resting := s.rest()
		if stage == 1 {
			first = resting
		}
		fmt.Printf("%-8d%11.2f%11d%11.2f%11d\n", stage, float64(loaded.heap)/1e6, loaded.goroutines, float64(resting.heap)/1e6, resting.goroutines)
		if resting.heap > first.heap+heapAllowance {
			t.Errorf("the heap at rest grew from %d to %d bytes", first.heap, resting.heap)
		}
		if resting.goroutines > first.goroutines+goroutineAllowance {
			t.Errorf("goroutines at rest grew from %d to %d", first.goroutines, resting.goroutines)
			_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
		}
	}
	s.report()
	s.checkBills()
}

type soak struct {
	t          *testing.T
	redis      *redistest.Server
	network    *redistest.Proxy
	policyFile string
	targets    []target
	traffic    *traffic
	troubles   []trouble

	rewrites, troubled int
}

type footprint struct{ heap, goroutines int }

func measure() footprint {
	runtime.GC()
	runtime.GC() // the second empties the sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return footprint{int(stats.HeapAlloc), runtime.NumGoroutine()}
}

// runStage disturbs the traffic once a second, and returns the median footprint.
func (s *soak) runStage(length time.Duration) footprint {
	ctx, stop := context.WithCancel(s.t.Context())
	var load sync.WaitGroup
	load.Go(func() { s.traffic.run(ctx) })
	for _, target := range s.targets {
		if target.engine != nil {
			load.Go(func() { operate(ctx, s.t, target.engine) })
		}
	}
	defer load.Wait()
	defer stop()

	var heaps, goroutines []int
	seconds, period := int(length/time.Second), int(min(length, longestRedisPeriod)/time.Second)
	down, tick := max(period/4, 1), time.Tick(time.Second)
	end := func() {}
	defer func() { end() }()
	for second := range seconds {
		<-tick
		s.rewritePolicies()
		if at := second % period; at == 0 && second+down < seconds {
			next := s.troubles[s.troubled%len(s.troubles)]
			s.troubled++
			next.begin()
			end = next.end
		} else if at == down {
			end()
			end = func() {}
		}
		now := measure()
		heaps, goroutines = append(heaps, now.heap), append(goroutines, now.goroutines)
		if s.t.Failed() {
			break
		}
	}
	slices.Sort(heaps)
	slices.Sort(goroutines)
	return footprint{heaps[len(heaps)/2], goroutines[len(goroutines)/2]}
}

// rest waits until no permit is out and nobody waits, and measures what the process then holds.
func (s *soak) rest() footprint {
	for _, target := range s.targets {
		redistest.Eventually(s.t, target.name+" had no permit out and no waiter", func() bool {
			m := s.scrape(target)
			return m[permitsOut]+m[waiters] == 0
		})
	}
	s.traffic.client.CloseIdleConnections()
	http.DefaultClient.CloseIdleConnections()
	s.network.Down() // or the proxy's own connections would be measured
	defer s.network.Up()
	// The servers need a moment to notice, and the engines keep trying to reach Redis, so the least counts.
	least := measure()
	for range 20 {
		time.Sleep(100 * time.Millisecond)
		now := measure()
		least = footprint{min(least.heap, now.heap), min(least.goroutines, now.goroutines)}
	}
	return least
}

const (
	permitsOut  = "penstock_permits_in_use"
	waiters     = "penstock_queue_waiters"
	reloads     = "penstock_reloads_total/success"
	storeErrors = "penstock_store_errors_total"
	cancelled   = "penstock_requests_total/cancelled"
	bans        = "penstock_bans_total"
)

// scrape sums each counter and gauge over its labels, and by each value of "result" as name/value.
func (s *soak) scrape(target target) map[string]int {
	response, err := http.Get(target.metricsURL)
	must(s.t, err)
	defer response.Body.Close()
	decoder := expfmt.NewDecoder(response.Body, expfmt.ResponseFormat(response.Header))
	sums := make(map[string]int)
	for {
		var family dto.MetricFamily
		err := decoder.Decode(&family)
		if errors.Is(err, io.EOF) {
			break
		}
		must(s.t, err)
		name := family.GetName()
		for _, m := range family.GetMetric() {
			value := int(m.GetCounter().GetValue() + m.GetGauge().GetValue())
			sums[name] += value
			for _, label := range m.GetLabel() {
				if label.GetName() == "result" {
					sums[name+"/"+label.GetValue()] += value
				}
			}
		}
	}
	for _, name := range []string{permitsOut, waiters} {
		if _, ok := sums[name]; !ok {
			s.t.Fatalf("%s has no metric %s", target.name, name)
		}
	}
	return sums
}

// leasesInRedis is the permits that Redis itself still has out. A release that
// timed out is left to its lease of 30 seconds, so that much is allowed.
func (s *soak) leasesInRedis(target target) int {
	budget, err := openEngine(s.t, s.policyFile, s.redis.URL(), target.name).Budget("work", core.Caller{})
	must(s.t, err)
	for deadline := time.Now().Add(35 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		stats, err := budget.Stats()
		if (err == nil && stats.Used == 0) || time.Now().After(deadline) {
			must(s.t, err)
			return int(stats.Used)
		}
	}
}

// report also fails a run in which some kind of trouble never reached a target.
func (s *soak) report() {
	happened := []string{"served", "refused", "left", "left a queue", "panicked", "preflights", "bans", "reloads", "store errors"}
	remained := []string{"permits out", "in Redis", "waiters"}
	fmt.Printf("\n%v of traffic at %d requests a second; Redis was in trouble %d times.\n", *duration, requestsPerSecond, s.troubled)
	columns := slices.Concat(happened, remained)
	fmt.Printf("%-10s%s\n", "", strings.Join(columns, "   "))
	for _, target := range s.targets {
		m, counts := s.scrape(target), s.traffic.counts[target.name]
		fmt.Printf("%-7s", target.name)
		for i, value := range []int{
			counts[served], counts[refused], counts[left], m[cancelled], counts[panicked], counts[preflighted], m[bans], m[reloads], m[storeErrors],
			m[permitsOut], s.leasesInRedis(target), m[waiters],
		} {
			fmt.Printf("%*d", len(columns[i])+3, value)
			if (value == 0) != (i >= len(happened)) {
				defer s.t.Errorf("%s: %s is %d", target.name, columns[i], value)
			}
		}
		fmt.Println()
	}
}
