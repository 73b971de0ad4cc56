package gateway

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/penstock-go/penstock/internal/redistest"
)

const testSecret = "a secret that is long enough for HS256"

var tokenFlags = []string{"--jwt-issuer", "shop", "--jwt-audience", "api"}

// sign makes ann's token for an hour, with changes to its claims; nil removes one.
func sign(t testing.TB, method jwt.SigningMethod, key any, kid string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "ann", "iss": "shop", "aud": "api", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = kid
	text, err := token.SignedString(key)
	must(t, err)
	return text
}

func signShared(t testing.TB, changes jwt.MapClaims) string {
	return sign(t, jwt.SigningMethodHS256, []byte(testSecret), "", changes)
}

func TestOnlyVerifiedTokensIdentify(t *testing.T) {
	secretFile := writeFile(t, "secret", "\ufeff"+testSecret+"\r\n")
	g := start(t, perHour(100, "tier \"known\" {\nwhen = user != \"\"\nlimit = 500\n}"),
		append(tokenFlags, "--jwt-secret-file", secretFile, "--upstream", service(t, mirror))...)
	known := func(headers ...string) bool { return g.get("/", headers...).lines("X-RateLimit-Limit") == "500" }
	good := signShared(t, nil)
	equal(t, "a good token", known("Authorization: bearer  "+good), true)
	equal(t, "the upstream's copy", g.get("/", "Authorization: Bearer "+good).received(t).Header.Get("Authorization"), "Bearer "+good)
	equal(t, "two tokens", known("Authorization: Bearer "+good, "Authorization: Bearer other"), false)
	for what, token := range map[string]string{
		"no token":                     "",
		"junk":                         "a.b.c",
		"another secret":               sign(t, jwt.SigningMethodHS256, []byte("another"), "", nil),
		"another algorithm":            sign(t, jwt.SigningMethodHS512, []byte(testSecret), "", nil),
		"no signature":                 sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil),
		"another issuer":               signShared(t, jwt.MapClaims{"iss": "other"}),
		"no issuer":                    signShared(t, jwt.MapClaims{"iss": nil}),
		"another audience":             signShared(t, jwt.MapClaims{"aud": []string{"other"}}),
		"no audience":                  signShared(t, jwt.MapClaims{"aud": nil}),
		"expired":                      signShared(t, jwt.MapClaims{"exp": time.Now().Unix() - 61}),
		"another client":               signShared(t, jwt.MapClaims{"aud": nil, "client_id": "other"}),
		"our client, another audience": signShared(t, jwt.MapClaims{"aud": "other", "client_id": "api"}),
		"no expiry":                    signShared(t, jwt.MapClaims{"exp": nil}),
		"too early":                    signShared(t, jwt.MapClaims{"nbf": time.Now().Unix() + 600}),
		"too long":                     signShared(t, jwt.MapClaims{"padding": strings.Repeat("x", 16<<10)}),
	} {
		got := g.get("/", "Authorization: Bearer "+token)
		equal(t, what, fmt.Sprint(got.status, " ", got.lines("X-RateLimit-Limit")), "200 100")
	}
	for what, changes := range map[string]jwt.MapClaims{
		"client_id for a missing audience": {"aud": nil, "client_id": "api"},
		"an issuer's clock that is ahead":  {"nbf": time.Now().Unix() + 30, "iat": time.Now().Unix() + 30},
		"an issuer's clock that is behind": {"exp": time.Now().Unix() - 5},
	} {
		equal(t, what, known("Authorization: Bearer "+signShared(t, changes)), true)
	}
	for _, id := range []int64{1<<60 + 1, 1<<60 + 2} {
		token := signShared(t, jwt.MapClaims{"sub": nil, "userId": id})
		equal(t, "a long numeric id's own budget", g.get("/", "Authorization: Bearer "+token).lines("X-RateLimit-Remaining"), "499")
	}

	writeFile(t, secretFile, testSecret+", changed")
	g.signals <- syscall.SIGHUP
	redistest.Eventually(t, "the end of the old secret", func() bool { return !known("Authorization: Bearer " + good) })
	equal(t, "a secret or token is in the log", strings.Contains(g.log.String(), testSecret) || strings.Contains(g.log.String(), "eyJ"), false)
}

