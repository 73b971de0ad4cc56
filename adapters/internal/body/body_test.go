package body

import (
	"errors"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func TestPeekLeavesEverything(t *testing.T) {
	broken := errors.New("broken")
	for _, limit := range []int64{0, 3, 5, 100} {
		replay, _, _ := Peek(io.MultiReader(strings.NewReader("hello"), iotest.ErrReader(broken)), -1, limit, sender{})
		if got, err := io.ReadAll(replay); string(got) != "hello" || !errors.Is(err, broken) {
			t.Errorf("limit %d: the handler read %q, %v", limit, got, err)
		}
	}
}

func TestReadAheadIsBoundedAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole := strings.Repeat("0123456789", mostAhead/5)
		ahead := ReadAhead(io.NopCloser(strings.NewReader(whole)), netip.Addr{})
		synctest.Wait()
		if read := ahead.buffer.Len(); read < mostAhead || read > mostAhead+aheadChunk || used() < int64(read) {
			t.Errorf("read %d bytes ahead with a share of %d, want about %d", read, used(), mostAhead)
		}
		ahead.Stop()
		if used() != 0 {
			t.Errorf("%d bytes are still in use", used())
		}
		if got, err := io.ReadAll(ahead); err != nil || string(got) != whole {
			t.Errorf("the handler read %d of %d bytes, %v", len(got), len(whole), err)
		}
	})
}

func TestReadAheadHandsOverWhatHasArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, client := io.Pipe()
		defer client.Close()
		ahead := ReadAhead(source, netip.Addr{})
		_, _ = io.WriteString(client, "ping")
		synctest.Wait()
		ahead.Stop()
		if n, err := ahead.Read(make([]byte, 10)); n != 4 || err != nil {
			t.Errorf("read %d bytes, %v, while the client waits for an answer", n, err)
		}
	})
}
