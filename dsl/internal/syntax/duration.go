package syntax

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

var units = map[time.Duration][]string{
	time.Nanosecond:  {"ns"},
	time.Microsecond: {"us", "µs", "μs"},
	time.Millisecond: {"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"},
	time.Second:      {"s", "sec", "secs", "second", "seconds"},
	time.Minute:      {"m", "min", "mins", "minute", "minutes"},
	time.Hour:        {"h", "hr", "hrs", "hour", "hours"},
	day:              {"d", "day", "days"},
	7 * day:          {"w", "wk", "wks", "week", "weeks"},
}

var (
	// clock is how .NET writes a TimeSpan: [days.]hours:minutes:seconds.
	clock = regexp.MustCompile(`^(?:(\d+)\.)?(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	term  = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) ?(\pL*)(?:,? (?:and )?)?`)
	// "1.500s" is a second and a half in English, and 25 minutes in German.
	thousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d00$`)
)

// ParseDuration reads "90s", "1h30m", "7d", "1.5 hours", "5 min" or "00:01:00".
// Its error is a whole sentence that says how to fix the text.
func ParseDuration(text string) (time.Duration, error) {
	const maxLength = 100
	if len(text) > maxLength {
		return 0, notADuration(clip(text, maxLength))
	}
	rest := strings.Join(strings.Fields(text), " ")
	if parts := clock.FindStringSubmatch(rest); parts != nil {
		rest = fmt.Sprintf("0%sd%sh%sm0%ss", parts[1], parts[2], parts[3], parts[4])
	}
	total, previous := new(big.Rat), time.Duration(0)
	for first := true; first || rest != ""; first = false {
		parts := term.FindStringSubmatch(rest)
		if parts == nil {
			return 0, notADuration(text)
		}
		rest = rest[len(parts[0]):]
		unit, err := unitOf(text, parts[1], parts[2], first && rest == "")
		if err != nil {
			return 0, err
		}
		if !first && unit >= previous {
			return 0, sentence(`%q repeats a unit, or has a larger one after a smaller. Write it as in "1h30m".`, text)
		}
		amount, _ := new(big.Rat).SetString(parts[1])
		total.Add(total, amount.Mul(amount, big.NewRat(int64(unit), 1)))
		previous = unit
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	if !nanoseconds.IsInt64() {
		return 0, sentence("%q is too long. A duration may be at most 400 days.", text)
	}
	return time.Duration(nanoseconds.Int64()), nil
}

func unitOf(text, amount, name string, alone bool) (time.Duration, error) {
	lower := strings.ToLower(name)
	switch {
	case name == "" && alone:
		return 0, sentence(`%q has no unit. Write "%[2]ss" for seconds, or "%[2]sm" for minutes.`, text, amount)
	case name == "M":
		return 0, sentence(`%q could be minutes or months. Write "%sm" for minutes; for a month, write "30d" or calendar = "month".`, text, amount)
	case slices.Contains([]string{"mo", "month", "months", "y", "yr", "year", "years"}, lower):
		return 0, sentence(`Months and years differ in length. Write days, as in "30d", or calendar = "month".`)
	case thousands.MatchString(amount):
		return 0, sentence(`The dot in %q could mark a fraction or thousands. Drop the last zeros, or the dot.`, text)
	}
	for unit, names := range units {
		if slices.Contains(names, lower) {
			return unit, nil
		}
	}
	return 0, notADuration(text)
}

func notADuration(text string) error {
	return sentence(`%q is not a duration. Write a number and a unit (ms, s, m, h, d or w), as in "90s", "1h30m" or "7d".`, text)
}

// sentence is an error that stands as a diagnostic's detail.
func sentence(format string, args ...any) error { return fmt.Errorf(format, args...) }
