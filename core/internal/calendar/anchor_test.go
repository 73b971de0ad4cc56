package calendar_test

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/penstock-go/penstock/core/internal/calendar"
)

func anchored(t *testing.T, unit calendar.Unit, zoneName, text string) *calendar.Calendar {
	t.Helper()
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	own := calendar.New(unit, zone)
	anchor, ok := own.ParseAnchor(text)
	if !ok {
		t.Fatalf("%q was not taken for an anchor", text)
	}
	return own.From(anchor)
}

func TestAnchoredPeriods(t *testing.T) {
	for _, c := range []struct {
		name         string
		unit         calendar.Unit
		zone, anchor string
		starts       []string
	}{
		{"the 31st comes back", calendar.Month, "UTC", "2025-10-31",
			[]string{"2027-12-31T00:00:00Z", "2028-01-31T00:00:00Z", "2028-02-29T00:00:00Z", "2028-03-31T00:00:00Z", "2028-04-30T00:00:00Z"}},
		{"an instant counts in the zone", calendar.Month, "Europe/Berlin", "2026-01-14T23:30:07.9Z",
			[]string{"2027-03-15T00:30:07+01:00", "2027-04-15T00:30:07+02:00"}},
		{"a date is midnight in the zone", calendar.Month, "America/Los_Angeles", "2026-07-15",
			[]string{"2026-12-15T00:00:00-08:00", "2027-01-15T00:00:00-08:00"}},
		{"Unix seconds", calendar.Month, "UTC", "1768471200", []string{"2027-01-15T10:00:00Z", "2027-02-15T10:00:00Z"}},
		{"the zero Time", calendar.Month, "Asia/Tokyo", "0001-01-01T00:00:00Z", []string{"2027-01-01T00:00:00+09:00", "2027-02-01T00:00:00+09:00"}},
		{"a week from Sunday", calendar.Week, "UTC", "2027-01-03 18:00:00z", []string{"2026-12-27T18:00:00Z", "2027-01-03T18:00:00Z"}},
		{"a time that is skipped", calendar.Day, "Europe/Berlin", "2027-01-01T02:30:00+01:00",
			[]string{"2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"}},
		{"a time that comes twice", calendar.Day, "Europe/Berlin", "2027-01-01T02:30:00+01:00",
			[]string{"2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"}},
		{"hours across a change of clocks", calendar.Hour, "Europe/Berlin", "2027-01-01T09:20:00+01:00",
			[]string{"2027-03-28T01:20:00+01:00", "2027-03-28T03:20:00+02:00", "2027-03-28T04:20:00+02:00"}},
		{"hours from a date", calendar.Hour, "Asia/Kolkata", "2027-01-01", []string{"2027-01-05T01:00:00+05:30", "2027-01-05T02:00:00+05:30"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			periods := anchored(t, c.unit, c.zone, c.anchor)
			for i := range len(c.starts) - 1 {
				from, _ := time.Parse(time.RFC3339, c.starts[i])
				to, _ := time.Parse(time.RFC3339, c.starts[i+1])
				for _, at := range []time.Time{from, from.Add(to.Sub(from) / 50), to.Add(-1)} {
					start, end := periods.Bounds(at.UnixNano())
					if start != from.UnixNano() || end != to.UnixNano() {
						t.Errorf("%v lies in %v to %v, want %v to %v", at, time.Unix(0, start).UTC(), time.Unix(0, end).UTC(), from, to)
					}
				}
			}
		})
	}
}

func TestAnchoredPeriodsLeaveNoGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia"} {
		for _, unit := range []calendar.Unit{calendar.Day, calendar.Week, calendar.Month} {
			for range 10 {
				text := time.Unix(1.7e9+random.Int64N(4e4)*900, 0).UTC().Format(time.RFC3339)
				periods := anchored(t, unit, zone, text)
				_, at := periods.Bounds(time.Date(2011, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
				for range 400 {
					start, end := periods.Bounds(at)
					inStart, inEnd := periods.Bounds(at + random.Int64N(end-start))
					if start != at || inStart != start || inEnd != end {
						t.Fatalf("%s from %s in %s: the periods around %v do not meet", unit, text, zone, time.Unix(0, at).UTC())
					}
					at = end
				}
			}
		}
	}
}

func TestWhatIsNoAnchor(t *testing.T) {
	month := calendar.New(calendar.Month, time.UTC)
	for _, text := range []string{"15", "20260115", "2026-02-30", "15.01.2026", "2026-01-15T10:00:00", "1768471200000", "-768471200", "soon"} {
		if _, ok := month.ParseAnchor(text); ok {
			t.Errorf("%q was taken for an anchor", text)
		}
	}
}
