package bodyfield

import (
	"iter"
	"net/url"
	"strings"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// maxFields is the most that a form may have. Past it, net/url gives a handler none of them.
const maxFields = 10_000

// isWellFormed reports whether net/url would read all of a form.
func isWellFormed(form string) bool {
	return strings.Count(form, "&") < maxFields && isPlainPair(form)
}

// isPlainPair reports whether all frameworks agree on a pair. Some take a semicolon
// for a separator, some keep it or a broken escape as it stands, and some drop the pair.
func isPlainPair(pair string) bool {
	return strings.IndexByte(pair, ';') < 0 && routes.HasValidEscapes(pair)
}

func decode(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return routes.Unescape(strings.ReplaceAll(text, "+", " "))
}

// inQuery is inForm for a query, which the server has not checked as Parse does a form.
func (s *search) inQuery(query string, isPlace bool) {
	before := *s
	s.inForm(query, isPlace)
	// net/http takes "#" for plain text, and most other servers end the query there.
	if start, _, hasFragment := strings.Cut(query, "#"); hasFragment {
		before.inForm(start, isPlace)
		s.ambiguous = s.ambiguous || before.ambiguous || before.text != s.text
	}
	if len(query) >= maxFields && s.seen && strings.Count(query, "&") >= maxFields {
		s.ambiguous = true
	}
}

// inForm searches a URL-encoded form. isPlace says that every handler would look there.
// A malformed pair matters only if it could be the field.
func (s *search) inForm(form string, isPlace bool) {
	if form == "" {
		return
	}
	var items itemCount
	bare := bareName(s.name)
	for pair := range strings.SplitSeq(form, "&") {
		for piece := range strings.SplitSeq(pair, ";") {
			key, value, _ := strings.Cut(piece, "=")
			key = decode(key)
			switch {
			case s.counts && items.add(key, bare):
			case !s.counts && strings.EqualFold(bareName(key), bare):
				s.add(decode(value), isPlace && s.isUsualSpelling(key))
			default:
				continue
			}
			s.ambiguous = s.ambiguous || !isPlainPair(pair)
		}
	}
	s.addItems(items, isPlace)
}

func (s *search) isUsualSpelling(key string) bool {
	return key == s.name || (!s.isLiteral && strings.ReplaceAll(strings.ReplaceAll(key, "[", "."), "]", "") == s.name)
}

func (s *search) addItems(items itemCount, isPlace bool) {
	if items.total() == 0 {
		return
	}
	// Some handlers join the query's items to the body's, so even equal counts are no agreement.
	s.ambiguous = s.ambiguous || s.seen
	s.addCount(items.total(), isPlace)
}

// itemCount counts the items of a list in a form. Spellings are added up, so that no handler finds more.
type itemCount struct {
	// plain counts the keys of one value each: items, items[], items[0].
	plain int
	// indexes has the position of each item that has fields of its own: items[0][id], items[0][size].
	indexes map[string]bool
}

func (c *itemCount) total() int { return c.plain + len(c.indexes) }

// add counts a key if it belongs to the list with that bare name.
func (c *itemCount) add(key, bare string) (belongs bool) {
	if strings.EqualFold(bareName(key), bare) {
		c.plain++
		return true
	}
	var name string
	for part := range nameParts(key) {
		switch {
		case strings.EqualFold(name, bare) && isIndex(part):
			if c.indexes == nil {
				c.indexes = make(map[string]bool)
			}
			c.indexes[part] = true
			return true
		case strings.EqualFold(name, bare):
			c.plain++
			return true
		case len(name) > len(bare):
			return false
		case !isIndex(part):
			name += part
		}
	}
	return false
}

func isMark(r rune) bool { return r == '[' || r == ']' || r == '.' }

func isIndex(part string) bool { return strings.Trim(part, "0123456789") == "" }

func nameParts(name string) iter.Seq[string] { return strings.FieldsFuncSeq(name, isMark) }

// bareName drops the brackets, dots and indexes with which binders spell one
// field in many ways: user.email, user[email], user[email][], user[0][email].
// Some decoders also drop a byte order mark before the first name.
func bareName(name string) string {
	name = strings.TrimPrefix(name, byteOrderMark)
	if !strings.ContainsFunc(name, isMark) {
		return name
	}
	var bare strings.Builder
	parts, last := 0, ""
	for part := range nameParts(name) {
		parts, last = parts+1, part
		if !isIndex(part) {
			bare.WriteString(part)
		}
	}
	if parts == 1 {
		return last // a number that stands alone is a name
	}
	return bare.String()
}
