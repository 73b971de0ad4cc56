package report

import (
	"math"
	"slices"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
)

// peaksChart shows callers by the limit that they needed. Its height is logarithmic,
// or the few callers that matter would not show beside the many.
func peaksChart(p simulate.Policy, d simulate.Demand) *chart {
	const mostTicks = 10
	c := &chart{YTitle: "Callers (log scale)", XTitle: "Limit needed, " + d.Unit + " (log scale)"}
	height := func(n int64) float64 { return math.Log10(2 * float64(n)) }
	ceiling, n := int64(10), len(d.Peaks)
	for _, bin := range d.Peaks {
		for bin.Callers > ceiling {
			ceiling *= 10
		}
	}
	for power := int64(1); power <= ceiling; power *= 10 {
		c.YTicks = append(c.YTicks, tick{At: yOf(height(power) / height(ceiling)), Label: short(power)})
	}
	over := overTheLimit(p)
	var ticks []tick
	for i, bin := range d.Peaks {
		if i%(n/mostTicks+1) == 0 {
			ticks = append(ticks, tick{At: xOf(float64(i)+0.5, n), Label: short(bin.From)})
		}
		if bin.Callers == 0 {
			continue
		}
		kind := "allowed"
		if d.Limit != nil && bin.From > *d.Limit {
			kind = over.Kind
		}
		column := newColumn(i, n, binTitle(bin, d.Unit))
		column.stack(kind, height(bin.Callers)/height(ceiling))
		c.Columns = append(c.Columns, column)
	}
	c.setXTicks(ticks)
	c.mark(d.Peaks, "share", "99%", d.For99)
	c.mark(d.Peaks, "share", "99.9%", d.For999)
	if d.Limit != nil {
		c.mark(d.Peaks, "limit", "limit", *d.Limit)
		c.Legend = []legendItem{{"allowed", "within the limit"}, over}
	}
	return c
}

// overTheLimit says what became of the callers who needed more than the limit.
func overTheLimit(p simulate.Policy) legendItem {
	switch {
	case isShadow(p):
		return legendItem{"shadow", "over it: would be refused"}
	case p.CallersDelayed == 0:
		return legendItem{"refused", "over it: refused"}
	case p.CallersRefused == 0:
		return legendItem{"delayed", "over it: delayed, never refused"}
	}
	return legendItem{"mixed", "over it: " + number(p.CallersDelayed) + " only delayed, " + number(p.CallersRefused) + " refused"}
}

func binTitle(bin simulate.Bin, unit string) string {
	title := quantity(bin.Callers, "caller") + " needed " + number(bin.From)
	if bin.To > bin.From {
		title += " to " + number(bin.To)
	}
	return title + " " + unit
}

// mark draws a line after the bin that ends at limit.
func (c *chart) mark(bins []simulate.Bin, kind, label string, limit int64) {
	const firstRow, rowHeight = 6, 14
	after := 1 + slices.IndexFunc(bins, func(b simulate.Bin) bool { return b.To == limit })
	c.Marks = append(c.Marks, mark{
		Kind: kind, Label: label + ": " + short(limit), X: xOf(float64(after), len(bins)), Rise: firstRow + rowHeight*len(c.Marks),
	})
}
