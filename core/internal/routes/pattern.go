// Package routes matches requests against patterns so that no spelling of a path
// escapes a limit.
//
// Routers decode, clean and compare paths in different ways. Each way is a reading
// of the path. A pattern matches if it does so on any reading, in any letter case.
// The match is strict if every router would agree, and only then may it lift a limit.
package routes

import (
	"fmt"
	"math/bits"
	"net/url"
	"slices"
	"strings"
)

// Pattern is a parsed "[METHOD[,METHOD] ]/path".
type Pattern struct {
	methods      methodSet
	segments     []segment
	literals     uint64 // a bit for each segment that is plain text
	hasTemplates bool
	rest         bool // ends in /*
	slash        bool // ends in /{$}
	restName     string
}

// segment is a literal, a whole parameter or a template.
type segment struct {
	text     string // the literal, decoded, or the parameter's name
	isParam  bool
	template *template
}

func (s segment) isLiteral() bool { return !s.isParam && s.template == nil }

func (s segment) hasParam(name string) bool {
	return (s.isParam && s.text == name) || (s.template != nil && s.template.hasParam(name))
}

// HasParam reports whether the pattern names a parameter, or its rest, so.
func (p *Pattern) HasParam(name string) bool {
	return name == p.restName || slices.ContainsFunc(p.segments, func(s segment) bool { return s.hasParam(name) })
}

// Shape is equal for patterns that match the same requests.
func (p *Pattern) Shape() string {
	shape := fmt.Appendf(nil, "%x %t %t ", p.methods, p.rest, p.slash)
	for _, s := range p.segments {
		shape = append(shape, '/')
		if s.template != nil {
			shape = append(shape, s.template.shape()...)
		} else if !s.isParam {
			shape = append(shape, strings.ToLower(s.text)...)
		}
	}
	return string(shape)
}

// Example returns a request that the pattern matches, and with it every pattern that is broader.
func (p *Pattern) Example() (method, path string) {
	for _, s := range p.segments {
		switch {
		case s.template != nil:
			path += "/" + url.PathEscape(strings.Join(s.template.texts, wildcard))
		case s.isParam:
			path += "/" + url.PathEscape(wildcard)
		default:
			path += "/" + url.PathEscape(s.text)
		}
	}
	if p.slash || p.rest {
		path += "/"
	}
	return knownMethods[bits.TrailingZeros32(uint32(p.methods))], path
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
	fits := len(p.segments) >= len(q.segments)
	if !q.rest {
		fits = !p.rest && len(p.segments) == len(q.segments) && p.slash == q.slash
	}
	return fits && q.literals&^p.literals == 0 && (!q.hasTemplates || p.withinTemplates(q))
}

func (p *Pattern) withinTemplates(q *Pattern) bool {
	for i, outer := range q.segments {
		switch inner := p.segments[i]; {
		case outer.template == nil || inner.isLiteral():
		case inner.isParam || !outer.template.matchesLoosely(inner.template.shape()):
			return false
		}
	}
	return true
}
