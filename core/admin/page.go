package admin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
)

var (
	//go:embed page/index.html
	markup string
	//go:embed page/style.css
	style string
	//go:embed page/script.js
	script string
)

// page is one response, with its style and script inside, so that it works at any
// path. Its policy allows those two by their hashes, and no text to become markup.
var page = assemble()

type document struct {
	html   []byte
	policy string
}

func assemble() (p document) {
	// A browser hashes the text with LF line ends, whatever a checkout made of them.
	style, script := strings.ReplaceAll(style, "\r\n", "\n"), strings.ReplaceAll(script, "\r\n", "\n")
	p.html = []byte(strings.NewReplacer("<style>", "<style>"+style, "<script>", "<script>"+script).Replace(markup))
	p.policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'", hashSource(style), hashSource(script))
	return p
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
