package routes

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
)

func mustParse(t testing.TB, texts ...string) []*Pattern {
	t.Helper()
	var patterns []*Pattern
	for _, text := range texts {
		p, err := Parse(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		patterns = append(patterns, p)
	}
	return patterns
}

func TestParse(t *testing.T) {
	for _, same := range [][]string{
		{"GET /a/:id", " get\t/A/{x} ", "GET\u00a0/a/:id", "GET,HEAD /%61/:y"},
		{"POST,PUT /a/*", "put, post /a/*rest", "POST PUT /a/{rest...}"},
	} {
		for i, p := range mustParse(t, same...) {
			if p.Shape() != mustParse(t, same[0])[0].Shape() {
				t.Errorf("%q differs from %q", same[i], same[0])
			}
		}
	}
	for text, says := range map[string]string{
		"": `starts with "/"`, "api/x": `starts with "/"`, "GET api/x": `starts with "/"`, "GTE /x": "not an HTTP method",
		"/": `"/{$}"`, "/a//b": "empty", "/a/*/b": "come last", "/a/*.png": "parameter's name", "/a/b*": "cannot be matched",
		"/a/{id:[0-9]+}": "no constraint", "/a/:x/:x": "twice", "/a?b=1": "query", strings.Repeat("/a", 65): "at most 64",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want an error that says %q", text, err, says)
		}
	}
}

func TestOverlapping(t *testing.T) {
	patterns := mustParse(t, "/a/:x", "/*", "POST /A/b", "/a/b/*", "/:y/c", "/a", "/b/*", "GET /a/c")
	table := NewTable(patterns)
	for route, want := range map[int][]int{0: {0, 1, 2, 3, 4, 7}, 2: {0, 1, 2, 3}, 5: {1, 5}, 6: {1, 4, 6}} {
		if got := slices.Sorted(slices.Values(table.Overlapping(patterns[route]))); !slices.Equal(got, want) {
			t.Errorf("route %d: got %v, want %v", route, got, want)
		}
	}
}

func TestShortcutsAgreeWithTheWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	join := func(parts ...string) (path string) {
		for range 1 + random.IntN(3) {
			path += "/" + parts[random.IntN(len(parts))]
		}
		return path
	}
	taken := 0
	for range 500 {
		var patterns []*Pattern
		for len(patterns) < 6 {
			if p, err := Parse([]string{"", "GET ", "POST ", "HEAD,POST "}[random.IntN(4)] + join("a", "A", "x", "é", "a%2Fx", ":p", ":q", "*", "{$}")); err == nil {
				patterns = append(patterns, p)
			}
		}
		table := NewTable(patterns)
		walked := &Table{root: table.root}
		walked.addShortcuts(nil)
		for range 100 {
			method, path := []string{"GET", "get", "HEAD", "POST", "BREW"}[random.IntN(5)], join("a", "a", "A", "x", "7", "é", "", "..", "%61", "a;")
			var quick, slow Matcher
			quick.Match(table, method, path, "")
			slow.Match(walked, method, path, "")
			if !slices.Equal(quick.Matches, slow.Matches) {
				t.Fatalf("%s %s: got %v, want %v", method, path, quick.Matches, slow.Matches)
			}
			if quick.Answer != 0 {
				taken++
			}
		}
	}
	if taken < 1000 {
		t.Errorf("only %d paths took a shortcut", taken)
	}
}

// FuzzPattern checks that a pattern which parses matches a path made from it.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"GET /a/:id/*", "/{$}", "/a%2Fb/{x...}", "/İ/%ff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		var target strings.Builder
		for _, s := range p.segments {
			target.WriteString("/" + url.PathEscape(s.text))
		}
		var m Matcher
		if !slices.ContainsFunc(knownMethods, func(method string) bool {
			m.Match(NewTable([]*Pattern{p}), method, target.String(), "")
			return len(m.Matches) == 1
		}) {
			t.Errorf("no match for %q", target.String())
		}
	})
}

// FuzzReadings checks both halves of the rule against ServeMux: whichever way a
// path is read, the pattern that it reaches is matched, and a strict match is
// matched in every reading.
func FuzzReadings(f *testing.F) {
	for _, seed := range []string{"/auth/%6cogin", "/auth%2Flogin", "/files/%2e%2e/items/1", "//items//1/", "/items/a%2Fb", "/files/a;b/"} {
		f.Add(seed)
	}
	texts := []string{"/auth/login", "/items/{id}", "/u/{id}/posts", "/files/{rest...}"}
	table := NewTable(mustParse(f, texts...))
	muxes := make([]*http.ServeMux, len(texts))
	for i, text := range texts {
		muxes[i] = http.NewServeMux()
		muxes[i].Handle(text, http.NotFoundHandler())
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var m Matcher
		m.Match(table, "GET", raw, "")
		u, err := url.ParseRequestURI(raw)
		if err != nil || raw[0] != '/' || strings.Contains(raw, "?") {
			return
		}
		for route, mux := range muxes {
			i := slices.IndexFunc(m.Matches, func(match Match) bool { return match.Route == route })
			for _, reading := range []*url.URL{u, {Path: u.Path}, {Path: path.Clean(u.Path)}} {
				_, reached := mux.Handler(&http.Request{Method: http.MethodGet, URL: reading})
				if reached != "" && i < 0 {
					t.Errorf("%q reaches %s unmatched", reading, texts[route])
				}
				if reached == "" && i >= 0 && m.Matches[i].Strict {
					t.Errorf("%q is strict for %s, but %q does not reach it", raw, texts[route], reading)
				}
			}
		}
	})
}
