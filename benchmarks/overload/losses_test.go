package overload

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/overload"
)

const seeds = 10

// TestLosses prints the table in docs/performance.md.
func TestLosses(t *testing.T) {
	skipUnlessAsked(t)
	columns := []string{"Scenario"}
	for _, c := range contenders {
		columns = append(columns, c.name)
	}
	columns = append(columns, "No limiter", "Best fixed limit")
	fmt.Printf("| %s |\n|---%s|\n", strings.Join(columns, " | "), strings.Repeat("|--:", len(columns)-1))

	means := make([]float64, len(columns)-1)
	for _, s := range overload.Scenarios {
		possible := sum(seeds, s.Possible)
		var losses []float64
		note := func(inTime func(seed uint64) int) {
			losses = append(losses, overload.Loss(sum(seeds, inTime), possible))
		}
		for _, c := range contenders {
			note(func(seed uint64) int { return c.inTime(t, s, seed) })
		}
		note(func(seed uint64) int { return s.InTime(seed, overload.Unlimited()) })
		best := bestFixedLimit(s)
		note(func(seed uint64) int { return s.InTime(seed, overload.Fixed(best)) })

		printRow(s.Name, losses)
		for i, loss := range losses {
			means[i] += loss / float64(len(overload.Scenarios))
		}
		if losses[0] > 10 {
			t.Errorf("%s: Penstock loses over 10%%", s.Name)
		}
	}
	printRow("**Mean**", means)
	bestPeer := slices.Min(means[1:len(contenders)])
	fmt.Printf("\nPenstock loses %.2f%%, which is %.3f of the best peer's loss.\n", means[0], means[0]/bestPeer)
}

func sum(seeds uint64, count func(seed uint64) int) (total int) {
	for seed := range seeds {
		total += count(seed)
	}
	return total
}

// bestFixedLimit is chosen with hindsight, among limits that are about a fifth apart.
func bestFixedLimit(s overload.Scenario) (best int) {
	most := 0
	for limit := 4; limit <= ceiling; limit += limit/5 + 1 {
		if inTime := s.InTime(0, overload.Fixed(limit)); inTime > most {
			best, most = limit, inTime
		}
	}
	return best
}

func printRow(name string, losses []float64) {
	fmt.Printf("| %s |", name)
	for _, loss := range losses {
		fmt.Printf(" %.1f |", max(loss, 0))
	}
	fmt.Println()
}
