package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
)

// maxNameBytes is above the longest name that this package looks for, even with every letter escaped.
const maxNameBytes = 256

var errMalformed = errors.New("malformed JSON")

// scanner walks through JSON in constant memory. A decoder would hold each string
// whole, and an image in a prompt or an answer is one string of many megabytes.
// The scanner finds where values begin and end; it does not check what is inside them.
type scanner struct{ *bufio.Reader }

// members reads an object. For each member it calls visit, which must read the value.
// Everything else passes to echo: braces, commas, names and white space.
func (s scanner) members(echo io.Writer, visit func(name string) error) error {
	if err := s.expect(echo, '{'); err != nil {
		return err
	}
	for first := true; ; first = false {
		next, err := s.space(echo)
		if err != nil {
			return err
		}
		if next == '}' {
			return s.expect(echo, '}')
		}
		if !first {
			if err := s.expect(echo, ','); err != nil {
				return err
			}
		}
		name, err := s.name(echo)
		if err != nil {
			return err
		}
		if err := visit(name); err != nil {
			return err
		}
	}
}

// name reads a member up to its value. A name that is too long is returned as "".
func (s scanner) name(echo io.Writer) (string, error) {
	next, err := s.space(echo)
	if err != nil || next != '"' {
		return "", cmp.Or(err, errMalformed)
	}
	quoted := clipped{limit: maxNameBytes}
	if err := s.text(io.MultiWriter(echo, &quoted)); err != nil {
		return "", err
	}
	if err := s.expect(echo, ':'); err != nil {
		return "", err
	}
	if _, err := s.space(echo); err != nil {
		return "", err
	}
	if !bytes.ContainsRune(quoted.kept, '\\') {
		return string(bytes.Trim(quoted.kept, `"`)), nil
	}
	var name string
	_ = json.Unmarshal(quoted.kept, &name) // one that is clipped or badly escaped is none that matters
	return name, nil
}

// value copies one value.
func (s scanner) value(to io.Writer) error {
	for depth := 0; ; {
		stops := `"{}[]`
		if depth == 0 {
			stops = "\"{}[], \t\r\n" // the last five end a number or a word
		}
		next, err := s.until(to, stops)
		switch {
		case err != nil:
			return err
		case next == '"':
			err = s.text(to)
		case next == '{' || next == '[':
			depth++
			err = s.copy(to, 1)
		case depth == 0:
			return nil
		default:
			depth--
			err = s.copy(to, 1)
		}
		if err != nil || depth == 0 {
			return err
		}
	}
}

// text copies a string, with its quotes.
func (s scanner) text(to io.Writer) error {
	if err := s.copy(to, 1); err != nil {
		return err
	}
	for {
		next, err := s.until(to, `"\`)
		if err != nil {
			return err
		}
		if next == '"' {
			return s.copy(to, 1)
		}
		if err := s.copy(to, len(`\"`)); err != nil {
			return err
		}
	}
}

// expect copies white space and one given byte.
func (s scanner) expect(to io.Writer, want byte) error {
	next, err := s.space(to)
	if err != nil || next != want {
		return cmp.Or(err, errMalformed)
	}
	return s.copy(to, 1)
}

// space copies white space, and returns the byte after it without reading that.
func (s scanner) space(to io.Writer) (byte, error) {
	return s.copyUpTo(to, func(p []byte) int { return len(p) - len(bytes.TrimLeft(p, " \t\r\n")) })
}

// until copies up to one of the stops, and returns it without reading it.
func (s scanner) until(to io.Writer, stops string) (byte, error) {
	return s.copyUpTo(to, func(p []byte) int {
		if at := bytes.IndexAny(p, stops); at >= 0 {
			return at
		}
		return len(p)
	})
}

// copyUpTo copies until span, which measures how much of a text is to be copied, leaves something over.
func (s scanner) copyUpTo(to io.Writer, span func([]byte) int) (byte, error) {
	for {
		if _, err := s.Peek(1); err != nil {
			return 0, err
		}
		ahead, _ := s.Peek(s.Buffered())
		n := span(ahead)
		if err := s.copy(to, n); err != nil {
			return 0, err
		}
		if n < len(ahead) {
			return ahead[n], nil
		}
	}
}

// copy copies n bytes, which must fit the buffer.
func (s scanner) copy(to io.Writer, n int) error {
	p, err := s.Peek(n)
	if err != nil {
		return err
	}
	_, _ = s.Discard(n) // they are in the buffer
	_, err = to.Write(p)
	return err
}

// clipped keeps the beginning of what is written to it.
type clipped struct {
	kept  []byte
	limit int
}

func (c *clipped) Write(p []byte) (int, error) {
	c.kept = append(c.kept, p[:min(len(p), c.limit-len(c.kept))]...)
	return len(p), nil
}
