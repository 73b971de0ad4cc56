package body

import "time"

// A body drips if it takes longer than patience for any leastProgress bytes, or for its end.
// That is noticed up to one tick early.
const (
	patience      = 15 * time.Second
	leastProgress = 16 << 10
	tick          = time.Second
)

// deadline is counted in the ticks of a timer that runs on from one body to the next, and
// stops when it finds none. Starting and stopping one for each login would cost more than its policy.
type deadline struct {
	isTicking, isPaused bool
	// ticksWithout counts the ticks since the data had lengthAtProgress bytes.
	ticksWithout, lengthAtProgress int
}

// startDeadline needs the lock.
func (p *Peeker) startDeadline() {
	if !p.isTicking {
		time.AfterFunc(tick, p.onTick)
	}
	p.deadline = deadline{isTicking: true}
}

// pauseDeadline stops the count, or starts it afresh. It reports false if the deadline has passed.
func (p *Peeker) pauseDeadline(paused bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isPaused, p.ticksWithout = paused, 0
	return p.sender != nil
}

func (p *Peeker) onTick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isPaused {
		p.ticksWithout++
	}
	if p.sender != nil && p.ticksWithout >= int(patience/tick) {
		p.sender.Interrupt()
		if _, returnsAtOnce := p.sender.(*resumable); !returnsAtOnce {
			p.endLocked()
		}
	}
	p.isTicking = p.sender != nil
	if p.isTicking {
		time.AfterFunc(tick, p.onTick)
	}
}
