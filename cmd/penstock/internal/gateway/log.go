package gateway

import (
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// throttledLog is for one kind of message that traffic can cause. It writes at most one a minute.
type throttledLog struct {
	mu      sync.Mutex
	last    time.Time
	skipped int
}

func (t *throttledLog) warn(logger *slog.Logger, message string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.last) < time.Minute {
		t.skipped++
		return
	}
	if t.skipped > 0 {
		args = append(args, "repeats", t.skipped)
	}
	t.last, t.skipped = time.Now(), 0
	logger.Warn(message, args...)
}

// libraryLog takes the messages of net/http, which writes one for each failed connection.
type libraryLog struct {
	logger   *slog.Logger
	source   string
	throttle throttledLog
}

func standardLogger(logger *slog.Logger, source string) *log.Logger {
	return log.New(&libraryLog{logger: logger, source: source}, "", 0)
}

func (l *libraryLog) Write(line []byte) (int, error) {
	l.throttle.warn(l.logger, "penstock: "+l.source+" reports a problem", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
