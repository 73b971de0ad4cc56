package llm

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"strings"
)

// maxChunkBytes is far above the size of a chunk that has only the usage.
const maxChunkBytes = 8 << 10

var hasChoice = regexp.MustCompile(`"choices"\s*:\s*\[\s*\{`)

// usageHider passes on a stream of completion chunks without the one that has only
// the usage. A caller who has not asked for it may well read choices[0] of every chunk.
//
// It keeps nothing back but the start of a line that may yet turn out to be that chunk.
type usageHider struct {
	to io.Writer
	// held is the start of the present line, unless that is known to pass.
	held    []byte
	passing bool
	// hid says that the last line was left out, and the blank line that ends its event should be too.
	hid bool
	out []byte
}

func (h *usageHider) Write(p []byte) (int, error) {
	h.out = h.out[:0]
	for part := range bytes.Lines(p) {
		h.held = append(h.held, part...)
		endsLine := part[len(part)-1] == '\n'
		if !endsLine && !h.passing && mayBeUsage(h.held) {
			break
		}
		hide := endsLine && !h.passing && (isUsageAlone(h.held) || (h.hid && isBlank(h.held)))
		if !hide {
			h.out = append(h.out, h.held...)
		}
		h.held, h.passing, h.hid = h.held[:0], !endsLine, hide
	}
	if len(h.out) == 0 {
		return len(p), nil
	}
	_, err := h.to.Write(h.out)
	return len(p), err
}

// finish sends the last line, if it has no end.
func (h *usageHider) finish() error {
	_, err := h.to.Write(h.held)
	return err
}

// mayBeUsage reports whether a line that begins so could still be the chunk with only the usage.
func mayBeUsage(start []byte) bool {
	field := start[:min(len(start), len(dataField))]
	mayBeData := isBlank(start) || strings.HasPrefix(dataField, string(field))
	return mayBeData && len(start) <= maxChunkBytes && !hasChoice.Match(start)
}

func isUsageAlone(line []byte) bool {
	data, ok := bytes.CutPrefix(line, []byte(dataField))
	if !ok || len(data) > maxChunkBytes || !bytes.Contains(data, []byte(`"total_tokens"`)) {
		return false
	}
	var chunk struct {
		Choices []json.RawMessage
		Usage   *struct{}
	}
	err := json.Unmarshal(data, &chunk)
	return err == nil && chunk.Choices != nil && len(chunk.Choices) == 0 && chunk.Usage != nil
}
