package gateway

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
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
		"no token":          "",
		"junk":              "a.b.c",
		"another secret":    sign(t, jwt.SigningMethodHS256, []byte("another"), "", nil),
		"another algorithm": sign(t, jwt.SigningMethodHS512, []byte(testSecret), "", nil),
		"no signature":      sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil),
		"another issuer":    signShared(t, jwt.MapClaims{"iss": "other"}),
		"no issuer":         signShared(t, jwt.MapClaims{"iss": nil}),
		"another audience":  signShared(t, jwt.MapClaims{"aud": []string{"other"}}),
		"no audience":       signShared(t, jwt.MapClaims{"aud": nil}),
		"expired":           signShared(t, jwt.MapClaims{"exp": time.Now().Unix() - 1}),
		"no expiry":         signShared(t, jwt.MapClaims{"exp": nil}),
		"too early":         signShared(t, jwt.MapClaims{"nbf": time.Now().Unix() + 600}),
		"too long":          signShared(t, jwt.MapClaims{"padding": strings.Repeat("x", maxTokenBytes)}),
	} {
		got := g.get("/", "Authorization: Bearer "+token)
		equal(t, what, fmt.Sprint(got.status, " ", got.lines("X-RateLimit-Limit")), "200 100")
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

func userOf(v *verifier, token string) string {
	return v.identify(&http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}}).User
}

func testVerifier(keys keySource, algorithm string) *verifier {
	return newVerifier(keys, jwtSettings{issuer: "shop", audiences: []string{"api"}, algorithms: []string{algorithm}}, slog.New(slog.DiscardHandler))
}

func TestVerdictsAreKeptUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verifications, keys := 0, new(sharedKey)
		keys.keys.Store(&keySet{find: func(*jwt.Token) (any, error) { verifications++; return []byte(testSecret), nil }})
		v := testVerifier(keys, "HS256")
		token := signShared(t, jwt.MapClaims{"nbf": time.Now().Add(time.Minute).Unix()})
		twice := func(when, want string, wantVerifications int) {
			t.Helper()
			equal(t, when, userOf(v, token)+userOf(v, token), want+want)
			equal(t, when+": verifications", verifications, wantVerifications)
		}
		twice("too early", "", 1)
		time.Sleep(time.Minute)
		twice("in time", "ann", 2)
		for i := range 2 * goodTokensKept {
			userOf(v, fmt.Sprint("junk", i))
		}
		equal(t, "verdicts kept", v.good.Len()+v.bad.Len(), 1+badTokensKept)
		time.Sleep(59*time.Minute - time.Millisecond)
		twice("after a flood, at the last moment", "ann", 2)
		time.Sleep(time.Millisecond)
		twice("expired", "", 3)
	})
}

// issuer answers without a socket, so that a test can run on synctest's clock.
type issuer struct {
	mu      sync.Mutex
	kid     string // "" while it is down
	fetches int
}

func keyNamed(kid string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", kid))
}

func (i *issuer) publish(kid string) (fetches int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.kid = kid
	return i.fetches
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.fetches++; i.kid == "" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	public := base64.RawURLEncoding.EncodeToString(keyNamed(i.kid).Public().(ed25519.PublicKey))
	fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, i.kid, public)
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	i.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestJWKSOutageAndRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(issuer)
		keys := watchJWKS(t.Context(), "http://issuer.invalid/keys", &http.Client{Transport: source}, slog.New(slog.DiscardHandler))
		v := testVerifier(keys, "EdDSA")
		user := func(kid string) string {
			return userOf(v, sign(t, jwt.SigningMethodEdDSA, keyNamed(kid), kid, jwt.MapClaims{"exp": 4e9}))
		}
		pass := func(d time.Duration) { time.Sleep(d); synctest.Wait() }

		equal(t, "while the issuer is down at start", user("a"), "")
		source.publish("a")
		pass(jwksPause)
		equal(t, "once it is up", user("a"), "ann")

		pass(jwksPause)
		before := source.publish("b")
		equal(t, "the first token of a new key", user("b"), "ann")
		equal(t, "a remembered token of the old key", user("a"), "")
		for i := range 20 {
			user(fmt.Sprint("invented", i))
		}
		equal(t, "fetches", source.publish("")-before, 1)

		pass(2 * jwksMaxAge)
		equal(t, "during an outage", user("b"), "ann")
		source.publish("b")
		pass(jwksPause)
		source.publish("c")
		pass(jwksMaxAge)
		equal(t, "a key that was withdrawn unnoticed", user("b"), "")
	})
}

func TestJWKSBehindTheFlags(t *testing.T) {
	source := new(issuer)
	g := start(t, perHour(1, "key = user"), append(tokenFlags, "--jwks-url", service(t, source.ServeHTTP)+"?key=hidden", "--jwt-algorithm", "eddsa",
		"--upstream", service(t, mirror), "--admin-listen", "127.0.0.1:0")...)
	equal(t, "nobody", g.get("/").status, http.StatusOK)
	equal(t, "health", g.send(http.MethodGet, g.log.urlFor(t, "operators")+"/healthz", nil).body, `{"status":"degraded","failing":["jwks"]}`+"\n")
	source.publish("a")
	g.reload()
	equal(t, "ann", g.get("/", "Authorization: Bearer "+sign(t, jwt.SigningMethodEdDSA, keyNamed("a"), "a", nil)).status, http.StatusOK)
	equal(t, "the URL's query is in the log", strings.Contains(g.log.String(), "hidden"), false)
}
