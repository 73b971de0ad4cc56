package replay

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"testing"
	"time"
)

var keepLogs = flag.String("keep-logs", "", "write the benchmark's logs to this folder, and leave them there")

// writeTraffic writes a combined-format log of 200 requests a second, each up to
// a minute out of order. A few callers are busy, and new ones never stop coming.
func writeTraffic(w io.Writer, lines int) error {
	const agent = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
	paths := []string{"/api/products/", "/api/products/", "/api/orders/", "/api/search?q=", "/api/reports/", "/assets/images/", "/assets/images/"}
	random, out := rand.New(rand.NewPCG(1, 2)), bufio.NewWriter(w)
	busy, start := rand.NewZipf(random, 1.1, 20, 50_000), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range lines {
		caller := int(busy.Uint64())
		if i%4 == 0 {
			caller = 50_001 + i/40 + random.IntN(1000)
		}
		at := start.Add(time.Duration(i/200+random.IntN(60)) * time.Second)
		fmt.Fprintf(out, "10.%d.%d.%d - - [%s] \"GET %s%d HTTP/1.1\" 200 %d \"https://shop.example/\" %q\n",
			caller>>16, caller>>8&255, caller&255, at.Format("02/Jan/2006:15:04:05 -0700"),
			paths[random.IntN(len(paths))], random.IntN(10_000), random.IntN(100_000), agent)
	}
	return out.Flush()
}

// BenchmarkReplay runs the whole verb on the shop's policies. live-MB is the most memory that was in use.
func BenchmarkReplay(b *testing.B) {
	for _, lines := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprintf("lines=%d", lines), func(b *testing.B) {
			folder := *keepLogs
			if folder == "" {
				folder = b.TempDir()
			}
			log, err := os.Create(filepath.Join(folder, fmt.Sprintf("%d.log", lines)))
			if err != nil {
				b.Fatal(err)
			}
			defer log.Close()
			if err := writeTraffic(log, lines); err != nil {
				b.Fatal(err)
			}
			mostLive := watchHeap()
			for b.Loop() {
				if r := replayJSON(b, "", "../../../../policies/shop.hcl", log.Name()); r.Requests != int64(lines) || r.Late != 0 {
					b.Fatalf("replayed %d of %d lines, %d of them late", r.Requests, lines, r.Late)
				}
			}
			b.ReportMetric(float64(lines*b.N)/b.Elapsed().Seconds(), "lines/s")
			b.ReportMetric(float64(mostLive())/1e6, "live-MB")
		})
	}
}

func watchHeap() (stop func() uint64) {
	result := make(chan uint64)
	go func() {
		live, most := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
		for {
			select {
			case <-time.After(20 * time.Millisecond):
				metrics.Read(live)
				most = max(most, live[0].Value.Uint64())
			case result <- most:
				return
			}
		}
	}()
	return func() uint64 { return <-result }
}
