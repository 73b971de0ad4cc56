package core

import (
	"log/slog"
	"sync"
	"time"
)

// journalPause is the least time between two messages of one kind about one policy.
const journalPause = int64(time.Minute)

// journal logs what traffic can cause, without letting traffic flood the log.
type journal struct {
	logger *slog.Logger
	clock  *timeline

	mu     sync.Mutex
	topics map[topic]*topicState
}

type topic struct{ policy, message string }

type topicState struct{ quietUntil, skipped int64 }

// due reports whether a message may be logged now, and how many were not since the last.
func (j *journal) due(about topic) (skipped int64, ok bool) {
	now := j.clock.Now()
	j.mu.Lock()
	defer j.mu.Unlock()
	state := j.topics[about]
	if state == nil {
		if j.topics == nil {
			j.topics = make(map[topic]*topicState)
		}
		state = new(topicState)
		j.topics[about] = state
	} else if now < state.quietUntil {
		state.skipped++
		return 0, false
	}
	skipped = state.skipped
	*state = topicState{quietUntil: now + journalPause}
	return skipped, true
}

func (j *journal) warn(policy, message string, args ...any) {
	skipped, ok := j.due(topic{policy, message})
	if !ok {
		return
	}
	var all []any
	if policy != "" {
		all = append(all, "policy", policy)
	}
	if skipped > 0 {
		all = append(all, "repeats", skipped)
	}
	j.logger.Warn(message, append(all, args...)...)
}
