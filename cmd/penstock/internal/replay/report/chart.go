package report

import (
	"math"

	"github.com/dustin/go-humanize"
)

// chart is a bar chart, laid out and ready to draw. Positions are percentages of the plot,
// from its top left corner, so that the plot takes any width while its text keeps one size.
type chart struct {
	XTitle, YTitle string
	Columns        []column
	XTicks, YTicks []tick
	Marks          []mark
	Legend         []legendItem
}

// column is a stack of bars, with the text shown on hovering.
type column struct {
	X, Width float64
	Bars     []bar
	Title    string
}

// bar has a Kind, which names its colour.
type bar struct {
	Kind      string
	Y, Height float64
}

type tick struct {
	At    float64
	Label string
	// Minor ticks are left out on a narrow screen.
	Minor bool
}

// mark is a vertical line. Each has its label in a row of its own above the plot, so that none covers another.
type mark struct {
	Kind, Label string
	X           float64
	// Rise is the label's height above the plot, in pixels.
	Rise int
}

type legendItem struct{ Kind, Label string }

func round(x float64) float64 { return math.Round(x*100) / 100 }

// xOf is the left edge of column i of n.
func xOf(i float64, n int) float64 { return round(100 * i / float64(n)) }

// yOf is the position of a share of the plot's height.
func yOf(share float64) float64 { return round(100 * (1 - share)) }

func newColumn(i, n int, title string) column {
	const filled, widest = 0.84, 7
	width := 100 / float64(n)
	drawn := min(width*filled, widest)
	return column{X: round(xOf(float64(i), n) + (width-drawn)/2), Width: round(drawn), Title: title}
}

// stack adds a bar that takes a share of the plot's height, and is never too thin to see.
func (c *column) stack(kind string, share float64) {
	const thinnest = 0.7
	if share == 0 {
		return
	}
	base, height := 100.0, round(max(100*share, thinnest))
	if len(c.Bars) > 0 {
		base = c.Bars[len(c.Bars)-1].Y
	}
	c.Bars = append(c.Bars, bar{kind, round(base - height), height})
}

// setXTicks marks all but a few of the ticks as minor, so that their labels do not run together on a phone.
func (c *chart) setXTicks(ticks []tick) {
	const mostOnAPhone = 3
	every := (len(ticks) + mostOnAPhone - 1) / mostOnAPhone
	for i := range ticks {
		ticks[i].Minor = i%every != 0
	}
	c.XTicks = ticks
}

// short writes a number for an axis, in at most six characters.
func short(n int64) string {
	if n < 100_000 {
		return number(n)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	return humanize.FtoaWithDigits(value, 1) + prefix
}
