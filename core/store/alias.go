package store

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
)

// Alias names one budget, and holds none of its caller's text. So it can be kept
// in a shared list, and lets an instance reach a budget whose key it has never seen.
//
// An [Op] may have the bytes of an Alias as its Key. A store that has [Lists] must
// take that for the key itself, which it does by keeping every budget under [AliasOf].
type Alias [18]byte

// AliasGroups is the number of values that [Alias.Group] has.
const AliasGroups = 32

// aliasMark is the first byte of an Alias, and of no key that the engine makes.
const aliasMark = 0xfe

// AliasOf returns the alias of a key within a Rule.Budget. A key that is an alias already is returned as it is.
func AliasOf(budget string, key []byte) Alias {
	if IsAlias(key) {
		return Alias(key)
	}
	text := binary.BigEndian.AppendUint32(make([]byte, 0, 192), uint32(len(budget)))
	sum := sha256.Sum256(append(append(text, budget...), key...))
	alias := Alias{aliasMark, byte(crc32.ChecksumIEEE(key) % AliasGroups)}
	copy(alias[2:], sum[:])
	return alias
}

// IsAlias reports whether a key has the bytes of an Alias.
func IsAlias(key []byte) bool { return len(key) == len(Alias{}) && key[0] == aliasMark }

// Digest tells the budget from every other.
func (a Alias) Digest() [16]byte { return [16]byte(a[2:]) }

// Group depends on the caller's key alone, so that a store can keep together the
// budgets which one request is likely to need.
func (a Alias) Group() uint8 { return a[1] % AliasGroups }
