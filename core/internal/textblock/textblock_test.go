package textblock

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestNumberAgreesWithStrconv(t *testing.T) {
	var b Block
	random := rand.New(rand.NewPCG(1, 1))
	for i := range int64(20_000) {
		for _, n := range []int64{i, i * 1e4, i*1e4 + 9999, i*1e8 - min(i, 1), i * 1e8, random.Int64N(1e16) >> random.IntN(50)} {
			if got, want := b.Number(n), strconv.FormatInt(n, 10); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
	if got := b.Number(-1); got != "0" {
		t.Errorf("got %s for -1", got)
	}
}

func TestLongestNumberFitsWhateverIsLeft(t *testing.T) {
	for taken := range textSize {
		var b Block
		for range taken {
			b.String([]byte("x"))
		}
		if got := b.Number(math.MaxInt64); got != "9223372036854775807" {
			t.Fatalf("after %d bytes: got %s", taken, got)
		}
	}
}

func TestLaterStringsLeaveEarlierOnesAlone(t *testing.T) {
	var b Block
	var got, want []string
	for i := range 600 {
		text := strings.Repeat(string(rune('a'+i%26)), i%200)
		got = append(got, b.String([]byte(text)), b.Number(int64(i*i*i)))
		want = append(want, text, strconv.Itoa(i*i*i))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("string %d is %q, want %q", i, got[i], want[i])
		}
	}
}

func BenchmarkNumber(b *testing.B) {
	for name, format := range map[string]func(int64) string{
		"block":   new(Block).Number,
		"strconv": func(n int64) string { return strconv.FormatInt(n, 10) },
	} {
		b.Run(name, func(b *testing.B) {
			for n := int64(1798761660); b.Loop(); n++ {
				format(n)
			}
		})
	}
}
