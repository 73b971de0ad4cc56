package routes

import (
	"slices"
	"strings"
)

// shortcuts hold the walk's answers, for any method, to the commonest paths: a
// pattern's literals as they stand, and those followed by one more segment. Two
// look-ups cost a quarter of a walk.
type shortcuts struct {
	whole map[string][]Match
	// wholeEnds has a bit for the last byte of each key of whole. It spares most paths that end in an id the first look-up.
	wholeEnds [4]uint64
	// below is by a path up to its last slash, where no literal can follow.
	below map[string][]Match
}

func (t *Table) addShortcuts(patterns []*Pattern) {
	t.whole, t.below = make(map[string][]Match), make(map[string][]Match)
	for _, p := range patterns {
		literals := p.segments
		if last := len(literals) - 1; last >= 0 && literals[last].isParam {
			literals = literals[:last]
		}
		if slices.ContainsFunc(literals, func(s segment) bool { return s.isParam || strings.Contains(s.text, "/") }) {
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
	if isOdd(path) || t.whole[path] != nil {
		return
	}
	m := Matcher{method: anyMethod, exactMethod: true}
	if path != "" {
		m.walkAll(t, path)
		t.whole[path] = slices.Clone(m.Matches)
		t.wholeEnds[path[len(path)-1]/64] |= 1 << (path[len(path)-1] % 64)
	}
	if m.walkAll(t, path+"/x"); !m.lastMetLiterals {
		t.below[path+"/"] = slices.Clone(m.Matches)
	}
}

func (s *shortcuts) find(path string) (matches []Match, ok bool) {
	if path == "" {
		return nil, false
	}
	if end := path[len(path)-1]; s.wholeEnds[end/64]&(1<<(end%64)) != 0 {
		if matches, ok = s.whole[path]; ok {
			return matches, true
		}
	}
	last := strings.LastIndexByte(path, '/')
	if last < 0 || last == len(path)-1 || isOdd(path[last:]) {
		return nil, false
	}
	matches, ok = s.below[path[:last+1]]
	return matches, ok
}
