package outagetest

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/redistest"
)

func TestReloadDuringAnOutageFreesNobody(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{
		"edited key":   policy("quota", 10, monthly, "key = trim(user)"),
		"renamed":      policy("plan", 10, monthly, "key = user", `previously = "quota"`),
		"added policy": policy("quota", 10, monthly, "key = user") + "policy \"other\" {\nlimit = 5\n" + monthly + "\n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			onEachClock(t, func(t *testing.T, f *fleet) {
				proxy := f.Proxy()
				in := f.start(proxy.URL(), policy("quota", 10, monthly, "key = user"))
				must(t, in.budget("quota", "bob").Override(20, time.Now().AddDate(100, 0, 0)))
				in.admit("ann", 10)
				in.admit("bob", 15)
				expect(t, "use before", in.used("quota", "ann")+in.used("quota", "bob"), 25)
				proxy.Down()
				must(t, in.Reload(parse(t, next)))
				expect(t, "admitted of a caller who is used up", in.admit("ann", 10), 0)
				expect(t, "admitted under an override", in.admit("bob", 10), 5)
			})
		})
	}
}

func TestEditedPolicyThatStartsInAnOutageRecordsItsUse(t *testing.T) {
	t.Parallel()
	for name, algorithm := range algorithms {
		t.Run(name, func(t *testing.T) {
			onEachClock(t, func(t *testing.T, f *fleet) {
				old := f.start(f.URL(), policy("quota", 100, algorithm, "key = user"))
				old.admit("ann", 10)
				proxy := f.Proxy()
				proxy.Down()
				edited := f.start(proxy.URL(), policy("quota", 100, algorithm, "key = trim(user)"))
				expect(t, "admitted in the outage", edited.admit("ann", 30), 30)
				proxy.Up()
				expect(t, "admitted as it ends", edited.admit("ann", 5), 5)
				redistest.Eventually(t, "the use is recorded", func() bool { return edited.used("quota", "ann") >= 45 })
				expect(t, "use", old.used("quota", "ann"), 45)
			})
		})
	}
}

func TestKeyEditAfterAFlushKeepsTheCount(t *testing.T) {
	onEachClock(t, func(t *testing.T, f *fleet) {
		old := f.start(f.URL(), policy("quota", 10, monthly, "key = user"))
		old.admit("ann", 10)
		expect(t, "use", old.used("quota", "ann"), 10)
		f.Do("flushall")
		expect(t, "restored use", old.used("quota", "ann"), 10)
		f.awaitNames()
		edited := f.start(f.URL(), policy("quota", 10, monthly, "key = trim(user)"))
		expect(t, "use under the edited key", edited.used("quota", "ann"), 10)
	})
}

func TestTwoVersionsAdmitNoMoreThanTheLooser(t *testing.T) {
	t.Parallel()
	const slidingMinute = "algorithm = \"sliding_window\"\nwindow = \"1m\""
	const bucketMinute = "algorithm = \"token_bucket\"\nrefill = 1\nperiod = \"1m\""
	for name, test := range map[string]struct {
		long, short string
		shortLimit  int
		admitted    int
	}{
		// The short version admits its limit in each of the ten minutes, and the long one what the first leaves of 100.
		"sliding windows":           {algorithms["sliding"], slidingMinute, 1, 109},
		"sliding windows, the same": {algorithms["sliding"], slidingMinute, 100, 1000},
		"buckets":                   {algorithms["bucket"], bucketMinute, 100, 109},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := manualFleet(t)
			long := f.start(f.URL(), policy("quota", 100, test.long, "key = user"))
			short := f.start(f.URL(), policy("quota", test.shortLimit, test.short, "key = user"))
			admitted := 0
			for range 10 {
				f.clock.Advance(61 * time.Second)
				for _, in := range []*instance{short, long} {
					in.used("quota", "ann") // from which it goes on if a busy machine makes Redis late
					admitted += in.admit("ann", 101)
					in.used("quota", "ann")
				}
			}
			expect(t, "admitted", admitted, test.admitted)
			if test.short == slidingMinute {
				expect(t, "use in the hour", long.used("quota", "ann"), int64(admitted))
				f.clock.Advance(time.Minute)
				expect(t, "use in the minute", short.used("quota", "ann"), 0)
				must(t, short.budget("quota", "ann").Reset())
				expect(t, "use in the hour after a reset", long.used("quota", "ann"), 0)
			}
		})
	}
}

func TestRenamingAfterAnEmptyRestartKeepsTheCount(t *testing.T) {
	onEachClock(t, func(t *testing.T, f *fleet) {
		old := f.start(f.URL(), policy("quota", 100, monthly, "key = user"))
		old.admit("ann", 20)
		expect(t, "use", old.used("quota", "ann"), 20)
		f.Kill()
		old.admit("ann", 5)
		f.Restart()
		must(t, old.store.Drain(t.Context()))
		f.awaitNames()
		renamed := f.start(f.URL(), policy("plan", 100, monthly, "key = trim(user)", `previously = "quota"`))
		expect(t, "use under the new name", renamed.used("plan", "ann"), 25)
	})
}

// awaitNames waits until Redis has the names under which policies are counted.
func (f *fleet) awaitNames() {
	redistest.Eventually(f.t, "the policies' names are back", func() bool {
		exists, _ := f.Do("exists", "penstock:v1:test:{mi}:list:policies").Bool()
		return exists
	})
}
