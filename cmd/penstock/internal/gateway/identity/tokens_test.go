package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const testSecret = "a secret that is long enough for HS256"

var quiet = slog.New(slog.DiscardHandler)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// sign makes ann's token for an hour, with changes to its claims; nil removes one.
func sign(t testing.TB, method jwt.SigningMethod, key any, kid string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "ann", "iss": "shop", "aud": "api", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = kid
	text, err := token.SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func signShared(t testing.TB, changes jwt.MapClaims) string {
	return sign(t, jwt.SigningMethodHS256, []byte(testSecret), "", changes)
}

func userOf(v *Verifier, token string) string {
	return v.identify(token).User
}

func testVerifier(keys Keys, algorithm string) *Verifier {
	return NewVerifier(keys, TokenRules{Issuer: "shop", Audiences: []string{"api"}, Algorithms: []string{algorithm}}, quiet)
}

func TestOutcomesAreKeptUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verifications, keys := 0, new(sharedKey)
		keys.keys.Store(&keySet{find: func(*jwt.Token) (any, error) { verifications++; return []byte(testSecret), nil }})
		v := testVerifier(keys, "HS256")
		token := signShared(t, jwt.MapClaims{"nbf": time.Now().Add(time.Minute + clockSkew).Unix()})
		twice := func(when, want string, wantVerifications int) {
			t.Helper()
			equal(t, when, userOf(v, token)+userOf(v, token), want+want)
			equal(t, when+": verifications", verifications, wantVerifications)
		}
		twice("too early", "", 1)
		time.Sleep(time.Minute)
		twice("in time", "ann", 2)
		for i := range 2 * goodKept {
			userOf(v, fmt.Sprint("junk", i))
		}
		equal(t, "outcomes kept", v.good.Len()+v.bad.Len(), 1+badKept)
		time.Sleep(59*time.Minute + clockSkew - time.Millisecond)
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
	i.fetches++
	if i.kid == "" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	public := base64.RawURLEncoding.EncodeToString(keyNamed(i.kid).Public().(ed25519.PublicKey))
	fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, i.kid, public)
}

// inProcess is a transport that calls a handler.
type inProcess http.HandlerFunc

func (serve inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	return w.Result(), r.Context().Err()
}

func TestJWKSOutageAndRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(issuer)
		keys := WatchJWKS(t.Context(), "http://issuer.invalid/keys", &http.Client{Transport: inProcess(source.ServeHTTP)}, quiet)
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

func TestOddKeysSpoilNoOther(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	public := fmt.Sprintf(`"kty":"RSA","e":"AQAB","n":%q`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	published := `{"keys":[
		7, null, {"kty":"RSA","kid":"broken","n":"!"}, {"kty":"EC","crv":"secp256k1","kid":"plain"}, {"kty":"oct","kid":"secret","k":"AAAA"},
		{"kty":"RSA","kid":5},
		{` + public + `,"kid":"plain"},
		{` + public + `,"kid":"thumbprint","x5t":"NEZBQjE5MzQ1Njc4OTBBQkNERUY","x5c":["not a certificate"],"key_ops":"verify"},
		{` + public + `,"kid":"for encryption","use":"enc"},
		{` + public + `,"kid":"for another algorithm","alg":"PS256"}
	]}`
	client := &http.Client{Transport: inProcess(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, published) })}
	v := testVerifier(WatchJWKS(t.Context(), "http://issuer.invalid/keys", client, quiet), "RS256")
	for kid, want := range map[string]string{"plain": "ann", "thumbprint": "ann", "for encryption": "", "for another algorithm": "", "broken": "", "secret": ""} {
		equal(t, kid, userOf(v, sign(t, jwt.SigningMethodRS256, key, kid, nil)), want)
	}
}
