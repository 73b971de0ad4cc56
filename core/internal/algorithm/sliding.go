package algorithm

import (
	"cmp"
	"slices"
)

// A sliding window whose use all lies in its first segment needs no Log, so a
// key that is seen once costs no more than with any other algorithm.

func (r *Rule) advanceSliding(s *State, logs *Logs, now int64) {
	if s.Extra != 0 {
		r.expire(s, logs.of(s), now)
	} else if now-s.At >= r.Window {
		s.Used = 0
	}
	if s.Used == 0 {
		logs.Drop(s)
		*s = State{At: now}
	}
}

// expire drops the segments that have left the window. Debt spends each permit
// again at the instant it comes back.
func (r *Rule) expire(s *State, log *Log, now int64) {
	for len(log.Segments) > 0 && now-log.Segments[0].Start >= r.Window {
		if log.Debt > 0 {
			held := s.Used - log.Debt
			if laps := min((now-log.newest().Start)/r.Window, log.Debt/held); laps > 0 {
				for i := range log.Segments {
					log.Segments[i].Start += laps * r.Window
				}
				log.Debt -= laps * held
				s.Used -= laps * held
				continue
			}
		}
		oldest := log.Segments[0]
		log.Segments = log.Segments[1:]
		s.Used -= oldest.Permits
		if paid := min(log.Debt, oldest.Permits); paid > 0 {
			log.Debt -= paid
			log.add(oldest.Start+r.Window, paid)
		}
	}
}

func (r *Rule) takeSliding(s *State, logs *Logs, cost, now int64) Receipt {
	index, _ := mulDiv(max(now-s.At, 0), r.Segments, 0, r.Window)
	start := s.At
	if index > 0 || s.Extra != 0 {
		// Measured from the origin, so a window that does not divide evenly does not drift.
		offset, _ := mulDiv(index, r.Window, r.Segments-1, r.Segments)
		start = logs.open(s).add(s.At+offset, cost)
		if index >= r.Segments {
			s.At += index / r.Segments * r.Window
		}
	}
	s.Used += cost
	return Receipt{At: start}
}

func (r *Rule) untilSliding(s *State, logs *Logs, target, now int64) int64 {
	if s.Extra == 0 {
		return s.At + r.Window - now
	}
	log := logs.of(s)
	if target == 0 && log.Debt == 0 {
		return log.newest().Start + r.Window - now
	}
	// Permits come back in the order held, lap after lap while there is debt.
	laps, last := int64(0), s.Used-target-1
	if held := s.Used - log.Debt; last >= held {
		laps, last = last/held, last%held
	}
	i := 0
	for ; last >= log.Segments[i].Permits; i++ {
		last -= log.Segments[i].Permits
	}
	return min(log.Segments[i].Start+r.Window+r.windows(laps)-now, LongestWait)
}

func (r *Rule) refundSliding(s *State, logs *Logs, receipt Receipt, permits, now int64) {
	r.advanceSliding(s, logs, now)
	if s.Extra == 0 {
		if s.At == receipt.At {
			s.Used -= min(permits, s.Used)
		}
		return
	}
	log := logs.of(s)
	i, found := slices.BinarySearchFunc(log.Segments, receipt.At, func(seg Segment, start int64) int {
		return cmp.Compare(seg.Start, start)
	})
	if !found {
		return
	}
	fromDebt := min(permits, log.Debt)
	fromSegment := min(permits-fromDebt, log.Segments[i].Permits)
	log.Debt -= fromDebt
	log.Segments[i].Permits -= fromSegment
	s.Used -= fromDebt + fromSegment
	if log.Segments[i].Permits == 0 {
		log.Segments = slices.Delete(log.Segments, i, i+1)
	}
}
