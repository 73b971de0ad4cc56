package overload

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/overload"
)

var chartPath = flag.String("chart", "overload.svg", "where TestChart writes")

const (
	chartWorkers, chartSeeds = 50, 3
	mostLoad                 = 4
	// The plot's edges, in pixels.
	left, right, top, bottom = 56, 560, 48, 300
)

var chartLoads = []float64{0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, mostLoad}

// curve has, for each of chartLoads, the answers in time as a share of the capacity.
type curve struct {
	name   string
	shares []float64
}

// TestChart draws answers against load.
func TestChart(t *testing.T) {
	skipUnlessAsked(t)
	var curves []curve
	for _, c := range contenders {
		curves = append(curves, trace(c.name, func(s overload.Scenario, seed uint64) int { return c.inTime(t, s, seed) }))
	}
	curves = append(curves, trace("No limiter", func(s overload.Scenario, seed uint64) int { return s.InTime(seed, overload.Unlimited()) }))
	if err := os.WriteFile(*chartPath, []byte(draw(curves)), 0o600); err != nil {
		t.Fatal(err)
	}
}

func trace(name string, inTime func(overload.Scenario, uint64) int) curve {
	c := curve{name: name}
	for _, load := range chartLoads {
		s := overload.Steady("", chartWorkers, load)
		capacity := s.At(0).Rate / load * s.Length.Seconds()
		answers := sum(chartSeeds, func(seed uint64) int { return inTime(s, seed) })
		c.shares = append(c.shares, float64(answers)/chartSeeds/capacity)
	}
	return c
}

func x(load float64) float64  { return left + (right-left)*load/mostLoad }
func y(share float64) float64 { return bottom - (bottom-top)*share }

func draw(curves []curve) string {
	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	put(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 690 350" width="690" font-family="sans-serif" font-size="13" fill="#333">`)
	put(`<rect width="690" height="350" fill="#fff"/>`)
	put(`<text x="%d" y="26" font-weight="bold">Answers in time, as a share of what the service can do</text>`, left)
	for share := 0.0; share <= 1; share += 0.25 {
		put(`<path d="M%d %.0fH%d" stroke="#e3e3e3"/>`, left, y(share), right)
		put(`<text x="%d" y="%.0f" text-anchor="end">%.0f%%</text>`, left-8, y(share)+4, 100*share)
	}
	for load := range mostLoad + 1 {
		put(`<text x="%.0f" y="%d" text-anchor="middle">%d×</text>`, x(float64(load)), bottom+18, load)
	}
	put(`<text x="%d" y="%d" text-anchor="middle">Load, in multiples of what the service can do</text>`, (left+right)/2, bottom+40)

	colours := []string{"#0b5cad", "#c2570c", "#2f7d32", "#8e44ad", "#666"}
	dashes := []string{"none", "8 4", "2 3", "10 3 2 3", "none"}
	for i, c := range curves {
		points := fmt.Sprintf("%d,%d", left, bottom)
		for j, share := range c.shares {
			points += fmt.Sprintf(" %.1f,%.1f", x(chartLoads[j]), y(share))
		}
		stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, colours[i], dashes[i])
		put(`<polyline points="%s" %s/>`, points, stroke)
		put(`<path d="M%d %dh28" %s/><text x="%d" y="%d">%s</text>`, right+16, top+22*i, stroke, right+50, top+22*i+4, c.name)
	}
	put(`</svg>`)
	return svg.String()
}
