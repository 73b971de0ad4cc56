// Package admin is the operator's page of an engine, and the JSON API behind it.
// Support staff use it to find out why a caller is refused, and to let them in.
// It also lists the bans, blocks and overrides of a whole fleet, and shows live rates.
//
// Mount it on every instance, best on a listener that the public cannot reach:
//
//	page, err := admin.New(engine, admin.Token(os.Getenv("ADMIN_TOKEN")))
//	mux.Handle("/limits/", page)
//
// docs/operator-page.md describes the page, and docs/operator-api.md the API.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/link"
)

// Handler serves the page and its API under any path prefix, stripped or not.
// It must be made by New.
type Handler struct {
	engine    *core.Engine
	internals internals
	decider   *decide.Decider
	authorize func(*http.Request) bool
	options

	origins   http.CrossOriginProtection
	denialLog rate.Sometimes
	names     *namer
	history   history
	refusals  refusals
	shown     shown

	stop    func()
	stopped chan struct{}
}

// internals is what the page needs of an engine beyond its public API.
type internals interface {
	Decider() *decide.Decider
	KeyOf(*core.Budget) []byte
}

// Option configures a Handler.
type Option func(*options)

type options struct {
	operator  func(*http.Request) string
	challenge string
}

// WithOperator names the person behind an authorised request, for the log and for
// the list of blocks and overrides. The default is the user name of HTTP Basic.
func WithOperator(name func(*http.Request) string) Option {
	return func(o *options) { o.operator = name }
}

// WithChallenge replaces the WWW-Authenticate header of a request that is not
// authorised. The default has a browser ask for a name and password; "" answers
// 403 and asks for nothing, as suits a session cookie.
func WithChallenge(challenge string) Option { return func(o *options) { o.challenge = challenge } }

// New returns a Handler that serves only the requests for which authorize holds.
// It watches engine from now until either is closed, and logs to engine's logger.
func New(engine *core.Engine, authorize func(*http.Request) bool, opts ...Option) (*Handler, error) {
	if engine == nil {
		return nil, errors.New("admin: the engine is nil")
	}
	if authorize == nil {
		return nil, errors.New("admin: an authorisation function is required, such as admin.Token with a secret that is not empty")
	}
	h := &Handler{
		engine: engine, authorize: authorize, names: newNamer(), stopped: make(chan struct{}),
		options:   options{operator: basicUser, challenge: `Basic realm="Penstock", charset="UTF-8"`},
		denialLog: rate.Sometimes{Interval: time.Minute},
	}
	for _, opt := range opts {
		opt(&h.options)
	}
	h.internals = link.Internals(engine).(internals)
	h.decider = h.internals.Decider()
	h.refusals.decider, h.refusals.names = h.decider, h.names
	h.decider.Watch()
	engine.CountRequests()
	h.history.sample(engine.Metrics(), time.Now())
	stopObserving := engine.Observe(core.Observer{Refused: h.refusals.record})
	closing := make(chan struct{})
	h.stop = sync.OnceFunc(func() { close(closing) })
	go func() {
		defer close(h.stopped)
		defer stopObserving()
		h.watch(closing)
	}()
	return h, nil
}

func (h *Handler) watch(closing <-chan struct{}) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			m := h.engine.Metrics()
			h.history.sample(m, time.Now())
			h.refusals.tick(m, h.decider.Now())
		case <-closing:
			return
		case <-h.engine.Done():
			return
		}
	}
}

// Close stops watching the engine. It always returns nil.
func (h *Handler) Close() error {
	h.stop()
	<-h.stopped
	return nil
}

type endpoint struct {
	method string
	serve  func(*Handler, *http.Request) (any, error)
}

// endpoints are found by the end of the path, as the prefix is unknown.
var endpoints = map[string]endpoint{
	"state":            {http.MethodGet, (*Handler).state},
	"in_force":         {http.MethodGet, (*Handler).inForce},
	"search":           {http.MethodPost, (*Handler).search},
	"lookup":           {http.MethodPost, (*Handler).lookUp},
	reset.name:         {http.MethodPost, reset.serve},
	unban.name:         {http.MethodPost, unban.serve},
	block.name:         {http.MethodPost, block.serve},
	override.name:      {http.MethodPost, override.serve},
	clearOverride.name: {http.MethodPost, clearOverride.serve},
}

// maxRequestBody leaves room for any header that a server takes by default.
const maxRequestBody = 2 << 20

// ServeHTTP answers with the page, unless the path ends in one of the API.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", page.policy)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	if err := h.guard(header, r); err != nil {
		writeError(w, err)
		return
	}
	dir, name := path.Split(strings.TrimSuffix(r.URL.Path, "/"))
	api, found := endpoints[name]
	found = found && path.Base(dir) == "api"
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case !found && reads:
		header.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page.html)
	case !found:
		names := strings.Join(slices.Sorted(maps.Keys(endpoints)), ", api/")
		writeError(w, failf(http.StatusNotFound, "no such endpoint: there are api/%s", names))
	case r.Method != api.method:
		header.Set("Allow", api.method)
		writeError(w, failf(http.StatusMethodNotAllowed, "api/%s takes %s", name, api.method))
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBody)
		if answer, err := api.serve(h, r); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, answer)
		}
	}
}

// guard checks the origin first, so that another site cannot raise the password prompt with a form.
func (h *Handler) guard(header http.Header, r *http.Request) error {
	if err := h.origins.Check(r); err != nil {
		return failf(http.StatusForbidden, "%v", err)
	}
	if h.authorize(r) {
		return nil
	}
	if r.Header.Get("Authorization") != "" { // a browser's first request has none
		h.denialLog.Do(func() {
			h.engine.Logger().Warn("penstock: the operator's page refused wrong credentials", h.client(r))
		})
	}
	if h.challenge == "" {
		return failf(http.StatusForbidden, "not authorised")
	}
	header.Set("WWW-Authenticate", h.challenge)
	return failf(http.StatusUnauthorized, "not authorised")
}

func (h *Handler) client(r *http.Request) slog.Attr {
	if addr, _ := h.engine.Client(r.RemoteAddr, r.Header.Values); addr.IsValid() {
		return slog.String("from", addr.String())
	}
	return slog.String("from", "unix")
}

// failure is an error with its HTTP status.
type failure struct {
	status int
	error
}

func failf(status int, format string, args ...any) error {
	return failure{status, fmt.Errorf(format, args...)}
}

// partialFailure is the error of a change that has reached this instance, and not the store.
type partialFailure struct {
	error
	budget *budgetState
}

func (f partialFailure) Unwrap() error { return f.error }

// writeError takes the engine's errors, other than the store's, for faults in what was asked.
func writeError(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if f, ok := errors.AsType[failure](err); ok {
		status = f.status
	} else if errors.Is(err, core.ErrStoreUnavailable) {
		status = http.StatusServiceUnavailable
	}
	answer := map[string]any{"error": message(err)}
	if partial, ok := errors.AsType[partialFailure](err); ok {
		answer["budget"] = partial.budget
	}
	writeJSON(w, status, answer)
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(err.Error(), "penstock: ", "")
}

func writeJSON(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // only a client that has left makes it fail
}
