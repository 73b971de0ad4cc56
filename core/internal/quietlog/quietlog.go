// Package quietlog logs what traffic can cause, without letting traffic flood the log.
package quietlog

import (
	"log/slog"
	"maps"
	"sync"
	"time"
)

const (
	// pause is the least time between two messages of one kind about one policy.
	pause = int64(time.Minute)
	// manyTopics is where forgetting begins. Only reloads that keep renaming policies get there.
	manyTopics = 4096
)

// Log is safe for concurrent use.
type Log struct {
	// Logger takes the messages that need no holding back.
	Logger *slog.Logger
	now    func() int64

	mu     sync.Mutex
	topics map[topic]*silence
}

type topic struct{ policy, message string }

type silence struct{ until, skipped int64 }

// New returns a log that tells the time, in nanoseconds, by now.
func New(logger *slog.Logger, now func() int64) *Log {
	return &Log{Logger: logger, now: now, topics: make(map[topic]*silence)}
}

// Warn logs a message, unless it did so for the same policy in the last minute. The policy may be "".
func (l *Log) Warn(policy, message string, args ...any) {
	if all, due := l.prepare(topic{policy, message}, args); due {
		l.Logger.Warn(message, all...)
	}
}

// Error is Warn at the level of errors.
func (l *Log) Error(policy, message string, args ...any) {
	if all, due := l.prepare(topic{policy, message}, args); due {
		l.Logger.Error(message, all...)
	}
}

// prepare reports whether a message may be logged now, and completes its attributes.
func (l *Log) prepare(about topic, args []any) (all []any, due bool) {
	skipped, due := l.begin(about)
	if !due {
		return nil, false
	}
	if about.policy != "" {
		all = append(all, "policy", about.policy)
	}
	if skipped > 0 {
		all = append(all, "repeats", skipped)
	}
	return append(all, args...), true
}

// begin starts a topic's next silence if the last is over, and says how many messages that one swallowed.
func (l *Log) begin(about topic) (skipped int64, due bool) {
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.topics[about]; last != nil {
		if now < last.until {
			last.skipped++
			return 0, false
		}
		skipped = last.skipped
	}
	if len(l.topics) >= manyTopics {
		maps.DeleteFunc(l.topics, func(_ topic, s *silence) bool { return s.until <= now })
	}
	l.topics[about] = &silence{until: now + pause}
	return skipped, true
}
