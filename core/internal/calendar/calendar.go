// Package calendar finds the minute, hour, day, week or month that an instant
// falls in, as the clocks of one time zone show it. An Anchor moves the start of
// the periods, as for a month that runs from the 15th.
package calendar

import (
	"sync/atomic"
	"time"
)

// Unit is the length of a calendar's periods.
type Unit string

// The units. Weeks start on Monday.
const (
	Minute Unit = "minute"
	Hour   Unit = "hour"
	Day    Unit = "day"
	Week   Unit = "week"
	Month  Unit = "month"
)

// Length is the average length of a period, or 0 for an unknown unit.
func (u Unit) Length() time.Duration {
	switch u {
	case Minute:
		return time.Minute
	case Hour:
		return time.Hour
	case Day:
		return 24 * time.Hour
	case Week:
		return 7 * 24 * time.Hour
	case Month:
		return 2629746 * time.Second // a twelfth of the Gregorian year
	}
	return 0
}

// Calendar cuts time into periods. It is safe for concurrent use.
type Calendar struct {
	unit   Unit
	zone   *time.Location
	anchor Anchor
	latest atomic.Pointer[period]
}

type period struct{ start, end int64 }

// New returns the calendar of a unit in a zone.
func New(unit Unit, zone *time.Location) *Calendar {
	return &Calendar{unit: unit, zone: zone}
}

// Zone is where the calendar's clocks are.
func (c *Calendar) Zone() *time.Location { return c.zone }

// Current is Bounds for an instant that is about now: it remembers the answer.
func (c *Calendar) Current(now int64) (start, end int64) {
	if p := c.latest.Load(); p != nil && p.start <= now && now < p.end {
		return p.start, p.end
	}
	start, end = c.Bounds(now)
	c.latest.Store(&period{start, end})
	return start, end
}

// Bounds returns the period with start <= at < end, all in Unix nanoseconds.
func (c *Calendar) Bounds(at int64) (start, end int64) {
	t := time.Unix(0, at).In(c.zone)
	switch {
	case c.anchor.steady:
		from := t.Add(-c.anchor.clock).Truncate(c.unit.Length()).Add(c.anchor.clock)
		return from.UnixNano(), from.Add(c.unit.Length()).UnixNano()
	case c.unit == Minute || c.unit == Hour:
		return c.clockBounds(t)
	}
	start, end = c.opening(t, 0), c.opening(t, 1)
	for n := -1; at < start; n-- { // the anchor is still to come in this day, week or month
		start, end = c.opening(t, n), start
	}
	for n := 2; at >= end; n++ { // the clocks were put back, and show yesterday again
		start, end = end, c.opening(t, n)
	}
	return start, end
}

// opening is the instant at which a period starts in the nth day, week or month after t's.
func (c *Calendar) opening(t time.Time, n int) int64 {
	year, month, day := t.Date()
	switch c.unit {
	case Month:
		month += time.Month(n)
		lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		day = min(1+c.anchor.day, lastDay)
	case Week:
		day += 7*n - daysSinceMonday(t) + c.anchor.day
	default:
		day += n
	}
	return c.firstShowing(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Add(c.anchor.clock))
}

// clockBounds treats an hour that the clocks repeat as a period of its own.
func (c *Calendar) clockBounds(t time.Time) (start, end int64) {
	shift := offset(t)
	from := t.Add(shift).Truncate(c.unit.Length()).Add(-shift)
	to := from.Add(c.unit.Length())
	// ZoneBounds may also name the turn of a year, so go by whether the offset really differs.
	if offset(from) != shift {
		from, _ = t.ZoneBounds()
	}
	if offset(to.Add(-1)) != shift {
		_, to = t.ZoneBounds()
	}
	return from.UnixNano(), to.UnixNano()
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// firstShowing is the first instant at which the zone's clocks show a date and
// time, given as if in UTC, or a later one. time.Date cannot say: when the clocks
// are changed, some times are skipped and some come twice.
func (c *Calendar) firstShowing(shown time.Time) int64 {
	from := shown.Add(-24 * time.Hour).In(c.zone)
	for {
		instant := shown.Add(-offset(from))
		if instant.Before(from) {
			return from.UnixNano()
		}
		_, until := from.ZoneBounds()
		if !until.After(from) || instant.Before(until) {
			return instant.UnixNano()
		}
		from = until
	}
}
