package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	longestLine = 1 << 20
	readSize    = 64 << 10
)

var errTooLong = fmt.Errorf("it is longer than %d MiB", longestLine>>20)

// Log is one log to read, plain or gzipped.
type Log struct {
	Name string
	io.Reader
}

// source is a Log that is being read.
type source struct {
	name  string
	lines *bufio.Scanner
	line  int64
	// tooLong says that the start of the present line was thrown away.
	tooLong bool
	// unterminated is how many of the next bytes are known to hold no line feed.
	unterminated int
	ended        bool

	// waiting is the first batch, read to find out when the log starts.
	waiting []timed
	// floor is a time before which the log is not expected to have any more entries.
	floor int64
}

func newSource(log Log) (*source, error) {
	buffered := bufio.NewReader(log)
	var text io.Reader = buffered
	if magic, err := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		text, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", log.Name, err)
		}
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", log.Name, err)
	}
	s := &source{name: log.Name, lines: bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))}
	s.lines.Buffer(make([]byte, readSize), 2*longestLine)
	s.lines.Split(s.split)
	return s, nil
}

// split ends lines at LF, CRLF or CR, and does not let a long one fill memory.
func (s *source) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := len(data)
	if at := bytes.IndexByte(data[s.unterminated:], '\n'); at >= 0 {
		end = s.unterminated + at
	}
	s.unterminated = 0
	if cr := bytes.IndexByte(data[:end], '\r'); cr >= 0 && cr < end-1 {
		s.unterminated = end - cr - 1
		return cr + 1, data[:cr], nil
	}
	switch {
	case end < len(data):
		return end + 1, data[:end], nil
	case atEOF && (end > 0 || s.tooLong):
		return end, data, nil
	case end > longestLine:
		s.tooLong = true
		return end, nil, nil
	}
	s.unterminated = end
	return 0, nil, nil
}

// next returns the next line that is not blank, or nil at the end.
func (s *source) next() (line []byte, tooLong bool) {
	for s.lines.Scan() {
		s.line++
		line = s.lines.Bytes()
		tooLong, s.tooLong = s.tooLong || len(line) > longestLine, false
		if tooLong {
			return []byte{}, true
		}
		line = trimLine(line)
		if len(line) > 0 {
			return line, false
		}
	}
	s.ended = true
	return nil, false
}

// trimLine allows for the BOM in the middle of logs that were joined, and the NULs that start one truncated under its writer.
func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimLeft(bytes.TrimPrefix(line, []byte("\ufeff")), "\x00"))
}
