package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
)

// The plot's edges, in the units of the SVG.
const (
	left, right = 56.0, 930.0
	top, bottom = 44.0, 224.0
)

// chart is a bar chart, laid out and ready to draw.
type chart struct {
	Caption                  string
	Left, Right, Top, Bottom float64
	Columns                  []column
	XTicks, YTicks           []tick
	Marks                    []mark
}

// column is a stack of bars, with the text shown on hovering.
type column struct {
	X, Width float64
	Bars     []bar
	Title    string
}

type bar struct {
	Kind      string
	Y, Height float64
}

type tick struct {
	At    float64
	Label string
}

// mark is a vertical line. Each has its label at a height of its own, so that none covers another.
type mark struct {
	Kind, Label, Anchor string
	X, LabelX, Y        float64
}

func newChart(caption string) *chart {
	return &chart{Caption: caption, Left: left, Right: right, Top: top, Bottom: bottom}
}

func round(x float64) float64 { return math.Round(x*10) / 10 }

// xOf is the left edge of column i of n.
func xOf(i float64, n int) float64 { return round(left + (right-left)*i/float64(n)) }

func yOf(share float64) float64 { return round(bottom - (bottom-top)*share) }

func newColumn(i, n int, title string) column {
	width := (right - left) / float64(n)
	drawn := min(width*0.84, 60)
	return column{X: round(xOf(float64(i), n) + (width-drawn)/2), Width: round(drawn), Title: title}
}

// stack adds a bar that takes a share of the plot's height, and is never too thin to see.
func (c *column) stack(kind string, share float64) {
	if share == 0 {
		return
	}
	base, height := bottom, round(max((bottom-top)*share, 1))
	if len(c.Bars) > 0 {
		base = c.Bars[len(c.Bars)-1].Y
	}
	c.Bars = append(c.Bars, bar{kind, round(base - height), height})
}

func short(n int64) string {
	if n < 100_000 {
		return number(n)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	return humanize.FtoaWithDigits(value, 1) + prefix
}

func trafficChart(t simulate.Timeline) *chart {
	step := time.Duration(t.StepSeconds) * time.Second
	c := newChart("Requests in each " + stepName(step) + ", by time of arrival (UTC)")
	var most int64
	for _, counts := range t.Steps {
		most = max(most, counts.Requests)
	}
	unit := roundUnit(most)
	ceiling := (most + unit - 1) / unit * unit
	for n := int64(0); n <= ceiling; n += unit {
		c.YTicks = append(c.YTicks, tick{yOf(float64(n) / float64(ceiling)), short(n)})
	}
	for i, counts := range t.Steps {
		if counts.Requests == 0 {
			continue
		}
		title := fmt.Sprintf("%s: %s, %s delayed, %s refused", t.Start.Add(time.Duration(i)*step).Format(time.DateTime),
			quantity(counts.Requests, "request"), number(counts.Delayed), number(counts.Refused))
		if counts.ShadowRefused > 0 {
			title += ", " + number(counts.ShadowRefused) + " that a shadow policy would refuse"
		}
		column := newColumn(i, len(t.Steps), title)
		delayed := min(counts.Delayed, counts.Allowed-counts.ShadowRefused) // a request may be both
		column.stack("allowed", float64(counts.Allowed-counts.ShadowRefused-delayed)/float64(ceiling))
		column.stack("delayed", float64(delayed)/float64(ceiling))
		column.stack("shadow", float64(counts.ShadowRefused)/float64(ceiling))
		column.stack("refused", float64(counts.Refused)/float64(ceiling))
		c.Columns = append(c.Columns, column)
	}
	c.XTicks = timeTicks(t.Start, step, len(t.Steps))
	return c
}

// roundUnit is 1, 2 or 5 times a power of ten, such that five or fewer reach most.
func roundUnit(most int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, unit := range [...]int64{power, 2 * power, 5 * power} {
			if 5*unit >= most {
				return unit
			}
		}
	}
}

const day = 24 * time.Hour

func stepName(step time.Duration) string {
	n, unit := step/time.Second, "second"
	switch {
	case step >= day:
		n, unit = step/day, "day"
	case step >= time.Hour:
		n, unit = step/time.Hour, "hour"
	case step >= time.Minute:
		n, unit = step/time.Minute, "minute"
	}
	if n == 1 {
		return unit
	}
	return quantity(int64(n), unit)
}

func timeTicks(start time.Time, step time.Duration, steps int) (ticks []tick) {
	const mostTicks = 9
	span := step * time.Duration(steps)
	every := (span / mostTicks).Truncate(day) + day
	rounds := []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
		15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	}
	if i := slices.IndexFunc(rounds, func(d time.Duration) bool { return span/d < mostTicks }); i >= 0 {
		every = rounds[i]
	}
	for at := start.Add(every - 1).Truncate(every); at.Sub(start) <= span; at = at.Add(every) {
		layout := "15:04"
		switch {
		case span > 365*day:
			layout = "2 Jan 2006"
		case at.Equal(at.Truncate(day)):
			layout = "2 Jan"
		case every < time.Minute:
			layout = time.TimeOnly
		}
		ticks = append(ticks, tick{xOf(float64(at.Sub(start))/float64(step), steps), at.Format(layout)})
	}
	return ticks
}

// peaksChart has a logarithmic height, or the few callers that matter would not show beside the many.
func peaksChart(d simulate.Demand) *chart {
	c := newChart("Callers by the limit that they needed (both scales tighten as they rise)")
	height := func(n int64) float64 { return math.Log10(2 * float64(n)) }
	ceiling, n := int64(10), len(d.Peaks)
	for _, bin := range d.Peaks {
		for bin.Callers > ceiling {
			ceiling *= 10
		}
	}
	for power := int64(1); power <= ceiling; power *= 10 {
		c.YTicks = append(c.YTicks, tick{yOf(height(power) / height(ceiling)), short(power)})
	}
	for i, bin := range d.Peaks {
		if i%(n/12+1) == 0 {
			c.XTicks = append(c.XTicks, tick{xOf(float64(i)+0.5, n), short(bin.From)})
		}
		if bin.Callers == 0 {
			continue
		}
		title, kind := quantity(bin.Callers, "caller")+" needed "+number(bin.From), "allowed"
		if bin.To > bin.From {
			title += " to " + number(bin.To)
		}
		if d.Limit != nil && bin.From > *d.Limit {
			kind = "refused"
		}
		column := newColumn(i, n, title)
		column.stack(kind, height(bin.Callers)/height(ceiling))
		c.Columns = append(c.Columns, column)
	}
	c.mark(d.Peaks, "share", "99% fit in", d.For99)
	c.mark(d.Peaks, "share", "99.9% fit in", d.For999)
	if d.Limit != nil {
		c.mark(d.Peaks, "limit", "the limit is", *d.Limit)
	}
	return c
}

// mark draws a line after the bin that ends at limit.
func (c *chart) mark(bins []simulate.Bin, kind, label string, limit int64) {
	after := 1 + slices.IndexFunc(bins, func(b simulate.Bin) bool { return b.To == limit })
	x := xOf(float64(after), len(bins))
	m := mark{Kind: kind, Label: label + " " + number(limit), Anchor: "end", X: x, LabelX: x - 5, Y: 12 + 14*float64(len(c.Marks))}
	if x < left+100 {
		m.Anchor, m.LabelX = "start", x+5
	}
	c.Marks = append(c.Marks, m)
}
