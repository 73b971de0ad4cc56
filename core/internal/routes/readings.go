package routes

import (
	"path"
	"strings"
)

// A byte is odd if routers differ on what it means, always or at the start of a segment.
// isSlash is placed so that shifting the previous byte's class gives the mask for this one's.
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
		if !isStrictSegment(part) {
			return false
		}
	}
	return true
}

// isStrictSegment reports whether no router would split, drop or resolve a segment.
func isStrictSegment(part string) bool {
	// The name ends at a semicolon, as servlet containers take "..;" for "..".
	nameEnded, dots, others := false, 0, 0
	for i := 0; i < len(part); {
		c, width := decodeByte(part, i)
		i += width
		switch {
		case c == '/' || c == '\\' || (c == '%' && width == 1):
			return false
		case c == ';' || nameEnded:
			nameEnded = true
		case c == '.':
			dots++
		default:
			others++
		}
	}
	return others > 0 || dots > 2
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
