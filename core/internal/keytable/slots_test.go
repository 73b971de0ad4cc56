package keytable

import (
	"math/rand/v2"
	"testing"
	"unsafe"
)

func TestSlotsAgainstAMap(t *testing.T) {
	// The second mask crowds keys into few groups, past what a control word can count.
	for _, mask := range []uint64{^marks, 0x8000_0000_ffff_ff00} {
		random := rand.New(rand.NewPCG(mask, 0))
		hashes := make([]uint64, 2000)
		for i := range hashes {
			hashes[i] = random.Uint64() & mask
		}
		var table slots
		want := map[uint64]int64{}
		for step := range int64(30_000) {
			hash := hashes[random.IntN(len(hashes))]
			s := table.find(hash)
			if used, present := want[hash]; present != (s != nil) || (present && s.state.Used != used) {
				t.Fatalf("step %d: found %+v, want %d, %v", step, s, used, present)
			}
			if s == nil {
				table.insert(hash).state.Used, want[hash] = step, step
			} else if random.IntN(2) == 0 {
				table.remove(s)
				delete(want, hash)
			}
		}
		for s := range table.from(hashes[0]) {
			if _, present := want[s.key()]; !present {
				t.Fatalf("ranged over a stray %+v", s)
			}
			delete(want, s.key())
			table.remove(s)
		}
		if len(want) > 0 || table.count != 0 {
			t.Fatalf("ranging missed %d keys, and left a count of %d", len(want), table.count)
		}
	}
}

func TestShardsShareNoCacheLine(t *testing.T) {
	if size := unsafe.Sizeof(shard{}); unsafe.Sizeof(uintptr(0)) == 8 && size%64 != 0 {
		t.Errorf("a shard takes %d bytes", size)
	}
}
