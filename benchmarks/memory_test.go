package benchmarks

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// The benchmarks of this file report figures of their own, and are for -benchtime 1x.

const million = 1_000_000

func heapInUse() float64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func fill(b *testing.B, try allow, keys int) {
	for i := range keys {
		if !try(address(i)) {
			b.Fatalf("new caller %d was refused", i)
		}
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func BenchmarkMemory(b *testing.B) {
	measure := func(name string, keys int, create func(*testing.B) allow) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				try := create(b)
				before := heapInUse()
				began := time.Now()
				runtime.GC()
				idle := time.Since(began)
				fill(b, try, keys)
				b.ReportMetric((heapInUse()-before)/float64(keys), "B/key")
				began = time.Now()
				runtime.GC()
				b.ReportMetric(milliseconds(max(time.Since(began)-idle, 0)), "added-ms/GC")
				runtime.KeepAlive(try)
			}
		})
	}
	// Our own come first, as some peers never let go of their keys.
	for _, algorithm := range []string{"token_bucket", "sliding_window"} {
		hcl := strings.ReplaceAll(map[string]string{"token_bucket": algorithms[3].hcl, "sliding_window": algorithms[1].hcl}[algorithm], `"3s"`, `"1h"`)
		measure("1000000_keys_"+algorithm+"/penstock", million, func(b *testing.B) allow { return tryWith(loadEngine(b, policy("p", hcl))) })
	}
	for _, keys := range []int{10_000, 300_000} {
		measure(fmt.Sprintf("%d_keys/penstock", keys), keys, keyedLimiters[0].make)
	}
	for _, limiter := range keyedLimiters {
		measure("1000000_keys/"+limiter.name, million, limiter.make)
	}
}

// BenchmarkFlood invents ten million keys, beside a thousand callers who are at their limit.
func BenchmarkFlood(b *testing.B) {
	b.Run("10000000_keys/penstock", func(b *testing.B) {
		for b.Loop() {
			clock := core.NewManualClock(time.Now())
			try := tryWith(loadEngine(b, policy("p", hourly(5)), core.WithClock(clock)))
			for i := range 5000 {
				try(strconv.Itoa(i % 1000))
			}
			before := heapInUse()
			fill(b, try, 10*million)
			b.ReportMetric((heapInUse()-before)/million, "MB")
			for i := range 1000 {
				if try(strconv.Itoa(i)) {
					b.Fatalf("limited caller %d was freed", i)
				}
			}
			clock.Advance(2 * time.Hour)
			b.ReportMetric((heapInUse()-before)/million, "MB-afterwards")
			runtime.KeepAlive(try)
		}
	})
}

// BenchmarkIdle measures the CPU that a million keys cost in 30 seconds with no requests.
func BenchmarkIdle(b *testing.B) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.Run("1000000_keys/penstock", func(b *testing.B) {
		for b.Loop() {
			fill(b, tryWith(loadEngine(b, policy("p", hourly(plenty)))), million)
			time.Sleep(11 * time.Second) // new keys are looked at once, ten seconds on
			before := cpu()
			time.Sleep(30 * time.Second)
			b.ReportMetric(milliseconds(cpu()-before), "CPU-ms/30s")
		}
	})
}
