package decimal

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestFormatAgreesWithStrconv(t *testing.T) {
	var b Buffer
	random := rand.New(rand.NewPCG(1, 1))
	for i := range int64(20_000) {
		for _, n := range []int64{i, i * 1e4, i*1e8 - min(i, 1), i * 1e8, random.Int64N(1e16) >> random.IntN(50)} {
			if got, want := string(Format(&b, n)), strconv.FormatInt(n, 10); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
	if got := string(Format(&b, -1)); got != "0" {
		t.Errorf("got %s for -1", got)
	}
}
