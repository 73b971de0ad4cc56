package routes

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// methodSet has a bit for each known method, and one for all the others.
type methodSet uint32

const (
	getMethod     = methodSet(1) // the first of knownMethods
	anyMethod     = ^methodSet(0)
	unknownMethod = methodSet(1) << 31
)

// knownMethods is a closed list so that a misspelt method is an error, not a route that never matches.
var knownMethods = []string{
	"GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "TRACE", "QUERY", "PURGE",
	"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH",
}

func parseMethods(text string) (methodSet, error) {
	var set methodSet
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		bit, _ := methodBit(name)
		if bit == unknownMethod {
			return 0, fmt.Errorf("%q is not an HTTP method: write one such as GET or POST, or none for every method", name)
		}
		if strings.EqualFold(name, "GET") {
			head, _ := methodBit("HEAD")
			bit |= head
		}
		set |= bit
	}
	if set == 0 {
		return anyMethod, nil
	}
	return set, nil
}

func methodBit(name string) (bit methodSet, exact bool) {
	if i := slices.Index(knownMethods, name); i >= 0 {
		return 1 << i, true
	}
	if i := slices.Index(knownMethods, strings.ToUpper(name)); i >= 0 {
		return 1 << i, false
	}
	return unknownMethod, true
}

// KnownMethod returns a method's name in upper case, or "" if no pattern could name it.
func KnownMethod(name string) string {
	for _, known := range knownMethods {
		if strings.EqualFold(name, known) {
			return known
		}
	}
	return ""
}
