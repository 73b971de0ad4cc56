package admin_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/admin"
)

func TestNeedsAuthorisation(t *testing.T) {
	r := newRig(t, routed(policy("api", 1, core.IP())))
	for _, authorize := range []func(*http.Request) bool{nil, admin.Token(""), admin.Token(" \n")} {
		if _, err := admin.New(r.engine, authorize); err == nil {
			t.Error("a page was made that nothing guards")
		}
	}
	for _, path := range []string{"/", "/api/state", "/api/lookup", "/api/reset", "/api/unban", "/api/block", "/api/search", "/api/in_force", "/api/override"} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			request := authorised(method, path, `{"policy": "api", "values": {"ip": "192.0.2.1"}, "seconds": 60}`)
			request.SetBasicAuth("olga", "wrong-horse")
			w := r.serve(request)
			wantFailure(t, w, 401, "not authorised")
			if !strings.HasPrefix(w.Header().Get("WWW-Authenticate"), "Basic ") {
				t.Errorf("%s %s does not ask for a password", method, path)
			}
		}
	}
	r.expect(200, "/api")
	if log := r.log.String(); strings.Count(log, "wrong credentials") != 1 || strings.Contains(log, "horse") {
		t.Errorf("want one line without the password, got:\n%s", log)
	}
}

func TestToken(t *testing.T) {
	authorize := admin.Token("a:b c\n")
	for header, want := range map[string]bool{
		"Bearer a:b c": true, "bearer  a:b c": true, "Basic eDphOmIgYw==": true, // x:a:b c
		"": false, "Bearer": false, "Bearer a:b": false, "Bearer a:b cd": false, "a:b c": false, "Basic a:b c": false, "Basic eDo=": false,
	} {
		if got := authorize(&http.Request{Header: http.Header{"Authorization": {header}}}); got != want {
			t.Errorf("%q: %v, want %v", header, got, want)
		}
	}
}

func TestSessionsInPlaceOfBasic(t *testing.T) {
	r := newRig(t, routed(policy("api", 1, core.Everyone())))
	session := func(r *http.Request) string { return r.Header.Get("Session") }
	r.page = must(admin.New(r.engine, func(r *http.Request) bool { return session(r) != "" }, admin.WithChallenge(""), admin.WithOperator(session)))
	request := authorised(http.MethodPost, "/api/reset", `{"policy": "api"}`)
	w := r.serve(request)
	wantFailure(t, w, 403, "not authorised")
	if w.Header().Get("WWW-Authenticate") != "" {
		t.Error("a password is asked for")
	}
	request.Header.Set("Session", "sam")
	r.serve(request)
	if !strings.Contains(r.log.String(), "action=reset policy=api key=everyone operator=sam") {
		t.Errorf("log: %s", &r.log)
	}
}

func TestTokenTypedAsNameIsNotLogged(t *testing.T) {
	r := newRig(t, routed(policy("api", 1, core.Everyone())))
	request := authorised(http.MethodPost, "/api/reset", `{"policy": "api"}`)
	request.SetBasicAuth(token, token)
	r.serve(request)
	if !strings.Contains(r.log.String(), "action=reset") || strings.Contains(r.log.String(), token) {
		t.Errorf("log: %s", &r.log)
	}
}

func TestCrossOriginWritesAreRefused(t *testing.T) {
	r := newRig(t, routed(policy("api", 9, core.Everyone())))
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
		request := authorised(http.MethodPost, "/api/block", `{"policy": "api", "seconds": 60}`)
		request.Header.Set(header[0], header[1])
		wantFailure(t, r.serve(request), 403, "cross-origin")
	}
	wantFailure(t, r.serve(authorised(http.MethodGet, "/api/block", `{"policy": "api", "seconds": 60}`)), 405, "POST")
	r.expect(200, "/api")
}

func TestAnyPrefix(t *testing.T) {
	r := newRig(t, routed(policy("api", 1, core.IP())))
	for _, prefix := range []string{"", "/limits", "/api", "/api/v1/state"} {
		for _, handler := range []http.Handler{r.page, http.StripPrefix(prefix, r.page), http.StripPrefix(prefix+"/", r.page)} {
			for path, want := range map[string]string{"/": "text/html", "/api/state": "application/json"} {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, authorised(http.MethodGet, prefix+path, ""))
				if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || !strings.HasPrefix(got, want) {
					t.Errorf("%s%s: %d %s", prefix, path, w.Code, got)
				}
				if csp := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
					t.Errorf("policy: %s", csp)
				}
			}
		}
	}
}

