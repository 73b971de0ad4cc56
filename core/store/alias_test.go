package store_test

import (
	"bytes"
	"testing"

	"github.com/penstock-go/penstock/core/store"
)

func TestAliasStandsForItsKey(t *testing.T) {
	key := []byte("ann@example.com")
	alias, elsewhere := store.AliasOf("login", key), store.AliasOf("search", key)
	if again := store.AliasOf("login", alias[:]); again != alias {
		t.Errorf("the alias of %x is %x", alias, again)
	}
	if alias.Digest() == elsewhere.Digest() || alias.Group() != elsewhere.Group() {
		t.Errorf("under two policies: %x and %x, want one group and two digests", alias, elsewhere)
	}
	if bytes.Contains(alias[:], []byte("ann")) || store.IsAlias(key) {
		t.Errorf("%q became %q", key, alias)
	}
}