func TestBeforeAuthRefusesAheadOfVerification(t *testing.T) {
	t.Setenv(jwtSecretVariable, testSecret)
	g := start(t, perHour(1, "before_auth = true")+`
policy "users" {
  algorithm = "fixed_window"
  limit     = 10
  window    = "1h"
}
route "/*" { policies = [policy.users] }
`, append(tokenFlags, "--upstream", service(t, mirror))...)
	equal(t, "the first request", g.get("/").lines("X-RateLimit-Remaining"), "0")
	equal(t, "the second", g.get("/", "Authorization: Bearer junk").status, http.StatusTooManyRequests)
	equal(t, "its token was looked at", strings.Contains(g.log.String(), "did not verify"), false)
}

func TestJWKSBehindTheFlags(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	var up atomic.Bool
	issuer := service(t, func(w http.ResponseWriter, _ *http.Request) {
		if up.Load() {
			fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"a","x":%q}]}`, base64.RawURLEncoding.EncodeToString(key[ed25519.SeedSize:]))
		}
	})
	g := start(t, perHour(1, "key = user"), append(tokenFlags, "--jwks-url", issuer+"?key=hidden", "--jwt-algorithm", "eddsa",
		"--upstream", service(t, mirror), "--admin-listen", "127.0.0.1:0")...)
	equal(t, "nobody", g.get("/").status, http.StatusOK)
	equal(t, "health", g.send(http.MethodGet, g.log.urlFor(t, "operators")+"/healthz", nil).body, `{"status":"degraded","failing":["jwks"]}`+"\n")
	up.Store(true)
	g.reload()
	equal(t, "ann", g.get("/", "Authorization: Bearer "+sign(t, jwt.SigningMethodEdDSA, key, "a", nil)).status, http.StatusOK)
	equal(t, "the URL's query is in the log", strings.Contains(g.log.String(), "hidden"), false)
}

func TestAPIKeysAreLookedUp(t *testing.T) {
	t.Setenv(jwtSecretVariable, testSecret)
	var questions atomic.Int64
	accounts := service(t, func(w http.ResponseWriter, r *http.Request) {
		questions.Add(1)
		switch r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") {
		case "Bearer sk-first", "sk-second":
			fmt.Fprint(w, `{"user": "bob", "claims": {"quota": 500}}`)
		case "sk-moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	g := start(t, perHour(7, "before_auth = true")+`
policy "plan" {
  algorithm = "fixed_window"
  limit     = number(claim("quota"), 100)
  window    = "1h"
}
route "/*" { policies = [policy.plan] }
`, append(tokenFlags, "--identity-url", accounts+"?secret=hidden", "--upstream", service(t, mirror), "--admin-listen", "127.0.0.1:0")...)
	for _, header := range []string{
		"Authorization: Bearer sk-first", "Authorization: Bearer sk-first", "X-Api-Key: sk-second",
		"Authorization: Bearer " + signShared(t, nil), "X-Api-Key: sk-invented", "Accept: */*", "X-Api-Key: sk-moved",
	} {
		equal(t, header, g.get("/", header).status, http.StatusOK)
	}
	equal(t, "past before_auth", g.get("/", "X-Api-Key: sk-another").status, http.StatusTooManyRequests)
	equal(t, "questions", questions.Load(), 4)
	equal(t, "the use of bob's two keys", g.used("plan", "bob"), 3)
	equal(t, "the use of ann's token", g.used("plan", "ann"), 1)
	equal(t, "health", g.send(http.MethodGet, g.log.urlFor(t, "operators")+"/healthz", nil).body, `{"status":"degraded","failing":["identity"]}`+"\n")
	equal(t, "a secret is in the log", strings.Contains(g.log.String(), "hidden") || strings.Contains(g.log.String(), "sk-"), false)
}
