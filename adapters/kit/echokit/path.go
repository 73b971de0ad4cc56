package echokit

import "strings"

// SwallowsSlash reports whether a named parameter has taken more than one segment.
// Echo routes /items/7/8 to /items/:id, with the id "7/8". Only a route's last parameter can.
func SwallowsSlash(name, value string) bool {
	return strings.IndexByte(value, '/') >= 0 && name != "*"
}

// FillPattern writes a route's pattern with the values of its parameters, each named one
// as a single segment. decoded says that the router has taken the escapes out of the values.
func FillPattern(pattern string, values []string, decoded bool) string {
	var path strings.Builder
	for pattern != "" {
		first := pattern[0]
		switch {
		case strings.HasPrefix(pattern, `\:`):
			path.WriteByte(':')
			pattern = pattern[2:]
		case (first == ':' || first == '*') && len(values) > 0:
			value := values[0]
			if decoded {
				value = strings.ReplaceAll(value, "%", "%25")
			}
			if first == ':' {
				value = strings.ReplaceAll(value, "/", "%2F")
			}
			path.WriteString(value)
			name, _, _ := strings.Cut(pattern, "/")
			pattern, values = pattern[len(name):], values[1:]
		default:
			path.WriteByte(first)
			pattern = pattern[1:]
		}
	}
	return path.String()
}
