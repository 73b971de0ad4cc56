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
	printHead("Case", "Penstock (time, allocations)", "Fastest peer", "Ratio", "Other peers (ns)")
	for _, c := range r.comparisons() {
		if len(c.peers) == 0 {
			printRow(c.name, c.ours.String(), "", "", "")
			continue
		}
		var others []string
		for _, peer := range c.peers[1:] {
			others = append(others, fmt.Sprintf("%s %.0f", peer.contender, peer.ns))
		}
		printRow(c.name, c.ours.String(), c.peers[0].contender+" "+c.peers[0].String(), fmt.Sprintf("%.2fx", c.ratio()), strings.Join(others, ", "))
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
	printHead("Case", "Median (largest)")
	for _, name := range r.names {
		var figures []string
		for _, unit := range slices.Sorted(maps.Keys(r.samples[name])) {
			if unit != timeUnit || len(r.samples[name]) == 1 {
				figures = append(figures, fmt.Sprintf("%.2f (%.2f) %s", r.median(name, unit), slices.Max(r.samples[name][unit]), unit))
			}
		}
		printRow(name, strings.Join(figures, "; "))
	}
}
