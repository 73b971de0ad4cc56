package admin_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/admin"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/e2e/internal/browser"
)

const token = "correct-horse"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(policies string) core.Config { return must(dsl.Parse([]byte(policies), "test.hcl")) }

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// instance is an app behind an engine, and the server of its operator's page.
type instance struct {
	t      *testing.T
	engine *core.Engine
	app    http.Handler
	server *httptest.Server
	log    syncBuffer
}

func newInstance(t *testing.T, cfg core.Config, opts ...core.Option) *instance {
	t.Helper()
	in := &instance{t: t}
	in.engine = must(core.New(cfg, append(opts, core.WithLogger(slog.New(slog.NewTextHandler(&in.log, nil))))...))
	t.Cleanup(func() { in.engine.Close() })
	identity := httplimit.WithIdentity(func(r *http.Request) core.Identity {
		return core.Identity{User: r.Header.Get("User"), Claims: map[string]any{"plan": r.Header.Get("Plan")}}
	})
	in.app = httplimit.Middleware(in.engine, identity)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Password") == "wrong" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	page, mux := must(admin.New(in.engine, admin.Token(token))), http.NewServeMux()
	mux.Handle("/ops/limits", page)
	mux.Handle("/ops/limits/", page)
	in.server = httptest.NewServer(mux)
	t.Cleanup(in.server.Close)
	return in
}

// send has the app serve a GET some times, and returns the last status. headers are names and values by turns.
func (in *instance) send(times int, target string, headers ...string) (status int) {
	for range times {
		status = in.serve(httptest.NewRequest(http.MethodGet, target, nil), headers...)
	}
	return status
}

func (in *instance) logIn(times int, email, password string) (status int) {
	for range times {
		request := httptest.NewRequest(http.MethodPost, "/auth/login", strings.NewReader(fmt.Sprintf(`{"email": %q}`, email)))
		status = in.serve(request, "Content-Type", "application/json", "Password", password)
	}
	return status
}

func (in *instance) serve(request *http.Request, headers ...string) int {
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	in.app.ServeHTTP(w, request)
	return w.Code
}

func (in *instance) expect(status int, target string, headers ...string) {
	in.t.Helper()
	if got := in.send(1, target, headers...); got != status {
		in.t.Fatalf("GET %s: status %d, want %d", target, got, status)
	}
}

// page is a tab that shows an instance's page.
type page struct {
	*browser.Tab
	console syncBuffer
}

func (in *instance) open(tab *browser.Tab) *page {
	p := &page{Tab: tab}
	messages := chromedp.Console(tab.Context())
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			fmt.Fprintln(&p.console, message.Text)
		}
	}()
	address := must(url.Parse(in.server.URL + "/ops/limits"))
	address.User = url.UserPassword("olga", token) // sent only once the page has asked for it
	tab.Do(chromedp.Navigate(address.String()))
	tab.See("#status", "Live")
	return p
}

func (p *page) search(text string) { p.Type("#search", text+"\r") }

// confirm fills in the dialog's fields, given as selectors and texts by turns, and sends it.
func (p *page) confirm(fields ...string) {
	p.Await(`document.querySelector("#confirm").open`)
	for i := 0; i < len(fields); i += 2 {
		p.Type(fields[i], fields[i+1])
	}
	p.Click("#confirm-yes")
}

func (p *page) count(selector string, want int) {
	p.Await(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}