func TestBadQueries(t *testing.T) {
	trial := policy("trial", 1, core.Everyone())
	trial.Mode = core.Shadow
	r := newRig(t, routed(policy("api", 1, core.Expr{}), trial))
	for _, c := range []struct {
		endpoint, body string
		status         int
		text           string
	}{
		{"lookup", ``, 400, "must be JSON"},
		{"lookup", `{"polcy": "api"}`, 400, "polcy"},
		{"reset", `{"policy": "trial"} {}`, 400, "more follows"},
		{"lookup", `{"row": "` + strings.Repeat("x", 2<<20) + `"}`, 413, "over"},
		{"lookup", `{"policy": "apo"}`, 404, "apo"},
		{"lookup", `{"policy": "api"}`, 400, "give the values"},
		{"lookup", `{"policy": "api", "values": {"ip": "ann"}}`, 400, "not an address"},
		{"lookup", `{"policy": "api", "values": {"usr": "ann"}}`, 400, "does not read usr"},
		{"lookup", `{"values": {"usr": "ann"}}`, 400, "no policy reads usr"},
		{"lookup", `{"policy": "api", "row": "0"}`, 410, "no longer lists"},
		{"reset", `{"values": {"user": "ann"}}`, 400, "is missing"},
		{"reset", `{"policy": "api", "row": "0", "values": {"user": "ann"}}`, 400, "only one"},
		{"block", `{"policy": "api", "values": {"user": "ann"}}`, 400, "seconds"},
		{"block", `{"policy": "api", "values": {"user": "ann"}, "seconds": 18446744074}`, 400, "seconds"},
		{"block", `{"policy": "api", "values": {"user": "ann"}, "seconds": 40000000}`, 400, "400 days"},
		{"block", `{"policy": "trial", "seconds": 60}`, 409, "refuses nobody"},
		{"override", `{"policy": "trial", "seconds": 60}`, 400, "new limit"},
		{"override", `{"policy": "trial", "seconds": 60, "limit": -1}`, 400, "new limit"},
		{"override", `{"policy": "trial", "limit": 5}`, 400, "seconds"},
		{"block", `{"policy": "api", "note": "` + strings.Repeat("é", 201) + `"}`, 400, "200 characters"},
		{"search", `{"search": " "}`, 400, "what is known"},
		{"search", `{"search": "` + strings.Repeat("x", 17<<10) + `"}`, 400, "at most"},
		{"ban", `{}`, 404, "api/block"},
	} {
		wantFailure(t, r.serve(authorised(http.MethodPost, "/api/"+c.endpoint, c.body)), c.status, c.text)
	}
	r.expect(200, "/api", "User", "ann")
}

func TestRatesFollowReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, search := policy("api", 6, core.IP()), policy("search", 100, core.IP())
		r := newRig(t, routed(api))
		sample := func() {
			time.Sleep(2 * time.Second)
			synctest.Wait()
		}
		r.send(4, "/api")
		sample()
		r.reload(routed(api, search))
		if s := r.state(); len(s.Policies) != 2 || s.Policies[1].Rule != "100 per 1h, fixed window" {
			t.Fatalf("after the reload: %+v", s)
		}
		r.send(5, "/api")
		r.send(1, "/search")
		sample()
		p := r.state().Policies
		if !slices.Equal(p[0].Rates.Admitted, []float64{2, 1}) || !slices.Equal(p[0].Rates.Refused, []float64{0, 1.5}) ||
			!slices.Equal(p[1].Rates.Admitted, []float64{0.5}) {
			t.Errorf("rates: %+v", p)
		}

		r.reload(routed(search))
		if r.engine.Reload(routed(policy("search", -1, core.IP()))) == nil {
			t.Fatal("a negative limit was taken")
		}
		time.Sleep(10 * time.Minute)
		if s := r.state(); len(s.Policies) != 1 || len(s.Policies[0].Rates.Admitted) != 150 || len(s.RefusedMost) != 0 || !strings.Contains(s.Reloads.LastError, "limit") {
			t.Errorf("in the end: %+v", s)
		}
	})
}

func TestCloseStopsWatching(t *testing.T) {
	r := newRig(t, routed(policy("api", 0, core.IP())))
	r.send(1, "/api")
	r.page.Close()
	r.page.Close()
	r.send(1, "/api")
	if rows := r.state().RefusedMost; rows[0].Count != 1 {
		t.Errorf("rows: %+v", rows)
	}
}
