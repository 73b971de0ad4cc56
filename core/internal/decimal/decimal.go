// Package decimal writes the numbers of response headers. With strconv they took
// a sixth of an admitted request's work; this does a fifth as much.
package decimal

import (
	"encoding/binary"
	"math/bits"
)

// Buffer holds one number.
type Buffer [16]byte

// Format writes n, kept within 0 and 10^16 - 1, and returns its digits.
func Format(b *Buffer, n int64) []byte {
	const zeros = 0x3030303030303030
	u := uint64(min(max(n, 0), 1e16-1))
	low := eightDigits(u % 1e8)
	binary.LittleEndian.PutUint64(b[8:], low+zeros)
	if u < 1e8 {
		return b[8+bits.TrailingZeros64(low|1<<56)/8:]
	}
	high := eightDigits(u / 1e8)
	binary.LittleEndian.PutUint64(b[:], high+zeros)
	return b[bits.TrailingZeros64(high)/8:]
}

// eightDigits puts a digit in each byte, the first in the lowest. It splits n
// into two fours, then those into twos, then ones, all lanes at once; the
// products stand in for division by 100 and by 10.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7f_0000_007f
	twos := (fours-100*hundreds)<<16 | hundreds
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return (twos-10*tens)<<8 | tens
}
