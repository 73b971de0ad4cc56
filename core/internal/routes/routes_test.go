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
		{"/v{n}/a.{b}", "/V{m}/%61.{c}"},
		{`/a\:b`, "/a%3Ab"},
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
		"/login.:format": `"login.{format}"`, "/login(.:format)": `"login.{format}"`, "/api/v:n/media": `"v{n}"`, "/:id.json": `"{id}.json"`,
		"/v1/{name}:cancel": `"{name}\\:cancel"`, "/:from-:to": "bare colon", "/u/<int:id>": `"{id}"`, "/u/[id]": `"{id}"`, `/u/\d+`: "cannot be matched",
		"/{a}{b}": "nothing between", "/{a}.{a}": "twice", "/v{n": "cannot be matched", "/v{}": "parameter's name", "/v{rest...}": "parameter's name",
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

func TestTemplates(t *testing.T) {
	for _, test := range []struct{ pattern, path, want string }{
		{"/login.{p}", "/login.json", "strict json"},
		{"/login.{p}", "/LOGIN.Json/", "loose Json"},
		{"/login.{p}", "/login%2Ejson", "loose json"},
		{"/login.{p}", "/login.", "loose "},
		{"/login.{p}", "/login", ""},
		{"/api/v{p}/media", "/api/v%32/media", "strict 2"},
		{"/api/v{p}/media", "/api//v2/media;x", "loose 2"},
		{"/api/v{p}/media", "/api/w2/media", ""},
		{"/{p}.{format}", "/a.b.c", "strict a"},
		{"/{p}.json", "/a.b.json", "strict a.b"},
		{"/a{p}a", "/a", ""},
		{"/{p}0", "/a%20", "loose a%2"},
		{`/jobs/{p}\:cancel`, "/jobs/7:cancel", "strict 7"},
	} {
		var m Matcher
		m.Match(NewTable(mustParse(t, test.pattern)), "GET", test.path, "")
		got := ""
		if len(m.Matches) > 0 {
			value, _ := m.Param(&m.Matches[0], "p")
			got = map[bool]string{true: "strict ", false: "loose "}[m.Matches[0].Strict] + value
		}
		if got != test.want {
			t.Errorf("%s on %s: got %q, want %q", test.pattern, test.path, got, test.want)
		}
	}
}

func TestATemplateLiesBetweenALiteralAndAParameter(t *testing.T) {
	patterns := mustParse(t, "/v1.json", "/v{n}.json", "/v{n}.{format}", "/{name}.{format}", "/:any", "/*")
	table := NewTable(append(patterns, mustParse(t, "/w{n}.xml")...))
	for i, p := range patterns {
		for j, q := range patterns {
			if p.Narrower(q) != (i < j) {
				t.Errorf("pattern %d is narrower than %d: got %t", i, j, i >= j)
			}
		}
		if got, want := len(table.Overlapping(p)), 6+min(i/3, 1); got != want {
			t.Errorf("pattern %d overlaps %d, want %d", i, got, want)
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
			if p, err := Parse([]string{"", "GET ", "POST ", "HEAD,POST "}[random.IntN(4)] + join("a", "A", "x", "é", "a%2Fx", "a{t}", "{u}.x", ":p", ":q", "*", "{$}")); err == nil {
				patterns = append(patterns, p)
			}
		}
		table := NewTable(patterns)
		for range 100 {
			method, path := []string{"GET", "get", "HEAD", "POST", "BREW"}[random.IntN(5)], join("a", "a", "A", "x", "7", "é", "", "..", "%61", "a;", "b.x", "%2e", "b%2F", "%", "%C3%A9")
			var quick, slow Matcher
			quick.Match(table, method, path, "")
			slow.Search(table, method, path, "")
			if !slices.Equal(quick.Matches, slow.Matches) || quick.OtherMethods != slow.OtherMethods {
				t.Fatalf("%s %s: got %v, want %v", method, path, quick.Answer, slow.Answer)
			}
			if table.Shortcut(method, path, "") != 0 {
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
	for _, seed := range []string{"GET /a/:id/*", "/{$}", "/a%2Fb/{x...}", "/İ/%ff", `/V{n}/{a}.{b}\:Ⱥ`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		var m Matcher
		method, target := p.Example()
		m.Match(NewTable([]*Pattern{p}), method, target, "")
		if len(m.Matches) != 1 {
			t.Errorf("no match for %s %q", method, target)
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

// FuzzTemplateIndex holds the look-up of templates to trying each of them.
func FuzzTemplateIndex(f *testing.F) {
	for _, seed := range []string{"V1", "a.b", "login.json", "LOGIN.", "v.v", "é-É:X", "%76%2e", ""} {
		f.Add(seed)
	}
	table := NewTable(mustParse(f, "/v{n}", "/V{n}.{f}", "/{a}.{b}", "/login.{f}", "/{a}.json", `/É{a}\:x`, "/v{a}v"))
	f.Fuzz(func(t *testing.T, segment string) {
		found := table.root.templates.appendMatching(nil, segment)
		for _, child := range table.root.templates.all() {
			if got := slices.Contains(found, child); got != child.template.matchesLoosely(segment) {
				t.Errorf("%q found %q: %t", segment, child.template.texts, got)
			}
		}
	})
}
