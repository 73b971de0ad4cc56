// Package routes matches requests against patterns so that no spelling of a path
// escapes a limit: a match is loose, on every reading of the path, and says
// whether it was also strict, which relief from a limit needs.
package routes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const maxSegments = 64

// Pattern is a parsed "[METHOD[,METHOD] ]/path".
type Pattern struct {
	methods  methodSet
	literals uint64 // a bit for each segment that is no parameter
	segments []segment
	rest     bool
	slash    bool // ends in /{$}
	restName string
}

type segment struct {
	text    string // the literal, decoded, or the parameter's name
	isParam bool
}

// Parse reads a pattern. Its error says how to fix the mistake.
func Parse(text string) (*Pattern, error) {
	start := strings.IndexByte(text, '/')
	methods, path := text[:max(start, 0)], strings.TrimSpace(text[max(start, 0):])
	if start < 0 || strings.TrimRightFunc(methods, unicode.IsSpace) == methods && methods != "" {
		return nil, errors.New(`a route is a path that starts with "/", after any methods and a space, as in "GET /api/*"`)
	}
	p := new(Pattern)
	var err error
	if p.methods, err = parseMethods(methods); err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, "/") {
		return nil, fmt.Errorf("routers disagree on a pattern that ends in a slash: write %q for all below it, or %q for just that path",
			path+"*", path+"{$}")
	}
	if strings.Count(path, "/") > maxSegments {
		return nil, fmt.Errorf("a pattern may have at most %d segments", maxSegments)
	}
	for part := range strings.SplitSeq(path[1:], "/") {
		if err := p.add(part); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Pattern) add(part string) error {
	braced := strings.HasPrefix(part, "{") && strings.HasSuffix(part, "}")
	switch {
	case p.rest || p.slash:
		return errors.New(`"*", "{rest...}" and "{$}" come last: for one segment in the middle, write ":name"`)
	case part == "{$}":
		p.slash = true
	case part == "*":
		p.rest = true
	case strings.HasPrefix(part, "*"):
		return p.addParam(part[1:], true)
	case strings.HasPrefix(part, ":"):
		return p.addParam(part[1:], false)
	case braced:
		return p.addParam(strings.CutSuffix(part[1:len(part)-1], "..."))
	case part == "" || part == "." || part == "..":
		return errors.New(`a pattern cannot have an empty, "." or ".." segment`)
	case strings.ContainsAny(part, "?#"):
		return errors.New(`a pattern is a path alone: to tell requests apart by their query, use when = query("name") == "value"`)
	case strings.ContainsAny(part, "*{}") || strings.ContainsFunc(part, unicode.IsSpace):
		return fmt.Errorf(`%q cannot be matched: a segment is plain text without spaces, or a whole ":name", "{name}" or "*"`, part)
	default:
		p.literals |= 1 << len(p.segments)
		p.segments = append(p.segments, segment{text: Unescape(part)})
	}
	return nil
}

func (p *Pattern) addParam(name string, isRest bool) error {
	foreign := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' }
	switch {
	case name == "" || strings.ContainsFunc(name, foreign):
		return fmt.Errorf("%q is not a parameter's name: a parameter is a whole segment, named in letters, digits, _ and -, with no constraint", name)
	case p.HasParam(name):
		return fmt.Errorf("the parameter %q stands twice", name)
	case isRest:
		p.rest, p.restName = true, name
	default:
		p.segments = append(p.segments, segment{text: name, isParam: true})
	}
	return nil
}

// HasParam reports whether the pattern names a parameter, or its rest, so.
func (p *Pattern) HasParam(name string) bool {
	return name == p.restName || slices.Contains(p.segments, segment{name, true})
}

// Shape is equal for patterns that match the same requests.
func (p *Pattern) Shape() string {
	shape := fmt.Appendf(nil, "%x %t %t ", p.methods, p.rest, p.slash)
	for _, s := range p.segments {
		if shape = append(shape, '/'); !s.isParam {
			shape = append(shape, strings.ToLower(s.text)...)
		}
	}
	return string(shape)
}

// Narrower reports whether p matches only some of the requests that q matches,
// and no others. The two must overlap.
func (p *Pattern) Narrower(q *Pattern) bool {
	return p.methods&^q.methods == 0 && p.pathWithin(q) && (p.methods != q.methods || !q.pathWithin(p))
}

// NarrowerPath is Narrower, leaving methods aside.
func (p *Pattern) NarrowerPath(q *Pattern) bool { return p.pathWithin(q) && !q.pathWithin(p) }

// pathWithin need not compare literals: in patterns that overlap, they agree.
func (p *Pattern) pathWithin(q *Pattern) bool {
	if q.literals&^p.literals != 0 {
		return false
	}
	if q.rest {
		return len(p.segments) >= len(q.segments)
	}
	return !p.rest && len(p.segments) == len(q.segments) && p.slash == q.slash
}
