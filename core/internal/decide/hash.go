package decide

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// HashRequestKey is the Charge.Hash of a key that was read from a request.
func (d *Decider) HashRequestKey(key []byte) uint64 {
	if octets, ok := expr.IPv4Of(key); ok {
		return d.HashIPv4(octets)
	}
	return maphash.Bytes(d.requestSeed, key)
}

// HashIPv4 is HashRequestKey for the commonest key, and needs none of maphash's calls.
// It is the mixer of SplitMix64, with a secret added before each multiplication. Every step can
// be undone, so no two addresses have the same hash.
func (d *Decider) HashIPv4(octets [4]byte) uint64 {
	h := (uint64(binary.BigEndian.Uint32(octets[:])) + d.ipv4Secrets[0]) * 0xbf58476d1ce4e5b9
	h = ((h ^ h>>27) + d.ipv4Secrets[1]) * 0x94d049bb133111eb
	return h ^ h>>31
}

// HashLimiterKey is the Charge.Hash of a key that a program gave to a Limiter.
func (d *Decider) HashLimiterKey(key string) uint64 { return maphash.String(d.limiterSeed, key) }
