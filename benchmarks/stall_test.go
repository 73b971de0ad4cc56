package benchmarks

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

// slowest times calls of step until it returns false, and reports the worst.
func slowest(b *testing.B, step func(i int) bool) {
	var slow []time.Duration
	calls := 0
	for began := time.Now(); step(calls); calls++ {
		now := time.Now()
		if took := now.Sub(began); took > 5*time.Microsecond {
			slow = append(slow, took)
		}
		began = now
	}
	slices.Sort(slow)
	b.ReportMetric(milliseconds(slices.Max(append(slow, 0))), "worst-ms")
	overLimit, _ := slices.BinarySearch(slow, time.Millisecond)
	b.ReportMetric(float64(len(slow)-overLimit), "over-1ms")
}

// meanwhile runs work on another goroutine, and times calls until it is done.
func meanwhile(b *testing.B, try allow, work func()) {
	keys, done := keySequence(1<<14), make(chan struct{})
	runtime.GC()
	go func() {
		defer close(done)
		work()
	}()
	slowest(b, func(i int) bool {
		select {
		case <-done:
			return false
		default:
			try(keys[i%len(keys)])
			return true
		}
	})
}

// stallRig is an engine on a manual clock.
type stallRig struct {
	engine *core.Engine
	clock  *core.ManualClock
	try    allow
}

func (r stallRig) timeMillion(b *testing.B) {
	key := make([]byte, 0, 32)
	runtime.GC()
	slowest(b, func(i int) bool { return i < million && r.try(string(strconv.AppendInt(key, int64(i), 10))) })
}

func (r stallRig) timeSweep(b *testing.B) {
	meanwhile(b, r.try, func() { r.clock.Advance(2 * time.Hour) })
}

// BenchmarkStall finds the slowest single decision while a table of a million keys
// does its heaviest work. It is for -benchtime 1x.
func BenchmarkStall(b *testing.B) {
	fixed, sliding := policy("p", hourly(plenty)), policy("p", strings.Replace(hourly(plenty), "fixed", "sliding", 1))
	run := func(name, file string, measure func(*testing.B, stallRig)) {
		b.Run(name+"/penstock", func(b *testing.B) {
			for b.Loop() {
				clock := core.NewManualClock(time.Now())
				engine := loadEngine(b, file, core.WithClock(clock))
				measure(b, stallRig{engine, clock, tryWith(engine)})
			}
		})
	}
	run("machine_alone", fixed, func(b *testing.B, r stallRig) {
		slowest(b, func(i int) bool { return i < 4*million && r.try("one key") }) // about as long as the others take
	})
	run("machine_with_both_cores_busy", fixed, func(b *testing.B, r stallRig) {
		meanwhile(b, r.try, func() {
			for began := time.Now(); time.Since(began) < 300*time.Millisecond; {
				runtime.Gosched()
			}
		})
	})
	run("growth", fixed, func(b *testing.B, r stallRig) { r.timeMillion(b) })
	run("eviction", fixed, func(b *testing.B, r stallRig) {
		fill(b, r.try, million)
		r.timeMillion(b)
	})
	run("sweep", fixed, func(b *testing.B, r stallRig) {
		fill(b, r.try, million)
		r.timeSweep(b)
	})
	run("sweep_of_segments", sliding, func(b *testing.B, r stallRig) {
		fill(b, r.try, million)
		r.clock.Advance(20 * time.Minute)
		fill(b, r.try, million)
		r.timeSweep(b)
	})
	run("sweep_of_bans", policy("p", hourly(1), `ban = "30m"`), func(b *testing.B, r stallRig) {
		for i := range 2 * million {
			r.try(strconv.Itoa(i / 2))
		}
		r.timeSweep(b)
	})
	run("reload", fixed, func(b *testing.B, r stallRig) {
		large := strings.ReplaceAll(fixed, `"1h"`, `"2h"`) + manyRoutes(10_000)
		for i := range 999 {
			large += policy(fmt.Sprint("p", i), hourly(10))
		}
		cfg := must(dsl.Parse([]byte(large), "large.hcl"))
		fill(b, r.try, million)
		meanwhile(b, r.try, func() {
			if err := r.engine.Reload(cfg); err != nil {
				b.Error(err)
			}
		})
	})
}
