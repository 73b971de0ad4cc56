package core

import (
	"sync/atomic"
	"time"
)

// timeline is an engine's time: Unix nanoseconds at its start, moving on with
// the monotonic clock, so that setting the system's clock frees nobody.
type timeline struct {
	custom Clock // nil for the system's
	start  time.Time
	origin int64
	// skew is how far the system's clock has been set since the start.
	skew atomic.Int64
}

func (t *timeline) init(custom Clock) {
	t.custom, t.start = custom, time.Now()
	if custom != nil {
		t.start = custom.Now()
	}
	// UnixNano means nothing far outside these years; a manual clock may start at the zero Time.
	if year := t.start.Year(); year >= 1970 && year < 2150 {
		t.origin = t.start.UnixNano()
	}
}

// Now reads only the monotonic clock, which costs half of what time.Now does.
func (t *timeline) Now() int64 {
	if t.custom != nil {
		return t.origin + int64(t.custom.Now().Sub(t.start))
	}
	return t.origin + int64(time.Since(t.start))
}

func (t *timeline) At(instant int64, f func()) (stop func()) {
	if t.custom != nil {
		return t.custom.At(t.start.Add(time.Duration(instant-t.origin)), f)
	}
	timer := time.AfterFunc(time.Duration(instant-t.Now()), f)
	return func() { timer.Stop() }
}

// wall is now as calendars see it.
func (t *timeline) wall(now int64) int64 {
	if t.custom != nil {
		return now
	}
	return time.Now().UnixNano()
}

// resync notices that the system's clock was set, or the machine slept.
func (t *timeline) resync() {
	if t.custom == nil {
		now := time.Now()
		t.skew.Store(now.UnixNano() - t.origin - int64(now.Sub(t.start)))
	}
}

func (t *timeline) time(instant int64) time.Time { return t.wallTime(instant + t.skew.Load()) }

func (t *timeline) wallTime(unixNanos int64) time.Time {
	return t.start.Round(0).Add(time.Duration(unixNanos - t.origin))
}

// storeTime is the time to decide a store's ops at: zero for its own.
func (t *timeline) storeTime(now int64) time.Time {
	if t.custom == nil {
		return time.Time{}
	}
	return time.Unix(0, now)
}
