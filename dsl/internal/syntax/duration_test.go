package syntax

import (
	"strings"
	"testing"
	"time"
)

var durations = map[string]time.Duration{
	"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 7 * day, "2w": 14 * day, "250ms": 250 * time.Millisecond,
	"1 minute": time.Minute, "5 min": 5 * time.Minute, " 5  Mins ": 5 * time.Minute, "5\u00a0SECONDS": 5 * time.Second, "24H": day,
	"1.5 hours": 90 * time.Minute, ".5s": 500 * time.Millisecond, "0.1s": 100 * time.Millisecond, "27.72s": 27720 * time.Millisecond,
	"1 hour, 30 minutes": 90 * time.Minute, "1 day and 1 hour": 25 * time.Hour, "1500µs": 1500 * time.Microsecond, "0s": 0,
	"00:01:00": time.Minute, "1:00:00": time.Hour, "1.02:00:00": 26 * time.Hour, "00:00:00.5": 500 * time.Millisecond,
	"00:00:01.500": 1500 * time.Millisecond,
}

var notDurations = map[string]string{
	"": "not a duration", "m": "not a duration", "-1s": "not a duration", "1h30": "not a duration", "1,5h": "not a duration",
	"01:00": "not a duration", "00:61:00": "not a duration", "5 parsecs": "not a duration", "1e3s": "not a duration",
	"60": "no unit", "1M": "minutes or months", "1 month": "calendar", "1y": "differ in length", "1m1h": "larger one after",
	"1m1m": "repeats a unit", "1.000s": "fraction or thousands", "999999999999d": "too long",
}

func TestParseDuration(t *testing.T) {
	for text, want := range durations {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range notDurations {
		if got, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

// FuzzParseDuration holds the parser against Go's, on the texts that both take.
func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	for text := range notDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := ParseDuration(got.String()); got < 0 || err != nil || again != got {
			t.Fatalf("%q is %v, and that is %v, %v", text, got, again, err)
		}
		// Go rounds each term, and in floating point.
		if want, err := time.ParseDuration(text); err == nil && (got-want).Abs() > 8 {
			t.Fatalf("%q is %v, but to Go %v", text, got, want)
		}
	})
}
