package identity

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
	"github.com/penstock-go/penstock/core"
)

const (
	maxTokenBytes = 16 << 10
	// clockSkew is how far the issuer's clock may differ from the gateway's.
	clockSkew = time.Minute
)

// TokenRules says which tokens are meant for this gateway.
type TokenRules struct {
	Issuer                string
	Audiences, Algorithms []string
}

// Verifier finds who is calling from a JWT.
type Verifier struct {
	Keys
	audiences []string
	parser    *jwt.Parser
	logger    *slog.Logger
	// The caches are apart so that invented tokens push out no real one.
	good, bad *lru.Cache[digest, verified]
	refusals  throttled.Log
}

// verified is the outcome for one token. It holds until its time is up or the keys change.
type verified struct {
	identity core.Identity
	until    time.Time
	keys     *keySet
}

// NewVerifier returns a Verifier of the tokens that keys have signed.
func NewVerifier(keys Keys, rules TokenRules, logger *slog.Logger) *Verifier {
	parser := jwt.NewParser(
		jwt.WithValidMethods(rules.Algorithms), jwt.WithIssuer(rules.Issuer), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew),
		jwt.WithJSONNumber(), // as floats, long numeric user ids would merge
	)
	return &Verifier{
		Keys: keys, audiences: rules.Audiences, parser: parser, logger: logger,
		good: newCache[verified](goodKept), bad: newCache[verified](badKept),
	}
}

// identify returns nobody for a token that is missing or bad.
func (v *Verifier) identify(token string) core.Identity {
	if token == "" || len(token) > maxTokenBytes {
		return core.Identity{}
	}
	hash, keys, now := sha256.Sum256([]byte(token)), v.current(), time.Now()
	for _, cache := range [...]*lru.Cache[digest, verified]{v.good, v.bad} {
		if known, ok := cache.Get(hash); ok && known.keys == keys && now.Before(known.until) {
			return known.identity
		}
	}
	found, err := v.verify(token, keys)
	if errors.Is(err, jwt.ErrTokenUnverifiable) || errors.Is(err, jwt.ErrTokenSignatureInvalid) {
		if newer := v.renewed(); newer != keys {
			found, err = v.verify(token, newer)
		}
	}
	if err != nil {
		v.bad.Add(hash, verified{until: now.Add(badMemory), keys: found.keys})
		v.refusals.Warn(v.logger, "penstock: a bearer token did not verify, so its request is anonymous", "reason", fmt.Sprintf("%.200s", err))
		return core.Identity{}
	}
	v.good.Add(hash, found)
	return found.identity
}

func (v *Verifier) verify(token string, keys *keySet) (verified, error) {
	claims := jwt.MapClaims{}
	if _, err := v.parser.ParseWithClaims(token, claims, keys.find); err != nil {
		return verified{keys: keys}, err
	}
	if !v.isAudience(claims) {
		return verified{keys: keys}, jwt.ErrTokenInvalidAudience
	}
	expiry, _ := claims.GetExpirationTime() // the parser has required it
	return verified{core.IdentityFromClaims(claims), expiry.Add(clockSkew), keys}, nil
}

// isAudience reports whether a token is meant for this gateway. One that names no
// audience, such as an access token of Cognito, is judged by its client_id.
func (v *Verifier) isAudience(claims jwt.MapClaims) bool {
	named, _ := claims.GetAudience() // a malformed one names nobody
	if client, ok := claims["client_id"].(string); ok && claims["aud"] == nil {
		named = []string{client}
	}
	return slices.ContainsFunc(named, func(audience string) bool { return slices.Contains(v.audiences, audience) })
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
