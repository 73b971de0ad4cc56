package routes

import (
	"slices"
	"strings"
)

// Match is a pattern that some reading of a request matches.
type Match struct {
	Pattern *Pattern
	// Route is the pattern's position in the table.
	Route int
	// Strict says that every router would agree.
	Strict  bool
	reading string
}

// Matcher holds the matches of one request, and can be used again for the next.
type Matcher struct {
	Matches []Match
	// repeats are matches of the same routes in further readings.
	repeats []Match

	method      methodSet
	exactMethod bool
	reading     string
	odd         bool
	trailing    int // slashes at the reading's end
}

// Match finds every pattern that matches, each once. raw is the path as it was
// sent; routed, if not empty, is one more reading of it.
func (m *Matcher) Match(t *Table, method, raw, routed string) {
	m.Matches, m.repeats = m.Matches[:0], m.repeats[:0]
	m.method, m.exactMethod = methodBit(method)
	rooted := strings.HasPrefix(raw, "/")
	if !rooted {
		raw = "/" + raw
	}
	m.odd = isOdd(raw)
	m.read(t, raw, rooted && (!m.odd || isStrict(raw)))
	if m.odd {
		readings := otherReadings(raw)
		for i, reading := range readings {
			if reading != raw && !slices.Contains(readings[:i], reading) {
				m.read(t, reading, false)
			}
		}
	}
	if strings.HasPrefix(routed, "/") {
		m.odd = true
		m.read(t, routed, false)
	}
}

func (m *Matcher) read(t *Table, reading string, strict bool) {
	m.reading, m.trailing = reading, 0
	for m.trailing < len(reading) && reading[len(reading)-1-m.trailing] == '/' {
		m.trailing++
	}
	m.walk(&t.root, reading, strict && m.trailing <= 1)
}

// walk follows what is left of the path, which is empty or starts with a slash.
func (m *Matcher) walk(n *node, path string, strict bool) {
	for _, e := range n.rests {
		m.note(e, strict)
	}
	if len(path) <= m.trailing {
		for _, e := range n.ends {
			m.note(e, strict && e.pattern.slash == (path != ""))
		}
		if path == "" {
			return
		}
	}
	if n.param == nil && len(n.children) == 0 {
		return
	}
	hash, length := hashSegment(path[1:])
	raw, rest := path[1:1+length], path[1+length:]
	if len(n.children) > 0 {
		text := raw
		if m.odd {
			text = Unescape(raw)
			hash = hashDecoded(text)
		}
		for i := n.firstChild(hash); n.children[i] != nil; i = n.nextChild(i) {
			switch child := n.children[i]; {
			case child.hash != hash:
			case child.literal == text:
				m.walk(child, rest, strict && len(text) == len(raw))
			case strings.EqualFold(child.literal, text):
				m.walk(child, rest, false)
			}
		}
	}
	if n.param != nil {
		m.walk(n.param, rest, strict && length > 0)
	}
}

func (m *Matcher) note(e entry, strict bool) {
	if e.pattern.methods&m.method == 0 {
		return
	}
	for i := range m.Matches {
		if m.Matches[i].Route == e.route {
			m.repeats = append(m.repeats, Match{e.pattern, e.route, false, m.reading})
			return
		}
	}
	strict = strict && (m.exactMethod || e.pattern.methods == anyMethod)
	m.Matches = append(m.Matches, Match{e.pattern, e.route, strict, m.reading})
}

// Param returns the decoded value of a parameter that a match's pattern has. It
// is not certain if another reading of the path would give a handler another value.
func (m *Matcher) Param(match *Match, name string) (value string, certain bool) {
	value = match.param(name)
	if !m.odd {
		return value, true
	}
	all := slices.DeleteFunc(slices.Concat(m.Matches, m.repeats), func(other Match) bool { return !other.Pattern.HasParam(name) })
	return value, !slices.ContainsFunc(all, func(other Match) bool {
		return other.reading != match.reading && !slices.ContainsFunc(all, func(own Match) bool {
			return own.reading == match.reading && own.param(name) == other.param(name)
		})
	})
}

func (m *Match) param(name string) string {
	path := m.reading[1:]
	for _, s := range m.Pattern.segments {
		var value string
		if value, path, _ = strings.Cut(path, "/"); s.isParam && s.text == name {
			path = value
			break
		}
	}
	return strings.TrimRight(Unescape(path), "/")
}

// Narrowest returns the narrowest match, or nil. With a name, only patterns
// that have that parameter count. Of two that merely overlap, it takes the earlier route.
func (m *Matcher) Narrowest(param string) *Match {
	var best *Match
	eligible := func(match *Match) bool { return param == "" || match.Pattern.HasParam(param) }
	for i := range m.Matches {
		match := &m.Matches[i]
		if eligible(match) && (best == nil || match.Route < best.Route) &&
			!slices.ContainsFunc(m.Matches, func(other Match) bool {
				return eligible(&other) && other.Pattern.Narrower(match.Pattern)
			}) {
			best = match
		}
	}
	return best
}
