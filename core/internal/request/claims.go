package request

import (
	"fmt"
	"net/http"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// userClaims may name the user, in this order. The first two are .NET's.
var userClaims = [...]string{"http://schemas.xmlsoap.org/ws/2005/05/identity/claims/nameidentifier", "nameid", "sub", "userId"}

// UserOf returns the user that a token's claims name, and the claim that does.
func UserOf(claims map[string]any) (user, claim string, err error) {
	for _, claim := range userClaims {
		user, err := scalar.Read(claims[claim])
		if user != "" || err != nil {
			return user, claim, err
		}
	}
	return "", "", nil
}

// Claim returns a claim as the program gave it, or nil.
func (r *Reader) Claim(name string) any {
	if r.given != nil {
		return r.given.Claim(name)
	}
	return findClaim(r.who().Claims, name)
}

func (r *Reader) claimText(name string) string {
	text, err := scalar.Read(r.Claim(name))
	if err != nil {
		r.failOnClaim(name, err)
	}
	return text
}

// user does not let a caller pass for nobody when the claim that names them cannot be read.
func (r *Reader) user() string {
	identity := r.who()
	if identity.User == "" && len(identity.Claims) > 0 {
		if _, claim, err := UserOf(identity.Claims); err != nil {
			r.failOnClaim(claim, err)
		}
	}
	return identity.User
}

// failOnClaim turns the request away. Going on without the claim would charge another caller's budget, or apply another limit.
func (r *Reader) failOnClaim(name string, err error) {
	r.mount.Hints.unreadableClaim(r, name, err)
	r.err = &bodyfield.Error{Status: http.StatusInternalServerError, Detail: "The rate limiter cannot read the claim " + name + "."}
}

// findClaim tries a dotted name whole, then as a path through maps.
func findClaim(claims any, name string) any {
	whole, isMap := scalar.Member(claims, name)
	if whole != nil {
		return whole
	}
	if !isMap {
		return insideOf(claims)
	}
	for i := range len(name) {
		if name[i] != '.' {
			continue
		}
		outer, _ := scalar.Member(claims, name[:i])
		if inner := findClaim(outer, name[i+1:]); inner != nil {
			return inner
		}
	}
	return nil
}

// insideOf is what a path finds in a value that is no map. A text, a number or a list
// has no such member. A struct may well have it, so it must not pass for absent.
func insideOf(value any) any {
	_, err := scalar.Read(value)
	if _, isList := scalar.List(value); err == nil || isList {
		return nil
	}
	return unreadableClaim{fmt.Errorf("a dotted name looks only into maps, and not into a %T", value)}
}

// unreadableClaim fails when it is read.
type unreadableClaim struct{ err error }

func (c unreadableClaim) MarshalText() ([]byte, error) { return nil, c.err }
