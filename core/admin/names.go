package admin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/penstock-go/penstock/core/internal/directory"
)

// keyPart is one part of a key, fit to be shown.
type keyPart struct {
	Source string `json:"source"`
	// Text is a label if the part is Masked.
	Text   string `json:"text"`
	Masked bool   `json:"masked,omitzero"`
	// Elsewhere says that it is masked only because this instance has not seen the value.
	Elsewhere bool `json:"elsewhere,omitzero"`
}

// namer labels values without giving them away. Its hashes are keyed, so that a
// short secret cannot be found from a log by trying them all.
type namer struct{ secret []byte }

func newNamer() *namer { return &namer{[]byte(rand.Text())} }

func (n *namer) label(f directory.Fingerprint) string {
	mac := hmac.New(sha256.New, n.secret)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(f)))
	return hex.EncodeToString(mac.Sum(nil)[:4])
}

func (n *namer) show(key []directory.Part) []keyPart {
	shown := make([]keyPart, len(key))
	for i, part := range key {
		if part.Text != "" || part.Fingerprint == directory.FingerprintOf("") {
			shown[i] = keyPart{Source: part.Source, Text: part.Text}
		} else {
			shown[i] = keyPart{Source: part.Source, Text: n.label(part.Fingerprint), Masked: true, Elsewhere: !directory.IsSecret(part.Source)}
		}
	}
	return shown
}

// spell writes a key on one line, for the log.
func spell(key []keyPart) string {
	if len(key) == 0 {
		return "everyone"
	}
	parts := make([]string, len(key))
	for i, part := range key {
		text := fmt.Sprintf("%q", part.Text)
		if part.Masked {
			text = "masked:" + part.Text
		}
		parts[i] = strings.TrimPrefix(part.Source+"="+text, "=")
	}
	return strings.Join(parts, " ")
}
