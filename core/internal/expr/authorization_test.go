package expr

import "testing"

func TestAWellFormedAuthorizationIsItsOwnKey(t *testing.T) {
	for _, header := range []string{"Bearer k1", "Basic YQ==", "k1", "Hawk id=\"a\", ts=\"1\"", "Client-ID k1", "SharedAccessSignature sr=a"} {
		if got := canonicalAuthorization(header); got != header {
			t.Errorf("%q became %q", header, got)
		}
	}
}

func TestSpaceAroundAnAuthorizationOpensNoBudget(t *testing.T) {
	for _, header := range []string{"Bearer k1 ", " Bearer k1", "\tbearer \tk1\t"} {
		if got := canonicalAuthorization(header); got != "Bearer k1" {
			t.Errorf("%q became %q", header, got)
		}
		if got := BearerToken(header); got != "k1" {
			t.Errorf("the token of %q is %q", header, got)
		}
	}
}
