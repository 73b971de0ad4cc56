package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
)

// series is one colour of a chart over time.
type series struct {
	legendItem
	of func(simulate.Counts) int64
}

// onlyDelayed leaves out the requests that are drawn as a shadow policy's, since a request may be both.
func onlyDelayed(c simulate.Counts) int64 { return min(c.Delayed, c.Allowed-c.ShadowRefused) }

var (
	allowedSeries = series{legendItem{"allowed", "allowed at once"}, func(c simulate.Counts) int64 { return c.Allowed - c.ShadowRefused - onlyDelayed(c) }}
	delayedSeries = series{legendItem{"delayed", "allowed after a delay"}, onlyDelayed}
	shadowSeries  = series{legendItem{"shadow", "allowed, but a shadow policy would refuse"}, func(c simulate.Counts) int64 { return c.ShadowRefused }}
	refusedSeries = series{legendItem{"refused", "refused"}, func(c simulate.Counts) int64 { return c.Refused }}
)

func trafficChart(t simulate.Timeline) *chart {
	return timelineChart(t, "Requests", allowedSeries, delayedSeries, shadowSeries, refusedSeries)
}

// refusalsChart has a scale of its own, because refusals are often too few to see beside the traffic.
func refusalsChart(t simulate.Timeline) *chart {
	return timelineChart(t, "Refusals", refusedSeries, shadowSeries)
}

func timelineChart(t simulate.Timeline, what string, stacked ...series) *chart {
	step := time.Duration(t.StepSeconds) * time.Second
	c := &chart{YTitle: what + " in each " + simulate.SpanName(step), XTitle: "Time of arrival (UTC)"}
	heights := make([]int64, len(t.Steps))
	for _, s := range stacked {
		var total int64
		for i, counts := range t.Steps {
			heights[i] += s.of(counts)
			total += s.of(counts)
		}
		if total > 0 {
			c.Legend = append(c.Legend, s.legendItem)
		}
	}
	most := max(slices.Max(heights), 1)
	unit := roundUnit(most)
	ceiling := (most + unit - 1) / unit * unit
	for n := int64(0); n <= ceiling; n += unit {
		c.YTicks = append(c.YTicks, tick{At: yOf(float64(n) / float64(ceiling)), Label: short(n)})
	}
	for i, counts := range t.Steps {
		if heights[i] == 0 {
			continue
		}
		column := newColumn(i, len(t.Steps), stepTitle(t.Start.Add(time.Duration(i)*step), counts))
		for _, s := range stacked {
			column.stack(s.Kind, float64(s.of(counts))/float64(ceiling))
		}
		c.Columns = append(c.Columns, column)
	}
	c.setXTicks(timeTicks(t.Start, step, len(t.Steps)))
	return c
}

func stepTitle(start time.Time, counts simulate.Counts) string {
	title := fmt.Sprintf("%s: %s, %s delayed, %s refused", start.Format(time.DateTime),
		quantity(counts.Requests, "request"), number(counts.Delayed), number(counts.Refused))
	if counts.ShadowRefused > 0 {
		title += ", " + number(counts.ShadowRefused) + " that a shadow policy would refuse"
	}
	return title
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
			layout = "Jan 2006"
		case at.Equal(at.Truncate(day)):
			layout = "2 Jan"
		case every < time.Minute:
			layout = time.TimeOnly
		}
		ticks = append(ticks, tick{At: xOf(float64(at.Sub(start))/float64(step), steps), Label: at.Format(layout)})
	}
	return ticks
}
