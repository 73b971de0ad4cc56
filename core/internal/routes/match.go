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
	reading uint8
}

// Answer is what the table has to say about a request.
type Answer struct {
	// Matches must not be changed: they may be the table's own.
	Matches []Match
	// OtherMethods says that some pattern matches the path, but is for other methods.
	OtherMethods bool
}

// Matcher holds the matches of one request, and can be used again for the next.
type Matcher struct {
	Answer

	found []Match
	// repeats are matches of the same routes in further readings.
	repeats []Match

	method      methodSet
	exactMethod bool
	// odd says that routers might read the path in more than one way.
	odd bool
	// readings[current] is being walked. The first is the path as it was sent.
	readings [6]string
	current  uint8
	// unstripped, if not 0, is the reading that has a prefix which a middleware stripped.
	unstripped uint8
	named      int // the current reading's length, without the slashes at its end
	plainUpTo  int // the length of its start that matched literals exactly, and so is not odd
	// lastSegmentMatters says that another last segment might have matched other patterns.
	lastSegmentMatters bool
}

// Match finds every pattern that matches, each once. raw is the path as it was
// sent; routed, if not empty, is one more reading of it.
func (m *Matcher) Match(t *Table, method, raw, routed string) {
	number := t.Shortcut(method, raw, routed)
	if number == 0 {
		m.Search(t, method, raw, routed)
		return
	}
	m.Answer, m.readings[0], m.odd = t.Answers[number], raw, false
}

// Search is Match for a request that is known to have no shortcut.
func (m *Matcher) Search(t *Table, method, raw, routed string) {
	m.method, m.exactMethod = methodBit(method)
	m.walkAll(t, raw)
	if routed != "" && routed[0] == '/' {
		m.odd = true
		m.read(t, m.current+1, routed, false)
		if strings.HasSuffix(routed, raw) {
			m.unstripped = m.current
		}
	}
	m.Matches = m.found
}

// walkAll walks each reading of a path.
func (m *Matcher) walkAll(t *Table, raw string) {
	m.found, m.repeats, m.OtherMethods = m.found[:0], m.repeats[:0], false
	m.odd, m.plainUpTo, m.lastSegmentMatters, m.unstripped = false, 0, false, 0
	rooted := raw != "" && raw[0] == '/'
	if !rooted {
		raw = "/" + raw
	}
	// A path without escapes nearly always has one reading. Walking it first
	// leaves only the part that no literal matched to be checked for that.
	if strings.IndexByte(raw, '%') < 0 {
		m.read(t, 0, raw, rooted)
		if !isOdd(raw[m.plainUpTo:]) {
			return
		}
	}
	m.found, m.odd = m.found[:0], true
	m.readOdd(t, raw, rooted)
}

func (m *Matcher) readOdd(t *Table, raw string, rooted bool) {
	strict := isStrict(raw)
	m.read(t, 0, raw, rooted && strict)
	if strict && !strings.Contains(raw, ";") {
		return // it reads the same every way
	}
	for _, reading := range otherReadings(raw) {
		if !slices.Contains(m.readings[:m.current+1], reading) {
			m.read(t, m.current+1, reading, false)
		}
	}
}

// read walks one reading, and keeps it under its number for the values of parameters.
func (m *Matcher) read(t *Table, number uint8, reading string, strict bool) {
	named := len(reading)
	for named > 0 && reading[named-1] == '/' {
		named--
	}
	m.current, m.readings[number], m.named = number, reading, named
	m.walk(&t.root, 0, strict && len(reading)-named <= 1)
}

