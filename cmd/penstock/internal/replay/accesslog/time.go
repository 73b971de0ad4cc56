package accesslog

import (
	"errors"
	"math"
	"strconv"
	"time"
)

const commonLayout, haproxyLayout = "02/Jan/2006:15:04:05 -0700", "02/Jan/2006:15:04:05"

// layouts are tried in order. Each takes fractions of a second too; those with no zone are UTC.
var layouts = [...]string{
	time.RFC3339, commonLayout, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700",
	"2006-01-02T15:04:05", time.DateTime, "2006/01/02 15:04:05",
}

// Times outside these years are damage, and would overflow sums of nanoseconds.
var (
	earliest = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC)
)

var errTime = errors.New("the time is not a date from 1980 to 2119 in RFC 3339, common log or Unix form")

// hourCache spares the calendar's arithmetic for lines of the same hour as the one before.
type hourCache struct {
	hour, zone string
	start      int64
}

// parse returns Unix nanoseconds.
func (c *hourCache) parse(text []byte) (int64, error) {
	if len(text) != len(commonLayout) || text[2] != '/' || text[14] != ':' || text[17] != ':' || text[20] != ' ' {
		return parseTime(string(text))
	}
	minute, minuteOK := digits(text[15:17])
	second, secondOK := digits(text[18:20])
	if !minuteOK || !secondOK || minute > 59 || second > 59 {
		return 0, errTime
	}
	offset := int64(minute*60+second) * int64(time.Second)
	if string(text[:14]) != c.hour || string(text[21:]) != c.zone {
		whole := string(text)
		t, err := parseLayouts(whole, commonLayout)
		if err != nil {
			return 0, err
		}
		c.hour, c.zone, c.start = whole[:14], whole[21:], t-offset
	}
	return c.start + offset, nil
}

func parseTime(text string) (int64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return parseLayouts(text, layouts[:]...)
	}
	// The range of years is narrow enough for a number's size to tell its unit.
	for _, micros := range [...]float64{1e6, 1e3, 1, 1e-3} {
		if t := number * micros; t >= float64(earliest.UnixMicro()) && t < float64(latest.UnixMicro()) {
			return int64(math.Round(t)) * int64(time.Microsecond), nil
		}
	}
	return 0, errTime
}

func parseLayouts(text string, layouts ...string) (int64, error) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil && !t.Before(earliest) && t.Before(latest) {
			return t.UnixNano(), nil
		}
	}
	return 0, errTime
}

// startBefore returns when a request began, from a line that was stamped when its response ended.
func startBefore(end, duration int64) int64 {
	if end%int64(time.Second) == 0 {
		// A stamp in whole seconds was rounded down, so a quick request most likely began in the same one.
		return end - int64(time.Duration(duration).Round(time.Second))
	}
	return end - duration
}
