package main

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHead(cells ...string) {
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func (f figure) String() string { return fmt.Sprintf("%.0f ns, %.0f", f.ns, f.allocations) }

func printComparisons(r *results) {
	printHead("Case", "Penstock (time, allocations)", "Fastest peer", "Ratio (quartiles)", "Other peers (ns)")
	for _, c := range r.comparisons() {
		if len(c.peers) == 0 {
			printRow(c.name, c.ours.String(), "", "", "")
			continue
		}
		var others []string
		for _, peer := range c.peers[1:] {
			others = append(others, fmt.Sprintf("%s %.0f", peer.contender, peer.ns))
		}
		ratios := c.ratios()
		ratio := fmt.Sprintf("%.2fx (%.2f to %.2f)", median(ratios), quantile(ratios, 0.25), quantile(ratios, 0.75))
		printRow(c.name, c.ours.String(), c.peers[0].contender+" "+c.peers[0].String(), ratio, strings.Join(others, ", "))
	}
}

// printGrids makes a table of each benchmark whose cases are named row/column.
func printGrids(r *results) {
	all, head := r.comparisons(), ""
	for len(all) > 0 {
		benchmark, row, _ := strings.Cut(path.Dir(all[0].name), "/")
		columns, cells := []string{benchmark}, []string{row}
		for ; len(all) > 0 && path.Dir(all[0].name) == benchmark+"/"+row; all = all[1:] {
			columns, cells = append(columns, path.Base(all[0].name)), append(cells, all[0].ours.String())
		}
		if head != benchmark {
			head = benchmark
			fmt.Println()
			printHead(columns...)
		}
		printRow(cells...)
	}
}

// printFigures shows what a benchmark reported itself or, if nothing, its time.
func printFigures(r *results) {
	printHead("Case", "Median (least to most)")
	for _, name := range r.names {
		var figures []string
		for _, unit := range slices.Sorted(maps.Keys(r.samples[name])) {
			if samples := r.samples[name][unit]; unit != timeUnit || len(r.samples[name]) == 1 {
				figures = append(figures, fmt.Sprintf("%.2f (%.2f to %.2f) %s", median(samples), slices.Min(samples), slices.Max(samples), unit))
			}
		}
		printRow(name, strings.Join(figures, "; "))
	}
}