// walk follows the reading on from a slash, or its end, and notes the patterns on the way.
// strict says that the part before has matched as every router would have it.
// It calls itself only where the tree offers two ways.
func (m *Matcher) walk(n *node, at int, strict bool) {
	for path := m.readings[m.current]; n != nil; {
		for i := range n.rests {
			m.note(&n.rests[i], strict)
		}
		if at >= m.named {
			for i := range n.ends {
				m.note(&n.ends[i], strict && n.ends[i].pattern.slash == (at < len(path)))
			}
			if at == len(path) {
				return
			}
		}
		if n.param == nil && len(n.children) == 0 && n.templates == nil {
			return
		}
		hash, end := hashSegment(path, at+1)
		if n.templates != nil {
			m.walkTemplates(n, at, end, strict)
		}
		// The way on is the parameter, unless a literal matches too. An empty parameter is not strict.
		next, nextStrict := n.param, strict && end > at+1
		if len(n.children) > 0 {
			m.lastSegmentMatters = m.lastSegmentMatters || end == len(path)
			text := path[at+1 : end]
			if m.odd && isOdd(text) {
				text = Unescape(text)
				hash = hashDecoded(text)
			}
			for i := n.firstChild(hash); n.children[i] != nil; i = n.nextChild(i) {
				child := n.children[i]
				if child.hash != hash {
					continue
				}
				exact := child.literal == path[at+1:end] && len(text) == end-at-1
				if !exact && !strings.EqualFold(child.literal, text) {
					continue
				}
				if exact && child.plain && m.plainUpTo == at {
					m.plainUpTo = end
				}
				if next != nil {
					m.walk(next, end, nextStrict)
				}
				next, nextStrict = child, strict && exact
			}
		}
		n, at, strict = next, end, nextStrict
	}
}

// walkTemplates follows each template that matches the segment from the slash at to end.
// Some routers match the segment as it was sent, and others decode it first.
func (m *Matcher) walkTemplates(n *node, at, end int, strict bool) {
	path := m.readings[m.current]
	m.lastSegmentMatters = m.lastSegmentMatters || end == len(path)
	sent := path[at+1 : end]
	decoded := Unescape(sent)
	var buffer [4]*node
	children := n.templates.appendMatching(buffer[:0], sent)
	if decoded != sent {
		children = n.templates.appendMatching(children, decoded)
	}
	for _, child := range children {
		t := child.template
		m.walk(child, end, strict && t.matchesStrictly(sent) && (decoded == sent || t.matchesStrictly(decoded)))
	}
}

// note records that the current reading matches a pattern's path.
func (m *Matcher) note(e *entry, strict bool) {
	if e.pattern.methods&m.method == 0 {
		m.OtherMethods = true
		return
	}
	for i := range m.found {
		if m.found[i].Route == e.route {
			m.repeats = append(m.repeats, Match{e.pattern, e.route, false, m.current})
			return
		}
	}
	strict = strict && (m.exactMethod || e.pattern.methods == anyMethod)
	m.found = append(m.found, Match{e.pattern, e.route, strict, m.current})
}

// AnyNamesMethods reports whether one of the Matches is for some methods only.
func (a *Answer) AnyNamesMethods() bool {
	return slices.ContainsFunc(a.Matches, func(match Match) bool { return match.Pattern.methods != anyMethod })
}

// Of returns the match of a pattern that is among the Matches.
func (m *Matcher) Of(p *Pattern) *Match {
	return &m.Matches[slices.IndexFunc(m.Matches, func(match Match) bool { return match.Pattern == p })]
}

// Narrowest returns the narrowest match, or nil. Of two that merely overlap, it takes the earlier route.
func (m *Matcher) Narrowest() *Match {
	if len(m.Matches) == 1 {
		return &m.Matches[0]
	}
	return m.NarrowestWhere(func(*Match) bool { return true })
}

// NarrowestWhere is Narrowest among the eligible matches.
func (m *Matcher) NarrowestWhere(eligible func(*Match) bool) *Match {
	var best *Match
	for i := range m.Matches {
		match := &m.Matches[i]
		isEarlier := best == nil || match.Route < best.Route
		if isEarlier && eligible(match) && !m.hasNarrower(match, eligible) {
			best = match
		}
	}
	return best
}

func (m *Matcher) hasNarrower(match *Match, eligible func(*Match) bool) bool {
	for i := range m.Matches {
		if other := &m.Matches[i]; eligible(other) && other.Pattern.Narrower(match.Pattern) {
			return true
		}
	}
	return false
}
