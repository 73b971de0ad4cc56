package decide

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/core/internal/expr"
)

func TestAnIPv4AddressHasTheHashOfItsKey(t *testing.T) {
	d, addr := &Decider{ipv4Secrets: [2]uint64{1, 2}}, netip.MustParseAddr("192.0.2.1")
	if got, want := d.HashIPv4(addr.As4()), d.HashRequestKey(expr.AppendAddress(nil, addr, 64)); got != want {
		t.Errorf("got %x, want %x", got, want)
	}
}

// A key table takes a key's shard, tag and group from different bytes of its hash, so each must be even.
func TestRelatedAddressesSpreadOverEveryByteOfTheHash(t *testing.T) {
	const callers, mean = 1 << 16, 1 << 8
	random := rand.New(rand.NewPCG(1, 1))
	for range 10 {
		d := &Decider{ipv4Secrets: [2]uint64{random.Uint64(), random.Uint64()}}
		for _, stride := range []uint32{1, 1 << 8, 1 << 16} {
			var counts [8][256]int
			for i := range uint32(callers) {
				hash := d.HashIPv4([4]byte(binary.BigEndian.AppendUint32(nil, 0xc0000201+i*stride)))
				for place := range counts {
					counts[place][byte(hash>>(8*place))]++
				}
			}
			for place := range counts {
				if most := slices.Max(counts[place][:]); most > mean*3/2 {
					t.Fatalf("every %d addresses: %d of %d have the same byte %d", stride, most, callers, place)
				}
			}
		}
	}
}
