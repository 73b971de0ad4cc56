package routes

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const maxSegments = 64

// Parse reads a pattern. Its error says how to fix the mistake.
func Parse(text string) (*Pattern, error) {
	start := strings.IndexByte(text, '/')
	methods, path := text[:max(start, 0)], strings.TrimSpace(text[max(start, 0):])
	lacksSpace := methods != "" && strings.TrimRightFunc(methods, unicode.IsSpace) == methods
	if start < 0 || lacksSpace {
		return nil, errors.New(`a route is a path that starts with "/", after any methods and a space, as in "GET /api/*"`)
	}
	set, err := parseMethods(methods)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, "/") {
		return nil, fmt.Errorf("routers disagree on a pattern that ends in a slash: write %q for all below it, or %q for just that path",
			path+"*", path+"{$}")
	}
	if strings.Count(path, "/") > maxSegments {
		return nil, fmt.Errorf("a pattern may have at most %d segments", maxSegments)
	}
	p := &Pattern{methods: set}
	for part := range strings.SplitSeq(path[1:], "/") {
		if err := p.add(part); err != nil {
			return nil, err
		}
	}
	return p, nil
}

var (
	bracedParam = regexp.MustCompile(`\{([^{}]*)\}`)
	// colonParam is a colon that no backslash escapes, with the byte before it and the name after it.
	colonParam = regexp.MustCompile(`(^|[^\\]):([\pL\pN_]*)`)
	// foreignParam is a parameter as Flask, Django or Next.js spell it.
	foreignParam = regexp.MustCompile(`<(?:\w+:)?(\w+)>|^\[+\.*(\w+)\]+$`)
)

func (p *Pattern) add(part string) error {
	isBraced := strings.HasPrefix(part, "{") && strings.IndexByte(part, '}') == len(part)-1
	switch {
	case p.rest || p.slash:
		return errors.New(`"*", "{rest...}" and "{$}" come last: for one segment in the middle, write ":name"`)
	case part == "{$}":
		p.slash = true
		return nil
	case part == "*":
		p.rest = true
		return nil
	case strings.HasPrefix(part, "*"):
		return p.addRest(part[1:])
	case isBraced && strings.HasSuffix(part, "...}"):
		return p.addRest(strings.TrimSuffix(part[1:], "...}"))
	case isBraced:
		return p.addParam(part[1 : len(part)-1])
	case strings.HasPrefix(part, ":") && !strings.ContainsAny(part[1:], `.:\`):
		return p.addParam(part[1:])
	case part == "" || part == "." || part == "..":
		return errors.New(`a pattern cannot have an empty, "." or ".." segment`)
	}
	return p.addText(part)
}

func (p *Pattern) addParam(name string) error {
	err := p.checkName(name)
	p.segments = append(p.segments, segment{text: name, isParam: true})
	return err
}

func (p *Pattern) addRest(name string) error {
	err := p.checkName(name)
	p.rest, p.restName = true, name
	return err
}

func (p *Pattern) checkName(name string) error {
	foreign := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' }
	switch {
	case name == "" || strings.ContainsFunc(name, foreign):
		return fmt.Errorf("%q is not a parameter's name: write it in letters, digits, _ and -, with no constraint", name)
	case p.HasParam(name):
		return fmt.Errorf("the parameter %q stands twice", name)
	}
	return nil
}

// addText adds a segment of plain text, which may have parameters in braces among it.
func (p *Pattern) addText(part string) error {
	texts := bracedParam.Split(part, -1)
	for i, text := range texts {
		if err := checkText(text, part); err != nil {
			return err
		}
		if text == "" && 0 < i && i < len(texts)-1 {
			return fmt.Errorf("%q has two parameters with nothing between them: write one, or put a text between", part)
		}
		texts[i] = Unescape(strings.ReplaceAll(text, `\:`, ":"))
	}
	if len(texts) == 1 {
		p.literals |= 1 << len(p.segments)
		p.segments = append(p.segments, segment{text: texts[0]})
		return nil
	}
	t := &template{texts: texts}
	p.segments = append(p.segments, segment{template: t})
	p.hasTemplates = true
	for _, match := range bracedParam.FindAllStringSubmatch(part, -1) {
		if err := p.checkName(match[1]); err != nil {
			return err
		}
		t.names = append(t.names, match[1])
	}
	return nil
}

// checkText refuses what other routers give a meaning to. As plain text it would match no request, and limit nothing.
func checkText(text, part string) error {
	switch {
	case strings.ContainsAny(text, "?#"):
		return errors.New(`a pattern is a path alone: to tell requests apart by their query, use when = query("name") == "value"`)
	case strings.ContainsAny(text, "<[") && foreignParam.MatchString(text):
		return fmt.Errorf("%q would be plain text: for a parameter, write %q", part, foreignParam.ReplaceAllString(part, "{$1$2}"))
	case strings.Contains(text, ":") && colonParam.MatchString(text):
		braced := strings.NewReplacer("(", "", ")", "", "{}", "{name}").Replace(colonParam.ReplaceAllString(part, "$1{$2}"))
		escaped := colonParam.ReplaceAllString(part, `$1\:$2`)
		return fmt.Errorf(`%q has a bare colon: for a parameter, write %q; for a colon, write \: which in quotes is %q`, part, braced, escaped)
	case strings.ContainsAny(strings.ReplaceAll(text, `\:`, ""), `*{}\`), strings.ContainsFunc(text, unicode.IsSpace),
		strings.Contains(Unescape(text), wildcard):
		return fmt.Errorf(`%q cannot be matched: a segment is a whole ":name" or "*", or plain text without spaces that may hold a "{name}"`, part)
	}
	return nil
}
