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

// suite is a set of benchmarks that are shown alike.
type suite struct {
	name  string
	parts []part
	print func(*results)
}

// part is what one process runs in a round. Some peers never let go of their keys,
// which would slow the garbage collections of whoever came after them.
type part struct {
	pattern, benchtime string
	rounds             int
}

var suites = []suite{
	{"peers", []part{
		{"^Benchmark(Admitted|Refused)$", "40ms", 25},
		{"^BenchmarkKeyed$/^(1|10000)_keys$", "40ms", 25},
		{"^BenchmarkKeyed$/^900000_keys$", "200ms", 7},
		{"^BenchmarkKeyedParallel$", "40ms", 25},
	}, printComparisons},
	{"redis", []part{{"^BenchmarkRedis$", "500ms", 5}}, printComparisons},
	{"distant", []part{{"^BenchmarkRedisDistant$", "500ms", 3}}, printFigures},
	{"sockets", []part{{"^BenchmarkSockets$", "300ms", 21}}, printFigures},
	{"features", []part{{"^BenchmarkFeature$", "15ms", 11}, {"^Benchmark(Algorithm|Queue)$", "50ms", 5}}, printGrids},
	{"scale", []part{{"^BenchmarkScale$", "100ms", 5}}, printGrids},
	{"bodies", []part{{"^BenchmarkBody$", "100ms", 5}}, printFigures},
	{"memory", []part{{"^Benchmark(Memory|Flood)$", "1x", 3}}, printFigures},
	{"stalls", []part{{"^BenchmarkStall$", "1x", 11}}, printFigures},
	{"idle", []part{{"^BenchmarkIdle$", "1x", 1}}, printFigures},
}

func main() {
	only := flag.String("suites", ".", "run the suites that match this `regexp`: peers, redis, distant, sockets, features, scale, bodies, memory, stalls, idle")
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
		for _, p := range s.parts {
			if err := p.run(binary, &all); err != nil {
				return err
			}
		}
		fmt.Printf("\n## %s\n\n", s.name)
		s.print(&all)
		if s.name == "peers" && chart != "" {
			if err := os.WriteFile(chart, drawChart(all.comparisons()), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p part) run(binary string, into *results) error {
	log.Printf("%d rounds of %s", p.rounds, p.pattern)
	for range p.rounds {
		out, err := exec.Command(binary, "-test.run", "^$", "-test.bench", p.pattern, "-test.benchtime", p.benchtime).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", p.pattern, err, out)
		}
		into.read(bytes.NewReader(out))
	}
	return nil
}
