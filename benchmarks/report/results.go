package main

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

const (
	ours     = "penstock"
	baseline = "none"
	timeUnit = "ns/op"
)

// results holds every sample, by the benchmark's name and the unit.
type results struct {
	names   []string // in the order run
	samples map[string]map[string][]float64
}

func (r *results) read(output io.Reader) {
	for reader := benchfmt.NewReader(output, "benchmarks"); reader.Scan(); {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		name := string(result.Name.Full())
		if dash := strings.LastIndexByte(name, '-'); dash > strings.LastIndexByte(name, '/') {
			name = name[:dash] // the number of cores
		}
		if r.samples[name] == nil {
			if r.samples == nil {
				r.samples = make(map[string]map[string][]float64)
			}
			r.names, r.samples[name] = append(r.names, name), make(map[string][]float64)
		}
		for _, v := range result.Values {
			if v.OrigUnit != "" {
				v.Unit, v.Value = v.OrigUnit, v.OrigValue
			}
			r.samples[name][v.Unit] = append(r.samples[name][v.Unit], v.Value)
		}
	}
}

// quantile is 0 for what was not measured.
func quantile(samples []float64, q float64) float64 {
	if len(samples) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1)+0.5)]
}

func median(samples []float64) float64 { return quantile(samples, 0.5) }

// figure is a contender's cost, beyond that of the same case with no limiter.
type figure struct {
	contender       string
	ns, allocations float64
	rounds          []float64
}

func (r *results) figure(name string) figure {
	added := func(unit string) []float64 {
		rounds := slices.Clone(r.samples[name][unit])
		for i, without := range r.samples[path.Dir(name)+"/"+baseline][unit] {
			rounds[i] -= without
		}
		return rounds
	}
	rounds := added(timeUnit)
	return figure{path.Base(name), median(rounds), median(added("allocs/op")), rounds}
}

// comparison is Penstock and its peers, fastest first, in one case.
type comparison struct {
	name  string
	ours  figure
	peers []figure
}

// ratios compares within each round, as the machine's speed changes between them.
func (c comparison) ratios() []float64 {
	ratios := slices.Clone(c.peers[0].rounds)
	for i := range ratios {
		ratios[i] /= c.ours.rounds[i]
	}
	return ratios
}

func (r *results) comparisons() (all []comparison) {
	for _, name := range r.names {
		variant, isOurs := strings.CutPrefix(path.Base(name), ours)
		if !isOurs {
			continue
		}
		c := comparison{name: path.Dir(name) + variant, ours: r.figure(name)}
		for _, peer := range r.names {
			if path.Dir(peer) == path.Dir(name) && !strings.HasPrefix(path.Base(peer), ours) && path.Base(peer) != baseline {
				c.peers = append(c.peers, r.figure(peer))
			}
		}
		slices.SortFunc(c.peers, func(a, b figure) int { return cmp.Compare(a.ns, b.ns) })
		all = append(all, c)
	}
	return all
}
