package gateway

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/penstock-go/penstock/core"
)

const (
	maxTokenBytes  = 16 << 10
	goodTokensKept = 20_000
	badTokensKept  = 2_000
	// badTokenMemory is short, as a token may only be early.
	badTokenMemory = 2 * time.Second
)

// keySet is the keys in force at one time. A change of keys makes a new one.
type keySet struct {
	find jwt.Keyfunc
	// contents tells whether two sets have the same keys.
	contents string
}

// keySource is a shared secret or a JWKS.
type keySource interface {
	current() *keySet
	// renewed is current after a token did not verify, which may be the first of a new key.
	renewed() *keySet
	reload() error
}

// verifier finds who is calling from a bearer token.
type verifier struct {
	keys   keySource
	parser *jwt.Parser
	logger *slog.Logger
	// The caches are apart so that invented tokens push out no real one. They hold no token, only its hash.
	good, bad *lru.Cache[[sha256.Size]byte, verdict]
	refusals  throttledLog
}

// verdict holds until its time is up or the keys change.
type verdict struct {
	identity core.Identity
	until    time.Time
	keys     *keySet
}

func newVerifier(keys keySource, s jwtSettings, logger *slog.Logger) *verifier {
	v := &verifier{keys: keys, logger: logger, parser: jwt.NewParser(
		jwt.WithValidMethods(s.algorithms), jwt.WithIssuer(s.issuer), jwt.WithAudience(s.audiences...), jwt.WithExpirationRequired(),
		jwt.WithJSONNumber(), // as floats, long numeric user ids would merge
	)}
	v.good, _ = lru.New[[sha256.Size]byte, verdict](goodTokensKept) // only a size below 1 is an error
	v.bad, _ = lru.New[[sha256.Size]byte, verdict](badTokensKept)
	return v
}

// identify returns nobody for a request whose token is missing or bad.
func (v *verifier) identify(r *http.Request) core.Identity {
	token := bearerToken(r)
	if token == "" || len(token) > maxTokenBytes {
		return core.Identity{}
	}
	hash, keys, now := sha256.Sum256([]byte(token)), v.keys.current(), time.Now()
	for _, cache := range [...]*lru.Cache[[sha256.Size]byte, verdict]{v.good, v.bad} {
		if known, ok := cache.Get(hash); ok && known.keys == keys && now.Before(known.until) {
			return known.identity
		}
	}
	found, err := v.verify(token, keys)
	if errors.Is(err, jwt.ErrTokenUnverifiable) || errors.Is(err, jwt.ErrTokenSignatureInvalid) {
		if newer := v.keys.renewed(); newer != keys {
			found, err = v.verify(token, newer)
		}
	}
	if err != nil {
		v.bad.Add(hash, verdict{until: now.Add(badTokenMemory), keys: found.keys})
		v.refusals.warn(v.logger, "penstock: a bearer token did not verify, so its request is anonymous", "reason", fmt.Sprintf("%.200s", err))
		return core.Identity{}
	}
	v.good.Add(hash, found)
	return found.identity
}

func (v *verifier) verify(token string, keys *keySet) (verdict, error) {
	claims := jwt.MapClaims{}
	if _, err := v.parser.ParseWithClaims(token, claims, keys.find); err != nil {
		return verdict{keys: keys}, err
	}
	expiry, _ := claims.GetExpirationTime() // the parser has required it
	return verdict{core.IdentityFromClaims(claims), expiry.Time, keys}, nil
}

// bearerToken finds none among several, as an upstream might believe another than the first.
func bearerToken(r *http.Request) string {
	lines := r.Header["Authorization"]
	if len(lines) != 1 {
		return ""
	}
	scheme, token, _ := strings.Cut(lines[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
