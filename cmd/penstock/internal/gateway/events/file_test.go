package events

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
)

// disk takes bytes until it is full.
type disk struct {
	text strings.Builder
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	d.room -= n
	d.text.Write(p[:n])
	if n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func (d *disk) Close() error { return nil }

func fileOn(d *disk, log io.Writer) *File {
	return &File{to: d, logger: slog.New(slog.NewTextHandler(log, nil))}
}

func TestLinesOutlastAFullDisk(t *testing.T) {
	d := &disk{room: len(`"one"` + "\n" + `"t`)}
	f := fileOn(d, io.Discard)
	for _, event := range []string{"one", "two", "three"} {
		f.write(event)
	}
	if !f.Failing() {
		t.Error("a full disk is not reported")
	}
	d.room = 100
	f.write("four")
	if got, want := d.text.String(), "\"one\"\n\"two\"\n\"three\"\n\"four\"\n"; got != want || f.Failing() {
		t.Errorf("the file has %q, want %q; failing is %v", got, want, f.Failing())
	}
}

func TestLinesPastTheBoundAreCountedAsLost(t *testing.T) {
	var log strings.Builder
	d := new(disk)
	f := fileOn(d, &log)
	for range 20 {
		f.write(strings.Repeat("x", maxUnwrittenBytes/16))
	}
	d.room = 2 * maxUnwrittenBytes
	f.write("next")
	if lines := strings.Count(d.text.String(), "\n"); lines != 16+1 || !strings.Contains(log.String(), "lost=4") {
		t.Errorf("the file has %d lines, and the log:\n%s", lines, &log)
	}
}

func TestCloseSaysWhatIsLost(t *testing.T) {
	f := fileOn(new(disk), io.Discard)
	f.write("one")
	f.write("two")
	if err := f.Close(); err == nil || !strings.Contains(err.Error(), "2 events are lost") {
		t.Errorf("Close returned %v", err)
	}
}
