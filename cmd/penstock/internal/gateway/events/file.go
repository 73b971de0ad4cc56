package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
)

// maxUnwrittenBytes bounds the lines that are kept while the file cannot be written.
const maxUnwrittenBytes = 16 << 20

// File appends events to a file. Each is written at once, so a crash of the gateway loses none.
type File struct {
	open   func() (io.WriteCloser, error)
	logger *slog.Logger

	mu sync.Mutex
	to io.WriteCloser
	// unwritten is what the file has not taken yet. It may begin in the middle of a line.
	unwritten []byte
	lost      int
	failures  throttled.Log
}

// Open creates the file if it is missing. Only its owner may read it, as keys name callers.
func Open(path string, logger *slog.Logger) (*File, error) {
	f := &File{logger: logger}
	f.open = func() (io.WriteCloser, error) { return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) }
	var err error
	f.to, err = f.open()
	return f, err
}

func (f *File) write(event any) {
	line, _ := json.Marshal(event) // it has only texts, whole numbers and the present time
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.unwritten) >= maxUnwrittenBytes {
		_ = f.flush() // to make room, if the file works again
	}
	if len(f.unwritten) >= maxUnwrittenBytes {
		f.lost++
	} else {
		f.unwritten = append(append(f.unwritten, line...), '\n')
	}
	if err := f.flush(); err != nil {
		f.failures.Warn(f.logger, "penstock: events cannot be written", "error", err, "kept_bytes", len(f.unwritten), "lost", f.lost)
	}
}

func (f *File) flush() error {
	if len(f.unwritten) == 0 {
		return nil
	}
	n, err := f.to.Write(f.unwritten)
	f.unwritten = f.unwritten[n:]
	if err != nil {
		return err
	}
	f.unwritten = nil
	if f.lost > 0 {
		f.logger.Error("penstock: events can be written again, but some were lost", "lost", f.lost)
		f.lost = 0
	}
	return nil
}

// Failing reports whether some events are waiting for the file to take them.
func (f *File) Failing() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.flush() != nil
}

// Reopen lets go of a file that has been renamed, and starts a new one. If that fails, the old one stays.
func (f *File) Reopen() error {
	next, err := f.open()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.flush() // what it does not take goes to the new file
	old := f.to
	f.to = next
	return errors.Join(old.Close(), f.flush())
}

// Close returns an error if some events never reached the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.flush()
	if err != nil {
		err = fmt.Errorf("%d events are lost: %w", f.lost+bytes.Count(f.unwritten, []byte("\n")), err)
	}
	return errors.Join(err, f.to.Close())
}
