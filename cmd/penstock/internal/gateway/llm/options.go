package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"
)

// maxPartBytes bounds what an edit holds at once: a member's name with the white space around it, or the options.
const maxPartBytes = 64 << 10

const byteOrderMark = "\ufeff"

// includeUsage copies a request's JSON, with stream_options.include_usage set if it asks for
// a stream. It reports whether the caller had not asked for the usage.
//
// Parsers differ in which of two members they take and in whether case matters, so
// every spelling of the two names is looked at.
func includeUsage(out io.Writer, body io.Reader) (uninvited bool, err error) {
	s := scanner{bufio.NewReader(body)}
	start, _ := s.Peek(len(byteOrderMark))
	switch {
	case string(start) == byteOrderMark:
		_ = s.copy(out, len(start)) // a failure shows again with the next write
	case isForm(start):
		_, err := s.WriteTo(out)
		return false, err
	}
	e := &edit{in: s, out: out, lead: clipped{limit: maxPartBytes}}
	if err := s.members(&e.lead, e.member); err != nil {
		return false, notJSON(err)
	}
	if err := e.finish(); err != nil {
		return false, err
	}
	if _, err := s.space(out); !errors.Is(err, io.EOF) {
		return false, notJSON(cmp.Or(err, errMalformed))
	}
	return e.streams && !e.invited, nil
}

// isForm reports whether a body begins as a form does, and as no JSON object does in any encoding.
func isForm(start []byte) bool {
	return len(start) > 0 && (start[0] == '-' || ('a' <= start[0] && start[0] <= 'z'))
}

func notJSON(err error) error {
	if errors.Is(err, errMalformed) || errors.Is(err, io.EOF) {
		return ErrNotJSON
	}
	return err
}

// edit is the state of includeUsage.
type edit struct {
	in  scanner
	out io.Writer
	// lead is what has been read since the last value: a brace or comma, and a name.
	lead clipped
	// begun says that the copy has a member, and included that it has stream_options under exactly that name.
	begun, included bool
	// streams says that the caller asks for a stream, and invited that it asks for the usage too.
	streams, invited bool
}

func (e *edit) member(name string) error {
	if strings.EqualFold(name, "stream_options") {
		return e.options(name)
	}
	if err := e.writeLead(); err != nil {
		return err
	}
	if !strings.EqualFold(name, "stream") {
		return e.in.value(e.out)
	}
	value := clipped{limit: maxNameBytes}
	err := e.in.value(io.MultiWriter(e.out, &value))
	if text := string(value.kept); text != "false" && text != "null" {
		e.streams = true // some servers take "true" or 1 for true
	}
	return err
}

func (e *edit) options(name string) error {
	value := clipped{limit: maxPartBytes}
	if err := e.in.value(&value); err != nil {
		return err
	}
	var options map[string]json.RawMessage
	if err := json.Unmarshal(value.kept, &options); err != nil {
		return errMalformed
	}
	if options == nil {
		// OpenAI refuses options without a stream, and only the end tells whether there is one.
		e.lead.kept = nil
		return nil
	}
	e.invited = e.invited || string(options["include_usage"]) == "true"
	e.included = e.included || name == "stream_options"
	maps.DeleteFunc(options, func(name string, _ json.RawMessage) bool { return strings.EqualFold(name, "include_usage") })
	options["include_usage"] = []byte("true")
	text, _ := json.Marshal(options) // its parts have just been parsed
	if err := e.writeLead(); err != nil {
		return err
	}
	_, err := e.out.Write(text)
	return err
}

func (e *edit) writeLead() error {
	lead := e.lead.kept
	if len(lead) == e.lead.limit {
		return errMalformed
	}
	if !e.begun {
		bytes.TrimSpace(lead)[0] = '{' // it is a comma if the first member was left out
	}
	e.begun, e.lead.kept = true, lead[:0]
	_, err := e.out.Write(lead)
	return err
}

// finish ends the object, with the options if it still needs them.
func (e *edit) finish() error {
	end := string(e.lead.kept)
	switch {
	case len(end) == e.lead.limit:
		return ErrNotJSON
	case !e.begun:
		end = "{}"
	case e.streams && !e.included:
		end = `,"stream_options":{"include_usage":true}` + end
	}
	_, err := io.WriteString(e.out, end)
	return err
}
