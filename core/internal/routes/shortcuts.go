package routes

import (
	"math/bits"
	"slices"
	"strings"
)

// shortcuts hold the walk's answers to the commonest paths: a pattern's
// literals as they stand, and those followed by one more segment.
type shortcuts struct {
	// Answers are what Shortcut refers to. The first is never used.
	Answers []Answer
	// slots is open-addressed and at most half full. A Go map takes about a third more instructions.
	slots []shortcut
	// wholeEnds has a bit for the last byte of each whole path. It spares most paths that end in an id one look-up.
	wholeEnds [4]uint64
}

type shortcut struct {
	// path is a whole path. Or it ends in a slash, and stands for each path that has one more
	// segment, where no pattern depends on what that segment is.
	path    string
	choices []choice
}

// choice is the number of the answer for some methods, which all have the same matches.
type choice struct {
	methods methodSet
	number  int32
}

func (t *Table) addShortcuts(patterns []*Pattern) {
	t.slots = make([]shortcut, 4<<bits.Len(uint(len(patterns))))
	t.Answers = make([]Answer, 1)
	for _, p := range patterns {
		literals := p.segments
		if last := len(literals) - 1; last >= 0 && !literals[last].isLiteral() {
			literals = literals[:last]
		}
		if slices.ContainsFunc(literals, func(s segment) bool { return !s.isLiteral() || strings.Contains(s.text, "/") }) {
			continue
		}
		var path strings.Builder
		for _, s := range literals {
			path.WriteString("/" + s.text)
		}
		t.addShortcut(path.String())
	}
}

func (t *Table) addShortcut(path string) {
	if isOdd(path) {
		return
	}
	m := Matcher{method: anyMethod, exactMethod: true}
	if path != "" {
		m.walkAll(t, path)
		t.put(path, m.found)
		t.wholeEnds[path[len(path)-1]/64] |= 1 << (path[len(path)-1] % 64)
	}
	m.walkAll(t, path+"/x")
	if !m.lastSegmentMatters {
		t.put(path+"/", m.found)
	}
}

// put stores the matches of a path, in one answer for each group of methods that have the same ones.
func (s *shortcuts) put(path string, matches []Match) {
	slot := s.slotFor(path)
	if slot.path != "" {
		return
	}
	slot.path = path
	for left := anyMethod; left != 0; {
		method := left & -left // the lowest bit
		alike := left
		var own []Match
		for _, match := range matches {
			if match.Pattern.methods&method != 0 {
				own = append(own, match)
				alike &= match.Pattern.methods
			} else {
				alike &^= match.Pattern.methods
			}
		}
		slot.choices = append(slot.choices, choice{alike, int32(len(s.Answers))})
		s.Answers = append(s.Answers, Answer{Matches: own, OtherMethods: len(own) < len(matches)})
		left &^= alike
	}
}

// slotFor returns the path's slot, or the empty one where it belongs.
func (s *shortcuts) slotFor(path string) *shortcut {
	var hash uint64
	if len(path) < 8 {
		for i := range len(path) {
			hash = hash<<8 | uint64(path[i])
		}
		hash = mixIn(0, hash)
	} else {
		for i := 8; i < len(path); i += 8 {
			hash = mixIn(hash, load64(path[i-8:i]))
		}
		hash = mixIn(hash, load64(path[len(path)-8:]))
	}
	for i := hash >> 32 * uint64(len(s.slots)) >> 32; ; i++ {
		if slot := &s.slots[i&uint64(len(s.slots)-1)]; slot.path == path || slot.path == "" {
			return slot
		}
	}
}

// Shortcut returns the position of a request's answer among the Answers, or 0
// if the request needs a search. Its arguments are those of Matcher.Match.
func (s *shortcuts) Shortcut(method, path, routed string) int32 {
	bit, exact := getMethod, true
	if method != "GET" { // which is spared the search
		bit, exact = methodBit(method)
	}
	if !exact || routed != "" || path == "" || path[len(path)-1] == '/' {
		return 0
	}
	last := len(path) - 1
	var choices []choice
	if end := path[last]; s.wholeEnds[end/64]&(1<<(end%64)) != 0 {
		choices = s.slotFor(path).choices
	}
	if choices == nil {
		for last > 0 && byteClass[path[last]] == 0 {
			last--
		}
		if path[last] != '/' { // the segment has a dot or an escape, which most often changes nothing
			last = strings.LastIndexByte(path, '/')
			segment := path[last+1:]
			if last < 0 || !isStrictSegment(segment) || strings.Contains(segment, ";") {
				return 0
			}
		}
		choices = s.slotFor(path[:last+1]).choices
	}
	for _, c := range choices {
		if c.methods&bit != 0 {
			return c.number
		}
	}
	return 0
}
