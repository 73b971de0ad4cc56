package expr

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// namesEnv gives each source its own name as its value.
type namesEnv struct{ addr netip.Addr }

func (namesEnv) Read(source *Node) string { return strings.Repeat(source.Name, 100) }
func (e namesEnv) Addr() netip.Addr       { return e.addr }
func (namesEnv) Claim(string) any         { return nil }

func TestParseKeyAgreesWithKeyParts(t *testing.T) {
	key := Apply(Items, Source(IP, ""), Apply(Lower, Source(Body, "Email")), Source(User, ""), Source(Claim, "org"))
	for _, addr := range []netip.Addr{{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")} {
		env := namesEnv{addr}
		bytes, want := key.AppendKey(nil, env, 56), key.KeyParts(env, 56)
		if got := ParseKey(bytes, 56); !slices.Equal(got, want) {
			t.Errorf("from %v: got %q, want %q", addr, got, want)
		}
		for length := range bytes {
			if got := ParseKey(bytes[:length], 56); !slices.Equal(got, want[:len(got)]) {
				t.Errorf("cut at %d: got %q", length, got)
			}
		}
	}
	if got := ParseKey(AppendLimiterKey(nil, "job"), 56); !slices.Equal(got, []KeyPart{{Text: "job"}}) {
		t.Errorf("a Limiter's key: got %q", got)
	}
}
