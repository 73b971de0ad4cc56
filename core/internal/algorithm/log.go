package algorithm

// Segment is the permits granted in one segment of a sliding window.
type Segment struct{ Start, Permits int64 }

// Log is a sliding window's use: its segments that hold any, oldest first, and its debt.
type Log struct {
	Segments []Segment
	Debt     int64
}

func (l *Log) newest() *Segment { return &l.Segments[len(l.Segments)-1] }

// add returns the start of the segment that took the permits, which is never
// older than the newest.
func (l *Log) add(start, permits int64) int64 {
	if len(l.Segments) > 0 && l.newest().Start >= start {
		l.newest().Permits += permits
	} else {
		l.Segments = append(l.Segments, Segment{start, permits})
	}
	return l.newest().Start
}

// Logs holds the Log of many keys, so that a State needs no pointer. A State
// refers to its Log by position, counted from 1. Only sliding windows have one.
type Logs struct {
	logs []Log
	free []int64
}

func (l *Logs) of(s *State) *Log { return &l.logs[s.Extra-1] }

func (l *Logs) open(s *State) *Log {
	if s.Extra == 0 {
		l.Attach(s, Log{Segments: append(make([]Segment, 0, 2), Segment{s.At, s.Used})})
	}
	return l.of(s)
}

// Attach gives a sliding window's state that has no Log this one.
func (l *Logs) Attach(s *State, log Log) {
	if n := len(l.free); n > 0 {
		s.Extra, l.free = l.free[n-1], l.free[:n-1]
		*l.of(s) = log
		return
	}
	l.logs = append(l.logs, log)
	s.Extra = int64(len(l.logs))
}

// Drop frees the Log of a sliding window's state, if it has one.
func (l *Logs) Drop(s *State) {
	if s.Extra != 0 {
		*l.of(s) = Log{}
		l.free = append(l.free, s.Extra)
		s.Extra = 0
	}
}

// MoveTo hands the Log of a sliding window's state, if it has one, to other.
func (l *Logs) MoveTo(other *Logs, s *State) {
	if s.Extra != 0 {
		other.Attach(s, *l.of(s))
	}
}
