// Package calendar finds the minute, hour, day, week or month that an instant
// falls in, as the clocks of one time zone show it.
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
	latest atomic.Pointer[period]
}

type period struct{ start, end int64 }

// New returns the calendar of a unit in a zone.
func New(unit Unit, zone *time.Location) *Calendar {
	return &Calendar{unit: unit, zone: zone}
}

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
	if c.unit == Minute || c.unit == Hour {
		return c.clockBounds(t)
	}
	year, month, day := t.Date()
	months, days := 0, 1
	switch c.unit {
	case Week:
		day, days = day-(int(t.Weekday())+6)%7, 7
	case Month:
		day, months, days = 1, 1, 0
	}
	first := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	next := first.AddDate(0, months, days)
	start, end = c.dawn(first), c.dawn(next)
	if at >= end { // the clocks were put back across midnight, and show yesterday again
		return end, c.dawn(next.AddDate(0, months, days))
	}
	return start, end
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

// dawn is the first instant at which the zone's clocks show the given date or
// a later one. time.Date cannot say: some zones skip midnight or have it twice.
func (c *Calendar) dawn(date time.Time) int64 {
	from := date.Add(-24 * time.Hour).In(c.zone)
	for {
		midnight := date.Add(-offset(from))
		if midnight.Before(from) {
			return from.UnixNano()
		}
		_, until := from.ZoneBounds()
		if !until.After(from) || midnight.Before(until) {
			return midnight.UnixNano()
		}
		from = until
	}
}
