package calendar

import (
	"testing"
	"time"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return location
}

func TestBounds(t *testing.T) {
	for _, test := range []struct {
		zone           string
		unit           Unit
		at, start, end string
	}{
		{"UTC", Month, "2028-02-29T12:00:00Z", "2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"},
		{"UTC", Week, "2027-01-03T23:59:59Z", "2026-12-28T00:00:00Z", "2027-01-04T00:00:00Z"},
		{"Asia/Kathmandu", Hour, "2027-01-01T10:10:00+05:45", "2027-01-01T10:00:00+05:45", "2027-01-01T11:00:00+05:45"},
		{"Europe/Berlin", Day, "2027-03-28T12:00:00+02:00", "2027-03-28T00:00:00+01:00", "2027-03-29T00:00:00+02:00"},
		{"Europe/Berlin", Hour, "2027-10-31T02:30:00+01:00", "2027-10-31T02:00:00+01:00", "2027-10-31T03:00:00+01:00"},
		// No midnight, and two of them.
		{"America/Sao_Paulo", Day, "2018-11-04T12:00:00-02:00", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"},
		{"America/Havana", Day, "2022-11-06T00:30:00-05:00", "2022-11-06T00:00:00-04:00", "2022-11-07T00:00:00-05:00"},
		// No 30 December.
		{"Pacific/Apia", Day, "2011-12-29T12:00:00-10:00", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
	} {
		instant := func(text string) int64 {
			parsed, err := time.Parse(time.RFC3339, text)
			if err != nil {
				t.Fatal(err)
			}
			return parsed.UnixNano()
		}
		start, end := New(test.unit, zone(t, test.zone)).Bounds(instant(test.at))
		if start != instant(test.start) || end != instant(test.end) {
			t.Errorf("%+v: got %v to %v", test, time.Unix(0, start).UTC(), time.Unix(0, end).UTC())
		}
	}
}

func TestPeriodsTileTime(t *testing.T) {
	for _, name := range []string{"America/St_Johns", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo", "America/Havana"} {
		for _, unit := range []Unit{Hour, Day, Week, Month} {
			// St John's changed its clocks at 00:01 until 2011; after 2037 zones follow a rule, not a table.
			for _, year := range []int{2010, 2027, 2040} {
				c := New(unit, zone(t, name))
				_, at := c.Bounds(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
				for last := at + int64(370*24*time.Hour); at < last; {
					start, end := c.Bounds(at)
					if from, to := c.Bounds(end - 1); start != at || end <= start || from != start || to != end {
						t.Fatalf("%s by the %s, at %v: got %d to %d, and %d to %d at its end", name, unit, time.Unix(0, at).UTC(), start, end, from, to)
					}
					at = end
				}
			}
		}
	}
}
