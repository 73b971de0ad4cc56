package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
)

const (
	jwksTimeout = 5 * time.Second
	// jwksMaxAge bounds how long a withdrawn key is believed.
	jwksMaxAge = 5 * time.Minute
	// jwksPause is the least time between two fetches that tokens or failures cause.
	jwksPause = 5 * time.Second
)

// jwks is the keySource of tokens whose issuer publishes its keys. The library
// fetches and reads them. When to fetch is decided here, as its own schedule has
// callers wait for a dead issuer, and does not tell when the keys have changed.
type jwks struct {
	ctx    context.Context
	url    string
	client *http.Client
	logger *slog.Logger

	keys     atomic.Pointer[keySet]
	failing  atomic.Bool
	failures throttledLog

	mu      sync.Mutex // held during a fetch
	fetched time.Time
}

// watchJWKS fetches the keys, and keeps them fresh until ctx ends. An issuer that
// is down stops no gateway from starting: callers are anonymous until it is back.
func watchJWKS(ctx context.Context, address string, client *http.Client, logger *slog.Logger) *jwks {
	j := &jwks{ctx: ctx, url: address, client: client, logger: logger}
	j.keys.Store(&keySet{find: func(*jwt.Token) (any, error) { return nil, errors.New("the JWKS has not been fetched yet") }})
	j.refresh(0)
	go func() {
		for tick := time.Tick(jwksPause); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if j.failing.Load() {
				j.refresh(0)
			} else {
				j.refresh(jwksMaxAge)
			}
		}
	}()
	return j
}

func (j *jwks) current() *keySet { return j.keys.Load() }

// renewed has the first tokens of a new key wait for it, unless the issuer is known to be down.
func (j *jwks) renewed() *keySet {
	if !j.failing.Load() {
		j.refresh(jwksPause)
	}
	return j.current()
}

// reload leaves a failure to be logged and tried again like any other.
func (j *jwks) reload() error {
	j.refresh(0)
	return nil
}

func (j *jwks) refresh(ifOlderThan time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if time.Since(j.fetched) < ifOlderThan {
		return
	}
	keys, err := j.fetch()
	j.fetched = time.Now()
	wasFailing := j.failing.Swap(err != nil)
	switch {
	case j.ctx.Err() != nil:
	case err != nil:
		j.failures.warn(j.logger, "penstock: the JWKS could not be fetched; tokens that the keys at hand cannot verify are anonymous", "error", err)
	case keys.contents != j.current().contents:
		j.keys.Store(keys)
		j.logger.Info("penstock: the JWKS has new keys")
	case wasFailing:
		j.logger.Info("penstock: the JWKS is back")
	}
}

func (j *jwks) fetch() (*keySet, error) {
	storage, err := jwkset.NewStorageFromHTTP(j.url, jwkset.HTTPClientStorageOptions{Ctx: j.ctx, Client: j.client, HTTPTimeout: jwksTimeout})
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, urlErr.Err // without the URL, whose query may hold a key
	} else if err != nil {
		return nil, err
	}
	published, err := storage.Marshal(j.ctx)
	if err != nil {
		return nil, err
	}
	if len(published.Keys) == 0 {
		j.failures.warn(j.logger, "penstock: the JWKS has no keys, so every token is anonymous", "fix", "--jwks-url takes the issuer's jwks_uri")
	}
	finder, err := keyfunc.New(keyfunc.Options{Storage: storage, UseWhitelist: []jwkset.USE{jwkset.UseSig, ""}})
	if err != nil {
		return nil, err
	}
	return &keySet{find: finder.Keyfunc, contents: fmt.Sprint(published)}, nil
}
