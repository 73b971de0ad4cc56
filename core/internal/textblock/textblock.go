// Package textblock makes the values of response headers, in a quarter of the
// time that strconv and an allocation for each would take.
package textblock

import "unsafe"

const (
	// With the allocator's own word, the lists fill a size class of 1,024 bytes.
	textSize, listsSize = 512, 63
	// numberRoom holds the longest number's seven triples, and the byte that Number writes before them.
	numberRoom = 22
)

// Block cuts strings and lists from memory that lasts for many of them, from the
// end to the start, and never hands out a part twice. The zero value is ready.
type Block struct {
	text     *[textSize]byte
	textLeft uint
	lists    []string
	// owner is the Block that the memory belongs to. In a copy, that is another.
	owner *Block
}

// triples has four bytes for each number below 1000: how many digits it has, and then three, padded with zeros.
var triples = func() (table [1000][4]byte) {
	for n := range table {
		table[n] = [4]byte{byte(1 + min(n/10, 1) + min(n/100, 1)), byte('0' + n/100), byte('0' + n/10%10), byte('0' + n%10)}
	}
	return table
}()

// Number returns n in decimal, or "0" if it is negative.
func (b *Block) Number(n int64) string {
	if n < 1000 {
		triple := &triples[max(n, 0)]
		return unsafe.String(&triple[(4-triple[0])&3], triple[0]) // the table never changes
	}
	b.reserve(numberRoom)
	text, end, rest := b.text[:], b.textLeft, uint64(n)
	for ; rest >= 1000; end -= 3 {
		higher := rest / 1000
		*(*[4]byte)(text[end-4 : end]) = triples[rest-higher*1000]
		rest = higher
	}
	*(*[4]byte)(text[end-4 : end]) = triples[rest]
	return b.cut(end - uint(triples[rest][0]))
}

// Memo is the text of a number that often comes again. The zero value is ready.
type Memo struct {
	number int64
	text   string
}

// Recall is Number, unless n is what the memo had last.
func (b *Block) Recall(m *Memo, n int64) string {
	if m.number != n || m.text == "" {
		m.number, m.text = n, b.Number(n)
	}
	return m.text
}

// String returns a copy of text.
func (b *Block) String(text []byte) string {
	size := uint(len(text))
	if size == 0 || size > textSize/4 {
		return string(text)
	}
	b.reserve(size)
	copy(b.text[b.textLeft-size:], text)
	return b.cut(b.textLeft - size)
}

func (b *Block) cut(from uint) string {
	length := b.textLeft - from
	b.textLeft = from
	// Nothing writes to these bytes again. BenchmarkNumber has the gain over a copy.
	return unsafe.String(&b.text[from], uint32(length))
}

// List returns an empty list of that size. Slice it with a capacity, so that no part can grow into the next.
func (b *Block) List(size int) []string {
	if size > len(b.lists) || b.owner != b {
		b.claim()
		b.lists = make([]string, max(size, listsSize))
	}
	rest := len(b.lists) - size
	list := b.lists[rest:]
	b.lists = b.lists[:rest]
	return list
}

// reserve makes sure that there is room for size bytes of text.
func (b *Block) reserve(size uint) {
	if b.textLeft < size || b.owner != b {
		b.claim()
		b.text, b.textLeft = new([textSize]byte), textSize
	}
}

// claim has a copy of a Block let go of the original's memory. Both would
// otherwise hand out the same bytes, and one would change the other's strings.
func (b *Block) claim() {
	if b.owner != b {
		*b = Block{owner: b}
	}
}
