package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
)

const (
	maxJWKSBytes = 1 << 20
	jwksTimeout  = 5 * time.Second
	// jwksMaxAge bounds how long a withdrawn key is believed.
	jwksMaxAge = 5 * time.Minute
	// jwksPause is the least time between two fetches that tokens or failures cause.
	jwksPause = 5 * time.Second
)

// jwks is the Keys that an issuer publishes. It does its own fetching, because the
// library's has callers wait for a dead issuer, and drops all keys if one is odd.
type jwks struct {
	ctx    context.Context
	url    string
	client *http.Client
	logger *slog.Logger

	keys              atomic.Pointer[keySet]
	failing           atomic.Bool
	failures, oddKeys throttled.Log

	mu      sync.Mutex // held during a fetch
	fetched time.Time
}

// WatchJWKS fetches the keys, and keeps them fresh until ctx ends. An issuer that
// is down stops no gateway from starting: callers are anonymous until it is back.
func WatchJWKS(ctx context.Context, address string, client *http.Client, logger *slog.Logger) Keys {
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

func (j *jwks) Failing() bool { return j.failing.Load() }

// Reload leaves a failure to be logged and tried again like any other.
func (j *jwks) Reload() error {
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
		j.failures.Warn(j.logger, "penstock: the JWKS could not be fetched; tokens that the keys at hand cannot verify are anonymous", "error", err)
	case keys.contents != j.current().contents:
		j.keys.Store(keys)
		j.logger.Info("penstock: the JWKS has new keys")
	case wasFailing:
		j.logger.Info("penstock: the JWKS is back")
	}
}

func (j *jwks) fetch() (*keySet, error) {
	ctx, cancel := context.WithTimeout(j.ctx, jwksTimeout)
	defer cancel()
	var published struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := getJSON(ctx, j.client, j.url, nil, maxJWKSBytes, &published); err != nil {
		return nil, err
	}
	var keys publicKeys
	for i, text := range published.Keys {
		key, err := parseKey(text)
		if err != nil {
			j.oddKeys.Warn(j.logger, "penstock: a key of the JWKS cannot be read, and is left out", "position", i+1, "error", err)
		} else if key.Marshal().USE != jwkset.UseEnc {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		j.failures.Warn(j.logger, "penstock: the JWKS has no keys, so every token is anonymous", "fix", "--jwks-url takes the issuer's jwks_uri")
	}
	return &keySet{find: keys.find, contents: fmt.Sprintf("%s", published.Keys)}, nil
}

// parseKey reads only what verifying needs. The library would refuse a good key for
// what stands beside it, such as a certificate's thumbprint in an older notation.
func parseKey(text []byte) (jwkset.JWK, error) {
	var k struct {
		KTY             jwkset.KTY
		USE             jwkset.USE
		ALG             jwkset.ALG
		CRV             jwkset.CRV
		KID, N, E, X, Y string
	}
	if err := json.Unmarshal(text, &k); err != nil {
		return jwkset.JWK{}, err
	}
	public := jwkset.JWKMarshal{KTY: k.KTY, USE: k.USE, ALG: k.ALG, CRV: k.CRV, KID: k.KID, N: k.N, E: k.E, X: k.X, Y: k.Y}
	return jwkset.NewJWKFromMarshal(public, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
}

type publicKeys []jwkset.JWK

// find returns every key that may have signed a token. Keys of different types may share an id.
func (keys publicKeys) find(token *jwt.Token) (any, error) {
	id, named := token.Header["kid"]
	var fitting jwt.VerificationKeySet
	for _, key := range keys {
		about := key.Marshal()
		if (!named || id == about.KID) && (about.ALG == "" || about.ALG.String() == token.Method.Alg()) {
			fitting.Keys = append(fitting.Keys, key.Key())
		}
	}
	if len(fitting.Keys) == 0 {
		return nil, errors.New("the JWKS has no key with the token's id and algorithm")
	}
	return fitting, nil
}
