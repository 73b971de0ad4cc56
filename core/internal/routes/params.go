package routes

import (
	"slices"
	"strings"
)

// Param returns the decoded value of a parameter that a match's pattern has. It
// is not certain if another reading of the path would give a handler another value.
func (m *Matcher) Param(match *Match, name string) (value string, certain bool) {
	return m.param(match, name), !m.odd || m.readingsAgree(match, name)
}

// readingsAgree reports whether each value that a parameter has in another reading is one that it has in the match's own.
func (m *Matcher) readingsAgree(match *Match, name string) bool {
	var own, others []string
	for _, other := range slices.Concat(m.Matches, m.repeats) {
		// With and without a prefix are not two readings by one router.
		apart := m.unstripped != 0 && (other.reading == m.unstripped) != (match.reading == m.unstripped)
		switch {
		case apart || !other.Pattern.HasParam(name):
		case other.reading == match.reading:
			own = append(own, m.param(&other, name))
		default:
			others = append(others, m.param(&other, name))
		}
	}
	return !slices.ContainsFunc(others, func(value string) bool { return !slices.Contains(own, value) })
}

func (m *Matcher) param(match *Match, name string) string {
	path := m.readings[match.reading][1:]
	for _, s := range match.Pattern.segments {
		var value string
		value, path, _ = strings.Cut(path, "/")
		switch {
		case !s.hasParam(name):
		case s.template != nil:
			return s.template.param(value, name)
		default:
			return strings.TrimRight(Unescape(value), "/")
		}
	}
	return strings.TrimRight(Unescape(path), "/") // the name is the rest's
}
