package calendar

import (
	"strconv"
	"strings"
	"time"
)

// Anchor says where a calendar's periods start. The zero Anchor is the
// calendar's own start. Anchors that give the same periods are equal.
type Anchor struct {
	// day counts from the first of the month, or from Monday.
	day int
	// clock is the time of day. For minutes and hours it is the time past the whole minute or hour of UTC.
	clock time.Duration
	// steady is for minutes and hours, which then take no notice of the zone's clocks being changed.
	steady bool
}

// From returns the calendar of the same unit and zone whose periods start at an anchor.
func (c *Calendar) From(anchor Anchor) *Calendar {
	return &Calendar{unit: c.unit, zone: c.zone, anchor: anchor}
}

// Anchor is where the calendar's periods start.
func (c *Calendar) Anchor() Anchor { return c.anchor }

// ParseAnchor reads a date, an RFC 3339 instant or Unix seconds. A date means
// midnight in the calendar's zone. Fractions of a second are dropped. An empty
// text, or the zero time.Time, is the calendar's own start.
func (c *Calendar) ParseAnchor(text string) (anchor Anchor, ok bool) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Anchor{}, true
	}
	if len(text) == len(time.DateOnly) && strings.Contains(text, "-") {
		date, err := time.Parse(time.DateOnly, text)
		return c.anchorAt(date), err == nil
	}
	instant, ok := parseInstant(text)
	if !ok || instant.IsZero() {
		return Anchor{}, ok
	}
	return c.anchorAt(instant.In(c.zone)), true
}

func parseInstant(text string) (instant time.Time, ok bool) {
	// Nine or ten digits reach from 1973 to 2286. Fewer would be a date without
	// its dashes, and more would be milliseconds.
	if len(text) == 9 || len(text) == 10 {
		seconds, err := strconv.ParseUint(text, 10, 63)
		return time.Unix(int64(seconds), 0), err == nil
	}
	// RFC 3339 allows a small t and z, and a space in place of the T.
	instant, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	return instant, err == nil
}

// anchorAt goes by what t's clock shows.
func (c *Calendar) anchorAt(t time.Time) Anchor {
	hour, minute, second := t.Clock()
	clock := time.Duration(hour*3600+minute*60+second) * time.Second
	switch c.unit {
	case Month:
		return Anchor{day: t.Day() - 1, clock: clock}
	case Week:
		return Anchor{day: daysSinceMonday(t), clock: clock}
	case Day:
		return Anchor{clock: clock}
	}
	length := c.unit.Length()
	if length == 0 || clock%length == 0 {
		return Anchor{}
	}
	return Anchor{clock: t.Sub(t.Truncate(length)).Truncate(time.Second), steady: true}
}

func daysSinceMonday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }
