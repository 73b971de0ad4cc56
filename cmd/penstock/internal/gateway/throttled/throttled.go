// Package throttled logs what traffic can cause, without letting traffic fill the log.
package throttled

import (
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// Log is for one kind of message. It writes at most one a minute. The zero Log is ready for use.
type Log struct {
	mu      sync.Mutex
	last    time.Time
	skipped int
}

// Warn writes the message, with the number of those that were left out since the last.
func (l *Log) Warn(logger *slog.Logger, message string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last) < time.Minute {
		l.skipped++
		return
	}
	if l.skipped > 0 {
		args = append(args, "repeats", l.skipped)
	}
	l.last, l.skipped = time.Now(), 0
	logger.Warn(message, args...)
}

// ServerLog returns an ErrorLog for an http.Server, which writes a line for each failed connection.
func ServerLog(logger *slog.Logger) *log.Logger {
	return log.New(&serverLog{logger: logger}, "", 0)
}

type serverLog struct {
	logger   *slog.Logger
	problems Log
}

func (l *serverLog) Write(line []byte) (int, error) {
	l.problems.Warn(l.logger, "penstock: the server reports a problem", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
