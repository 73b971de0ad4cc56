package algorithm

import "github.com/penstock-go/penstock/core/internal/calendar"

// A window that was opened under an anchor has to run to its end, even if the next
// request has another anchor or none. So its State must say when that is, and has no
// room for one more number. Its At is therefore its end less one average period, which
// is near its start, plus a microsecond. Other periods start on a whole second.

const (
	second       = 1e9
	anchoredMark = 1e3
)

func isAnchored(at int64) bool { return at%second == anchoredMark }

// SetAnchor moves the start of a calendar's periods. The zero Anchor puts it back.
func (r *Rule) SetAnchor(anchor calendar.Anchor) {
	r.Anchored = nil
	if anchor != (calendar.Anchor{}) {
		r.Anchored = r.Calendar.From(anchor)
	}
}

// periods is the calendar that new windows follow.
func (r *Rule) periods() *calendar.Calendar {
	if r.Anchored != nil {
		return r.Anchored
	}
	return r.Calendar
}

// opening is the At of a calendar's window that opens now.
func (r *Rule) opening(now int64) int64 {
	start, end := r.periods().Current(now)
	if r.Anchored == nil {
		return start
	}
	return end - r.Window + anchoredMark
}

// FreshEnd is the end of a calendar's window that opens now.
func (r *Rule) FreshEnd(now int64) int64 {
	_, end := r.periods().Current(now)
	return end
}

// PeriodEnd returns the end of a calendar's period that is known to lie within some
// seconds of an instant. at is that of the key's State.
func (r *Rule) PeriodEnd(at, about int64) int64 {
	const minute = 60 * second
	if !isAnchored(at) {
		return (about + minute/2) / minute * minute
	}
	past := r.WindowEnd(at) % minute
	return (about-past+minute/2)/minute*minute + past
}
