package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
	"github.com/penstock-go/penstock/core"
)

const (
	lookupTimeout = 3 * time.Second
	// lookupPause is how long a known key is not asked about after the service has failed to answer for it.
	lookupPause = 5 * time.Second
	// maxLookups bounds the connections that a flood of invented keys opens to the service.
	maxLookups     = 64
	maxAnswerBytes = 16 << 10
)

// LookupConfig says whom to ask about API keys.
type LookupConfig struct {
	URL string
	// Headers are the canonical names of the headers that may hold a key.
	Headers []string
	// TTL is how long an answer is used before the service is asked again.
	TTL time.Duration
}

// Lookup finds who is calling by asking the operator's service about an API key.
type Lookup struct {
	ctx    context.Context
	config LookupConfig
	client *http.Client
	logger *slog.Logger

	// The caches are apart so that invented keys push out no real one. An entry of
	// known stays past its time, to be used while the service is down.
	known, unknown *lru.Cache[digest, answer]
	questions      singleflight.Group
	failing        atomic.Bool
	failures       throttled.Log
}

// answer is what the service said about one key.
type answer struct {
	identity core.Identity
	until    time.Time
}

// NewLookup returns a Lookup that works until ctx ends.
func NewLookup(ctx context.Context, config LookupConfig, logger *slog.Logger) *Lookup {
	client := &http.Client{
		Transport: &http.Transport{
			MaxConnsPerHost: maxLookups, MaxIdleConnsPerHost: maxLookups, IdleConnTimeout: 30 * time.Second, ForceAttemptHTTP2: true,
		},
		// A redirect would take the caller's key to another address.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	context.AfterFunc(ctx, client.CloseIdleConnections)
	return &Lookup{
		ctx: ctx, config: config, client: client, logger: logger,
		known: newCache[answer](goodKept), unknown: newCache[answer](badKept),
	}
}

// Failing reports whether the latest question to the service got no proper answer.
func (l *Lookup) Failing() bool { return l.failing.Load() }

func (l *Lookup) identify(r *http.Request) core.Identity {
	credentials, key := l.credentials(r)
	if credentials == nil {
		return core.Identity{}
	}
	last, fresh := l.recall(key)
	if fresh {
		return last
	}
	asked := l.questions.DoChan(string(key[:]), func() (any, error) { return l.refresh(key, credentials), nil })
	if l.Failing() && l.known.Contains(key) {
		return last // rather than wait for a service that is down
	}
	select {
	case result := <-asked:
		return result.Val.(core.Identity)
	case <-r.Context().Done():
		return last
	}
}

// credentials returns all the headers of a request that may hold a key, or nil. If there
// are several, the service chooses among them, as it does when it authenticates the request.
func (l *Lookup) credentials(r *http.Request) (http.Header, digest) {
	var found http.Header
	var text []byte
	for _, name := range l.config.Headers {
		for _, value := range r.Header[name] {
			if found == nil {
				found = make(http.Header)
			}
			found[name] = r.Header[name]
			text = append(text, name+":"+value+"\n"...)
		}
	}
	return found, sha256.Sum256(text)
}

// recall returns a key's last identity, and whether it may be used without asking.
func (l *Lookup) recall(key digest) (identity core.Identity, fresh bool) {
	last, ok := l.known.Get(key)
	if !ok {
		last, _ = l.unknown.Get(key)
	}
	return last.identity, time.Now().Before(last.until)
}

func (l *Lookup) refresh(key digest, credentials http.Header) core.Identity {
	last, fresh := l.recall(key)
	if fresh {
		return last // another request's question was answered a moment ago
	}
	identity, err := l.ask(credentials)
	denied := isDenial(err)
	failed := err != nil && !denied
	l.failing.Store(failed)
	if failed {
		l.failures.Warn(l.logger, "penstock: the identity service failed; known keys keep their identity, and others are anonymous", "error", err)
	}
	switch now := time.Now(); {
	case err == nil:
		l.known.Add(key, answer{identity, now.Add(l.config.TTL)})
		return identity
	case failed && l.known.Contains(key):
		l.known.Add(key, answer{last, now.Add(lookupPause)})
		return last
	default:
		l.unknown.Add(key, answer{until: now.Add(badMemory)})
		l.known.Remove(key)
		return core.Identity{}
	}
}

// isDenial reports whether the service has said that a key is nobody's.
func isDenial(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
}

// ask takes {"user": ..., "claims": {...}}, or claims alone as a token would have them.
func (l *Lookup) ask(credentials http.Header) (core.Identity, error) {
	ctx, cancel := context.WithTimeout(l.ctx, lookupTimeout)
	defer cancel()
	var fields map[string]any
	if err := getJSON(ctx, l.client, l.config.URL, credentials, maxAnswerBytes, &fields); err != nil {
		return core.Identity{}, err
	}
	claims, nested := fields["claims"].(map[string]any)
	if !nested {
		claims = fields
	}
	identity := core.IdentityFromClaims(claims)
	// A user may be a number, and is read as a token's subject would be.
	if named := core.IdentityFromClaims(map[string]any{"sub": fields["user"]}); named.User != "" {
		identity.User = named.User
	}
	if identity.User == "" && !nested {
		return core.Identity{}, errors.New(`its answer names nobody; it must be like {"user": "ann", "claims": {"plan": "pro"}}`)
	}
	return identity, nil
}
