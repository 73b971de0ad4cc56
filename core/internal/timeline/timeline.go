// Package timeline gives an engine its time.
//
// An instant is the Unix time in nanoseconds at the engine's start, plus what the
// monotonic clock has counted since. So setting the system's clock frees nobody.
package timeline

import (
	"sync/atomic"
	"time"
)

// Clock is a replacement for the system's clock, as in tests.
type Clock interface {
	Now() time.Time
	At(t time.Time, f func()) (stop func())
}

// Timeline is safe for concurrent use.
type Timeline struct {
	custom Clock // nil for the system's clock
	// since is time.Since on that clock.
	since  func(time.Time) time.Duration
	start  time.Time
	origin int64 // the instant of start
	// skew is how far the system's clock has been set since the start.
	skew atomic.Int64
}

// New starts a timeline on a clock, or on the system's if that is nil.
func New(custom Clock) *Timeline {
	t := &Timeline{custom: custom, since: time.Since, start: time.Now()}
	if custom != nil {
		t.start = custom.Now()
		t.since = func(then time.Time) time.Duration { return custom.Now().Sub(then) }
	}
	// UnixNano overflows far outside these years, and a manual clock may start at the zero Time.
	if year := t.start.Year(); year >= 1970 && year < 2150 {
		t.origin = t.start.UnixNano()
	}
	return t
}

// IsManual reports whether the clock is a replacement for the system's.
func (t *Timeline) IsManual() bool { return t.custom != nil }

// Now is the present instant. It reads only the monotonic clock, which costs half of what time.Now does.
func (t *Timeline) Now() int64 {
	return t.origin + int64(t.since(t.start))
}

// At calls f from another goroutine once the instant has come.
func (t *Timeline) At(instant int64, f func()) (stop func()) {
	if t.custom != nil {
		return t.custom.At(t.start.Add(time.Duration(instant-t.origin)), f)
	}
	timer := time.AfterFunc(time.Duration(instant-t.Now()), f)
	return func() { timer.Stop() }
}

// Wall turns the present instant into what the wall clock shows, which calendars follow.
func (t *Timeline) Wall(now int64) int64 {
	if t.custom != nil {
		return now
	}
	return time.Now().UnixNano()
}

// Resync notices that the system's clock was set, or that the machine slept.
func (t *Timeline) Resync() {
	if t.custom != nil {
		return
	}
	now := time.Now()
	t.skew.Store(now.UnixNano() - t.origin - int64(now.Sub(t.start)))
}

// Unix turns an instant into Unix nanoseconds, as of the latest Resync.
func (t *Timeline) Unix(instant int64) int64 { return instant + t.skew.Load() }

// Time turns an instant into a time for people to read.
func (t *Timeline) Time(instant int64) time.Time { return t.FromUnix(t.Unix(instant)) }

// FromUnix turns the result of Unix into a time in the clock's own location.
func (t *Timeline) FromUnix(nanoseconds int64) time.Time {
	return t.start.Round(0).Add(time.Duration(nanoseconds - t.origin))
}

// StoreTime is the time at which a store is to decide. It is zero unless the
// clock is a custom one, because a fleet should go by the store's own clock.
func (t *Timeline) StoreTime(now int64) time.Time {
	if t.custom == nil {
		return time.Time{}
	}
	return time.Unix(0, now)
}
