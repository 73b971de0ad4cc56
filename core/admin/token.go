package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Token returns an authorisation function that takes secret as a bearer token, or
// as the password of HTTP Basic with any name, which is how a browser sends it.
// White space around secret, such as a file's last newline, is ignored.
//
// For an empty secret it returns nil, which New refuses.
func Token(secret string) func(*http.Request) bool {
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return nil
	}
	want := sha256.Sum256([]byte(secret)) // hashes have one length, so the time does not tell the secret's
	return func(r *http.Request) bool {
		_, given, _ := r.BasicAuth()
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			given = token
		}
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1
	}
}

// basicUser gives no name where that may be the secret: sent alone, or pasted into both fields.
func basicUser(r *http.Request) string {
	user, password, _ := r.BasicAuth()
	if strings.Contains(user, strings.TrimSpace(password)) {
		return ""
	}
	return user
}
