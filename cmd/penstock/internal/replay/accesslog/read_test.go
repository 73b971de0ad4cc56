package accesslog

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func lineAt(second int) string {
	return "192.0.2.1 - - [" + time.Unix(0, ten).UTC().Add(time.Duration(second)*time.Second).Format(commonLayout) + "] \"GET / HTTP/1.1\" 200 5\n"
}

// logOf has n lines, whose times are given by their index.
func logOf(n int, second func(i int) int) string {
	var log strings.Builder
	for i := range n {
		log.WriteString(lineAt(second(i)))
	}
	return log.String()
}

func readAll(t *testing.T, texts ...string) (entries []*Entry, s Summary, err error) {
	t.Helper()
	var logs []Log
	for i, text := range texts {
		logs = append(logs, Log{fmt.Sprint("log", i), strings.NewReader(text)})
	}
	s, err = Read(logs, Options{Reorder: DefaultReorder}, func(some []*Entry) error {
		entries = append(entries, some...)
		return nil
	})
	if !slices.IsSortedFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Time, b.Time) }) {
		t.Error("the entries are out of order")
	}
	return entries, s, err
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := logOf(3, func(i int) int { return i })
	want, _, _ := readAll(t, clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "UTF-16": utf16, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"no last line end": strings.TrimSpace(clean), "empty lines": clean + "\n \t\n", "NULs": "\x00\x00" + clean,
		"gzip": gzipped(clean), "joined gzip": gzipped(lineAt(0)) + gzipped("\ufeff"+lineAt(1)+lineAt(2)),
	} {
		var got []*Entry
		s, err := Read([]Log{{name, iotest.OneByteReader(strings.NewReader(text))}}, Options{}, func(all []*Entry) error {
			got = all
			return nil
		})
		if err != nil || s.Skipped.Count > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %d entries, %+v, %v", name, len(got), s.Skipped, err)
		}
	}
}

func TestSkippedLinesAreNumbered(t *testing.T) {
	long := strings.Repeat("x", 3*longestLine)
	entries, s, err := readAll(t, lineAt(0)+"\n"+long+"\n"+lineAt(1)+strings.Repeat("junk\n", 6)+long)
	if err != nil || len(entries) != 2 || s.Skipped.Count != 8 || len(s.Skipped.First) != examplesKept {
		t.Fatalf("%d entries, %+v, %v", len(entries), s.Skipped, err)
	}
	if want := []Line{{"log0", 3, errTooLong.Error(), ""}, {"log0", 5, errFormat.Error(), "junk"}}; !slices.Equal(s.Skipped.First[:2], want) {
		t.Errorf("got %+v", s.Skipped.First)
	}
}

func TestDamagedGzipIsAnError(t *testing.T) {
	whole := gzipped(logOf(1000, func(i int) int { return i }))
	if _, _, err := readAll(t, whole[:len(whole)/2]); err == nil || !strings.Contains(err.Error(), "log0 is damaged after line") {
		t.Errorf("got %v", err)
	}
}

const many = fewestHeld + 10*block

func TestLogsAreMergedByTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	from := func(start int) string {
		return logOf(many, func(i int) int { return start + i/500 + random.IntN(170) })
	}
	quiet := logOf(100, func(i int) int { return i * 60 })
	entries, s, err := readAll(t, from(5000), from(0), quiet, "", from(30))
	if err != nil || len(entries) != 3*many+100 || s.Late.Count > 0 {
		t.Errorf("%d entries, %+v, %v", len(entries), s.Late, err)
	}
}

func TestOneWildDateMakesNoOtherLineLate(t *testing.T) {
	entries, s, err := readAll(t, lineAt(1e9)+logOf(many, func(i int) int { return i })+lineAt(3))
	if err != nil || len(entries) != many+2 || s.Late.Count != 1 || s.Late.First[0].Number != many+2 || s.LateBy < time.Hour {
		t.Errorf("%d entries, %+v by %v, %v", len(entries), s.Late, s.LateBy, err)
	}
}

func TestLogsJoinedInTheWrongOrder(t *testing.T) {
	older := logOf(1000, func(i int) int { return i - 5000 })
	if entries, s, err := readAll(t, logOf(1000, func(i int) int { return i })+older); err != nil || len(entries) != 2000 || s.Late.Count > 0 {
		t.Errorf("short logs: %d entries, %+v, %v", len(entries), s.Late, err)
	}
	_, _, err := readAll(t, logOf(many, func(i int) int { return i })+older)
	if want := fmt.Sprintf("log0:%d: the log goes back in time", many+1); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("long logs: got %v, want %s", err, want)
	}
}

func TestEntriesAreHandedOnWhileTheLogIsRead(t *testing.T) {
	log := strings.NewReader(logOf(many, func(i int) int { return i }))
	_, err := Read([]Log{{"log", log}}, Options{Reorder: DefaultReorder}, func([]*Entry) error { return io.ErrClosedPipe })
	if !errors.Is(err, io.ErrClosedPipe) || log.Len() == 0 {
		t.Errorf("%v, with %d bytes unread", err, log.Len())
	}
}
