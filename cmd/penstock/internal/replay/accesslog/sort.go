package accesslog

import (
	"cmp"
	"slices"
)

// timed lets entries be sorted without being touched.
type timed struct {
	time  int64
	entry *Entry
}

// sortByTime is a radix sort: stable, and several times as quick as comparing on
// a shuffled log. room is as long as batch, and is left empty.
func sortByTime(batch, room []timed) {
	byTime := func(a, b timed) int { return cmp.Compare(a.time, b.time) }
	if slices.IsSortedFunc(batch, byTime) {
		return
	}
	first := slices.MinFunc(batch, byTime).time
	var differing int64
	for _, t := range batch {
		differing |= t.time - first
	}
	for shift := 0; differing>>shift != 0; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var starts [257]int
		for _, t := range batch {
			starts[int(byte((t.time-first)>>shift))+1]++
		}
		for i := range 256 {
			starts[i+1] += starts[i]
		}
		for _, t := range batch {
			start := &starts[byte((t.time-first)>>shift)]
			room[*start] = t
			*start++
		}
		copy(batch, room)
	}
	clear(room)
}
