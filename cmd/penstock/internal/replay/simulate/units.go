package simulate

import (
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/core"
)

// unitOf returns the words that follow a limit, as in "106 a minute".
func unitOf(algorithm core.Algorithm) string {
	switch a := algorithm.(type) {
	case core.FixedWindow:
		if a.Calendar != "" {
			return withArticle(string(a.Calendar))
		}
		return per(a.Window)
	case core.SlidingWindow:
		return per(a.Window)
	case core.TokenBucket:
		return "in a burst"
	}
	return "at once"
}

func per(window time.Duration) string {
	name := SpanName(window)
	if name[0] <= '9' {
		return "in " + name
	}
	return withArticle(name)
}

func withArticle(noun string) string {
	if noun == "hour" {
		return "an hour"
	}
	return "a " + noun
}

// SpanName puts a length of time in words: "minute", or "15 minutes".
func SpanName(span time.Duration) string {
	units := []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}}
	for _, unit := range units {
		if span == unit.length {
			return unit.name
		}
		if span%unit.length == 0 {
			return terminal.Count(int64(span/unit.length), unit.name, unit.name+"s")
		}
	}
	return span.String()
}
