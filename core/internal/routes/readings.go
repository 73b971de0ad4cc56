package routes

import (
	"encoding/hex"
	"path"
	"strings"
)

const (
	alwaysOdd     = 1 << 0
	oddAfterSlash = 1 << 1
	isSlash       = oddAfterSlash << 4
)

var byteClass = func() (class [256]uint8) {
	for c := range class {
		if c >= 0x80 || c == '%' || c == '\\' || c == ';' {
			class[c] = alwaysOdd
		}
	}
	class['/'], class['.'] = oddAfterSlash|isSlash, oddAfterSlash
	return class
}()

// isOdd reports whether routers might read a path in more than one way.
func isOdd(raw string) bool {
	var odd, previous uint8
	for i := range len(raw) {
		class := byteClass[raw[i]]
		odd |= class & (previous>>4 | alwaysOdd)
		previous = class
	}
	return odd != 0
}

// isStrict reports whether an odd path has the same segments in every reading.
func isStrict(raw string) bool {
	for part := range strings.SplitSeq(strings.TrimSuffix(raw[1:], "/"), "/") {
		text, valid := unescape(part)
		name, _, _ := strings.Cut(text, ";") // servlet containers take "..;" for ".."
		if !valid || name == "" || name == "." || name == ".." || strings.Contains(text, "/") || strings.Contains(text, `\`) {
			return false
		}
	}
	return true
}

var (
	slashesDecoded = strings.NewReplacer("%2F", "/", "%2f", "/")
	dotsDecoded    = strings.NewReplacer("%2E", ".", "%2e", ".", "%5C", "/", "%5c", "/", `\`, "/")
)

// otherReadings are the paths that a router, a cleaning middleware or a server
// behind the gateway might take an odd one for. Like it, they are still escaped.
func otherReadings(raw string) [4]string {
	decoded := slashesDecoded.Replace(raw)
	resolved := dotsDecoded.Replace(decoded)
	if strings.Contains(resolved, ";") {
		parts := strings.Split(resolved, "/")
		for i := range parts {
			parts[i], _, _ = strings.Cut(parts[i], ";")
		}
		resolved = strings.Join(parts, "/")
	}
	return [...]string{decoded, path.Clean(raw), path.Clean(decoded), path.Clean(resolved)}
}

// Unescape decodes the valid escapes and keeps the others as they are, which
// url.PathUnescape will not do.
func Unescape(text string) string {
	text, _ = unescape(text)
	return text
}

func unescape(text string) (decoded string, valid bool) {
	if !strings.Contains(text, "%") {
		return text, true
	}
	out, valid := make([]byte, 0, len(text)), true
	for i := 0; i < len(text); i++ {
		if text[i] == '%' {
			if longer, _ := hex.AppendDecode(out, []byte(text[i+1:min(i+3, len(text))])); len(longer) > len(out) {
				out, i = longer, i+2
				continue
			}
			valid = false
		}
		out = append(out, text[i])
	}
	return string(out), valid
}
