package admin

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

//go:embed page
var pageFiles embed.FS

// page is one response, with its style and script inside, so that it works at any
// path. Its policy allows those two by their hashes, and no text to become markup.
var page = assemble()

type document struct {
	html   []byte
	policy string
}

func assemble() (p document) {
	style, script := pageFile("style.css"), bundle("main.js")
	inline := strings.NewReplacer("<style>", "<style>"+style, `<script type="module">`, `<script type="module">`+script)
	p.html = []byte(inline.Replace(pageFile("index.html")))
	p.policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'", hashSource(style), hashSource(script))
	return p
}

func pageFile(name string) string {
	text, err := pageFiles.ReadFile("page/" + name)
	if err != nil {
		panic(err) // the files are compiled in, so every test would meet this
	}
	// A browser hashes the text with LF line ends, whatever a checkout made of them.
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var importLine = regexp.MustCompile(`(?m)^import \{[^}]*\} from "\./(.+)";\n`)

// bundle joins a JavaScript module and all that it imports into one, each after
// its imports. They then share a scope, so no two may declare the same name.
func bundle(main string) string {
	var joined strings.Builder
	added := make(map[string]bool)
	var add func(name string)
	add = func(name string) {
		if added[name] {
			return
		}
		added[name] = true
		module := pageFile(name)
		for _, match := range importLine.FindAllStringSubmatch(module, -1) {
			add(match[1])
		}
		joined.WriteString(importLine.ReplaceAllString(module, ""))
	}
	add(main)
	return joined.String()
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
