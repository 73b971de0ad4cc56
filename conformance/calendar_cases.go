package conformance

import (
	"time"
	_ "time/tzdata" // the cases must not depend on the machine's zones

	"github.com/penstock-go/penstock/core"
)

// lasts checks that a quota which is used up at start returns after each of the lengths in turn.
func lasts(period, zone, start string, lengths ...time.Duration) func(*world) {
	return func(w *world) {
		w.startAt(start)
		w.serve(calendar("p", 2, period, zone), everywhere("p"))
		a := w.get("/a")
		for _, length := range lengths {
			a.hasLeft(2).retryAfter(length).resetsIn(length)
			w.advance(length - time.Second)
			a.refused().retryAfter(time.Second)
			w.advance(time.Second)
		}
		a.passes()
	}
}

var calendarCases = []Case{
	{"a month ends at midnight, however late it was begun", func(w *world) {
		w.startAt("2027-01-31T23:59:00Z")
		w.serve(policy("p", "fixed_window", 2, `calendar = "month"`, `scope = "instance"`), everywhere("p"))
		w.get("/a").hasLeft(2).retryAfter(time.Minute)
		w.advance(time.Minute)
		w.get("/a").hasLeft(2).retryAfter(28 * day)
	}},
	{"February has a leap day", lasts("month", "UTC", "2027-12-31T00:00:00Z", day, 31*day, 29*day, 31*day)},
	{"a leap day is a day", lasts("day", "Asia/Tokyo", "2028-02-28T23:00:00+09:00", time.Hour, day, day)},
	{"the day on which clocks go forward is short", lasts("day", "America/New_York", "2027-03-13T12:00:00-05:00", 12*time.Hour, 23*time.Hour, day)},
	{"the day on which clocks go back is long", lasts("day", "Europe/Berlin", "2027-10-30T12:00:00+02:00", 12*time.Hour, 25*time.Hour, day)},
	{"a day may have no midnight", lasts("day", "America/Havana", "2027-03-13T12:00:00-05:00", 12*time.Hour, 23*time.Hour, day)},
	{"a day may have two midnights", lasts("day", "America/Havana", "2027-11-06T12:00:00-04:00", 12*time.Hour, 25*time.Hour, day)},
	{"an hour that comes twice is two hours", lasts("hour", "America/New_York", "2027-11-07T00:30:00-04:00", 30*time.Minute, time.Hour, time.Hour, time.Hour)},
	{"an hour follows a zone that is off the hour", lasts("hour", "Asia/Kathmandu", "2027-01-01T00:00:00Z", 15*time.Minute, time.Hour)},
	{"a week starts on Monday", lasts("week", "Europe/London", "2027-03-21T12:00:00Z", 12*time.Hour, 7*day-time.Hour, 7*day)},
	{"a month follows its zone", lasts("month", "Australia/Sydney", "2027-03-31T23:00:00+11:00", time.Hour, 30*day+time.Hour)},
	{"a minute follows the clock", lasts("minute", "UTC", "2027-01-01T00:00:45Z", 15*time.Second, time.Minute)},
	{"debt is paid off by the months that follow", func(w *world) {
		w.serve(calendar("p", 10, "month", "UTC", "estimate = 1"), everywhere("p"))
		w.get("/a").settling("p", 24).passes()
		w.get("/a").refused().retryAfter((31 + 28) * day)
		w.advance((31 + 28) * day)
		w.get("/a").passes().remaining(5)
	}},
	{"a usage page reads the quota", func(w *world) {
		w.startAt("2027-03-10T12:00:00Z")
		w.app.Use[0].Admission = true
		w.serve(calendar("p", 10, "month", "Europe/Berlin", tier("premium", isPremium, "limit = 100")), everywhere("p"))
		use := w.usage(w.get("/a").as("ann").claiming("plan", "premium").times(3).passes().visit.given(), "p")
		equal(w, "the tier", use.Tier, "premium")
		equal(w, "limit, used and available", [3]int64{use.Limit, use.Used, use.Available}, [3]int64{100, 3, 97})
		equal(w, "the reset", use.ResetAt.UTC(), w.instant("2027-03-31T22:00:00Z"))
	}},
	{"a usage page outside the quota reads it when it is used up", func(w *world) {
		w.serve(calendar("p", 2, "month", "UTC", "key = user"), everywhere("p"))
		w.get("/a").as("ann").hasLeft(2)
		budget, err := w.engine.Budget("p", core.Caller{User: "ann"})
		w.must(err)
		use, err := budget.Stats()
		w.must(err)
		equal(w, "limit, used and available", [3]int64{use.Limit, use.Used, use.Available}, [3]int64{2, 2, 0})
	}},
}
