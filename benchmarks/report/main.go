// Command report runs the benchmarks in rounds, so that every contender meets the
// same noise, and prints medians and ratios as Markdown.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// suite is a set of benchmarks that are run and shown alike.
type suite struct {
	name, pattern, benchtime string
	rounds                   int
	print                    func(*results)
}

var suites = []suite{
	{"peers", "^Benchmark(Admitted|Refused|Keyed|KeyedParallel)$", "100ms", 9, printComparisons},
	{"redis", "^BenchmarkRedis$", "500ms", 5, printComparisons},
	{"sockets", "^BenchmarkSockets$", "1s", 5, printFigures},
	{"features", "^Benchmark(Feature|Algorithm|Queue)$", "50ms", 5, printGrids},
	{"memory", "^Benchmark(Memory|Flood)$", "1x", 3, printFigures},
	{"stalls", "^BenchmarkStall$", "1x", 7, printFigures},
	{"idle", "^BenchmarkIdle$", "1x", 1, printFigures},
}

func main() {
	only := flag.String("suites", ".", "run the suites that match this `regexp`: peers, redis, sockets, features, memory, stalls, idle")
	chart := flag.String("chart", "", "draw the peers suite into this SVG `file`")
	flag.Parse()
	if err := run(regexp.MustCompile(*only), *chart); err != nil {
		log.Fatal(err)
	}
}

func run(only *regexp.Regexp, chart string) error {
	dir, err := os.MkdirTemp("", "penstock-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "bench.test")
	if out, err := exec.Command("go", "test", "-c", "-o", binary, ".").CombinedOutput(); err != nil {
		return fmt.Errorf("building the benchmarks: %w\n%s", err, out)
	}
	for _, s := range suites {
		if !only.MatchString(s.name) {
			continue
		}
		var all results
		for round := range s.rounds {
			log.Printf("%s: round %d of %d", s.name, round+1, s.rounds)
			out, err := exec.Command(binary, "-test.run", "^$", "-test.bench", s.pattern, "-test.benchtime", s.benchtime).CombinedOutput()
			if err != nil {
				return fmt.Errorf("%s: %w\n%s", s.name, err, out)
			}
			all.read(bytes.NewReader(out))
		}
		fmt.Printf("\n## %s (medians of %d rounds)\n\n", s.name, s.rounds)
		s.print(&all)
		if s.name == "peers" && chart != "" {
			if err := os.WriteFile(chart, drawChart(all.comparisons()), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
