package admin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// longestShown is the most bytes of a caller's text that go to the page or the log.
const longestShown = 200

var (
	plainSource = regexp.MustCompile(`^(?:(?:ip|user|method|host|route|path)$|"|(?:claim|param|body)\()`)
	secretName  = regexp.MustCompile(`(?i)key|token|secret|passw|session|credential|otp|code`)
)

// isMasked lists what may be shown rather than what may not, so that a header, query,
// cookie, the program's own function and a Limiter's key are all masked.
func isMasked(source string) bool {
	return !plainSource.MatchString(source) || secretName.MatchString(source)
}

// keyPart is a core.KeyPart that is fit to be shown.
type keyPart struct {
	Source string `json:"source"`
	// Text is a fingerprint if the part is Masked.
	Text   string `json:"text"`
	Masked bool   `json:"masked,omitzero"`
}

// namer names keys without giving them away. Its hashes are keyed, so that a short
// secret cannot be found by trying them all.
type namer struct{ secret []byte }

func newNamer() *namer { return &namer{[]byte(rand.Text())} }

func (n *namer) hash(parts ...core.KeyPart) string {
	mac := hmac.New(sha256.New, n.secret)
	for _, part := range parts {
		fmt.Fprintf(mac, "%q%d:", part.Source, len(part.Text))
		_, _ = io.WriteString(mac, part.Text)
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (n *namer) show(key []core.KeyPart) []keyPart {
	shown := make([]keyPart, len(key))
	for i, part := range key {
		if isMasked(part.Source) {
			shown[i] = keyPart{part.Source, n.hash(core.KeyPart{Text: part.Text})[:8], true}
		} else {
			shown[i] = keyPart{part.Source, shorten(part.Text), false}
		}
	}
	return shown
}

func shorten(text string) string {
	if len(text) <= longestShown {
		return text
	}
	return strings.ToValidUTF8(text[:longestShown], "") + "…"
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
