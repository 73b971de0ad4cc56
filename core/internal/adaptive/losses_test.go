package adaptive_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/core/internal/adaptive"
	"github.com/penstock-go/penstock/internal/overload"
)

var measure = flag.Bool("measure", false, "run the measurements")

// TestGeneratedLosses prints a table in docs/performance.md. Its seeds are kept apart
// from those that the rule's constants were chosen on, which are below 400 or from 1,000.
func TestGeneratedLosses(t *testing.T) {
	if !*measure {
		t.Skip("pass -measure to run this")
	}
	const firstSeed, scenarios = 400, 20
	fmt.Print("| Kind | Mean | Worst | Over 10% |\n|---|--:|--:|--:|\n")
	for _, kind := range overload.Kinds {
		var losses []float64
		var sum float64
		over := 0
		for seed := uint64(firstSeed); seed < firstSeed+scenarios; seed++ {
			s := kind.Generate(seed)
			inTime := s.InTime(seed, &limiter{t: t, rule: adaptive.Rule{Min: 1, Max: 2000}})
			loss := overload.Loss(inTime, s.Possible(seed))
			losses, sum = append(losses, loss), sum+loss
			if loss > 10 {
				over++
				t.Logf("%s loses %.1f%%", s.Name, loss)
			}
		}
		fmt.Printf("| %s | %.1f | %.1f | %d |\n", kind.Name, sum/scenarios, slices.Max(losses), over)
	}
}
