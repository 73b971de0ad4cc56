package llm

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

const (
	// dataField begins each line of a server-sent event's data.
	dataField     = "data:"
	maxUsageBytes = 64 << 10
	// maxTokens keeps an absurd count within what a policy can be charged.
	maxTokens = 1e12
)

// usage has the latest value of each count. The counts in a stream are running
// totals, so adding them up would charge the same tokens many times.
type usage struct {
	OpenAITotal float64 `json:"total_tokens"`
	GeminiTotal float64 `json:"totalTokenCount"`
	anthropicCounts
	// Iterations of the type "compaction" are billed, but are not part of Anthropic's other counts.
	Iterations []struct {
		Type string `json:"type"`
		anthropicCounts
	} `json:"iterations"`

	// opening says that the counts are only those with which Anthropic begins a stream.
	opening bool
}

type anthropicCounts struct {
	Input         float64 `json:"input_tokens"`
	Output        float64 `json:"output_tokens"`
	CacheCreation float64 `json:"cache_creation_input_tokens"`
	CacheRead     float64 `json:"cache_read_input_tokens"`
}

func (c anthropicCounts) sum() float64 { return c.Input + c.Output + c.CacheCreation + c.CacheRead }

func (u *usage) tokens() int64 {
	total := max(u.OpenAITotal, u.GeminiTotal)
	if total <= 0 {
		total = u.sum()
		for _, iteration := range u.Iterations {
			if iteration.Type == "compaction" {
				total += iteration.sum()
			}
		}
	}
	return int64(min(max(total, 0), maxTokens))
}

// readObjects reads every object at the top of a text: a whole answer, the
// array of Gemini's stream, or one object a line. It stops at the first error.
func (u *usage) readObjects(s scanner) {
	for {
		if _, err := s.until(io.Discard, "{"); err != nil {
			return
		}
		if err := u.readObject(s, ""); err != nil {
			return
		}
	}
}

// readObject looks only where the APIs put their usage. Deeper down are a tool's
// arguments and other things that a caller can have the model write.
func (u *usage) readObject(s scanner, parent string) error {
	return s.members(io.Discard, func(name string) error {
		next, err := s.space(io.Discard)
		switch {
		case err != nil:
			return err
		case next == '{' && (name == "usage" || name == "usageMetadata"):
			counts := clipped{limit: maxUsageBytes}
			if err := s.value(&counts); err != nil {
				return err
			}
			_ = json.Unmarshal(counts.kept, u) // a count that is missing, null or no number keeps its value
			u.opening = parent == "message"
			return nil
		case next == '{' && parent == "" && (name == "response" || name == "message"):
			return u.readObject(s, name)
		}
		return s.value(io.Discard)
	})
}

// readEvents reads server-sent events, each by itself, so that an odd one spoils no other.
func (u *usage) readEvents(stream io.Reader) {
	event := &eventData{stream: bufio.NewReader(stream)}
	s := scanner{bufio.NewReader(event)}
	for event.err == nil {
		event.ended = false
		s.Reset(event)
		u.readObjects(s)
		_, _ = io.Copy(io.Discard, event)
	}
}

// eventData reads the data of one server-sent event, and ends where that does.
type eventData struct {
	stream *bufio.Reader
	err    error // the stream's
	ended  bool
	// unread is data that has been taken from the stream.
	unread []byte
	// A line may be longer than the stream's buffer, and then comes in parts.
	midLine, inData bool
}

func (e *eventData) Read(p []byte) (int, error) {
	for len(e.unread) == 0 {
		if e.ended || e.err != nil {
			return 0, io.EOF
		}
		e.nextPart()
	}
	n := copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}

func (e *eventData) nextPart() {
	part, err := e.stream.ReadSlice('\n')
	if !e.midLine {
		e.ended = isBlank(part)
		part, e.inData = bytes.CutPrefix(part, []byte(dataField))
	}
	if e.inData {
		e.unread = part
	}
	e.midLine = errors.Is(err, bufio.ErrBufferFull)
	if !e.midLine {
		e.err = err
	}
}

func isBlank(line []byte) bool { return len(bytes.TrimRight(line, "\r\n")) == 0 }
