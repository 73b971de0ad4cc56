package body

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

type sender struct {
	addr netip.Addr
	pipe *io.PipeReader // nil if reads cannot be interrupted
}

func (s sender) ClientAddr() netip.Addr { return s.addr }

func (s sender) Interrupt() {
	if s.pipe != nil {
		s.pipe.Close()
	}
}

func used() int64 {
	unfinished.mu.Lock()
	defer unfinished.mu.Unlock()
	return unfinished.used
}

func TestPeekReadsEverySize(t *testing.T) {
	const limit = 300_000
	text := strings.Repeat("0123456789abcdef ", 20_000)
	for _, size := range []int{1, 511, 512, 513, unmetered - 1, unmetered, unmetered + 1, chunkSize, 100_000, limit, limit + 1} {
		for _, length := range []int64{-1, 0, 1, int64(min(size, limit))} {
			replay, data, err := Peek(iotest.HalfReader(strings.NewReader(text[:size])), length, limit, sender{})
			replayed, _ := io.ReadAll(replay)
			if err != nil || string(data) != text[:size] || string(replayed) != text[:size] || used() != 0 {
				t.Errorf("size %d, length %d: got %d and %d bytes, %v, and %d are in use", size, length, len(data), len(replayed), err, used())
			}
		}
	}
}

func TestDrippingBodyHasADeadline(t *testing.T) {
	for name, c := range map[string]struct {
		start, step int
		want        error
	}{
		"a byte a second":            {0, 1, errTooSlow},
		"a byte a second, after 1MB": {1 << 20, 1, errTooSlow},
		"silence":                    {10, 0, errTooSlow},
		"a slow line":                {0, 2000, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source, client := io.Pipe()
				var sending sync.WaitGroup
				defer sending.Wait()
				sending.Go(func() {
					_, _ = client.Write(make([]byte, c.start))
					for range 100 {
						time.Sleep(time.Second)
						_, _ = client.Write(make([]byte, c.step))
					}
					client.Close()
				})
				start := time.Now()
				_, _, err := Peek(source, -1, 32<<20, sender{pipe: source})
				if !errors.Is(err, c.want) || (err != nil && time.Since(start) != patience) || used() != 0 {
					t.Errorf("got %v after %v with %d bytes in use, want %v", err, time.Since(start), used(), c.want)
				}
			})
		})
	}
}

func TestAnUploadThatMissesTheDeadlineIsStillWhole(t *testing.T) {
	text := strings.Repeat("0123456789abcdef ", 10_000)
	for _, length := range []int64{-1, int64(len(text))} {
		for _, before := range []int{0, 100, 50_000} {
			synctest.Test(t, func(t *testing.T) {
				source, client := io.Pipe()
				go func() {
					_, _ = io.WriteString(client, text[:before])
					time.Sleep(2 * patience)
					_, _ = io.WriteString(client, text[before:])
					client.Close()
				}()
				start := time.Now()
				replay, _, err := new(Peeker).PeekResumably(source, length, 32<<20, sender{pipe: source})
				if !errors.Is(err, errTooSlow) || time.Since(start) != patience || used() != 0 {
					t.Errorf("got %v after %v with %d bytes in use", err, time.Since(start), used())
				}
				if replayed, err := io.ReadAll(replay); err != nil || string(replayed) != text {
					t.Errorf("length %d, paused at %d: the handler got %d bytes, and %v", length, before, len(replayed), err)
				}
			})
		}
	}
}

func TestTheReadOfAnUploadThatIsTurnedAwayIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, _ := io.Pipe()
		replay, _, _ := new(Peeker).PeekResumably(source, 1<<20, 32<<20, sender{})
		replay.StopReading(source.Close)
		if _, err := replay.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	})
}

type panicking struct{ io.Closer }

func (panicking) Read([]byte) (int, error) { panic("a faulty reader") }

func TestAReaderThatPanicsFailsOnlyItsOwnUpload(t *testing.T) {
	_, _, err := new(Peeker).PeekResumably(panicking{}, -1, 32<<20, sender{})
	if err == nil || !strings.Contains(err.Error(), "a faulty reader") {
		t.Errorf("got %v", err)
	}
}

// upload sends all of a body but its last byte, and reports how Peek ends.
func upload(client string, size int, results chan<- error) (finish func()) {
	source, w := io.Pipe()
	go func() {
		start := io.LimitReader(zeros{}, int64(size-1))
		_, _, err := Peek(io.MultiReader(start, source), int64(size), 32<<20, sender{addr: netip.MustParseAddr(client)})
		source.Close()
		results <- err
	}()
	return func() {
		go func() {
			_, _ = w.Write([]byte{0})
			w.Close()
		}()
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestOneAddressCannotTakeAllTheMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const uploads = 200
		results := make(chan error, uploads)
		var finishes []func()
		for i := range uploads {
			finishes = append(finishes, upload("2001:db8::"+string(rune('1'+i%9)), 1<<20, results))
		}
		synctest.Wait()
		if used() > mostInAll/2 || used() < mostInAll/4 {
			t.Errorf("one caller holds %d bytes, want nearly half of %d", used(), mostInAll)
		}
		other := make([]byte, 20<<20)
		if _, _, err := Peek(bytes.NewReader(other), int64(len(other)), 32<<20, sender{addr: netip.MustParseAddr("192.0.2.1")}); err != nil {
			t.Errorf("another caller got %v", err)
		}

		const growths = 3 // of an upload's buffer, each of which may wait for room
		time.Sleep(growths*longestWaitForRoom + patience + time.Second)
		if used() != 0 {
			t.Errorf("%d bytes are held after the deadline, by reads that cannot be interrupted", used())
		}
		for _, finish := range finishes {
			finish()
		}
		for range uploads {
			if err := <-results; !errors.Is(err, errNoRoom) && !errors.Is(err, errTooSlow) {
				t.Errorf("a stalled upload ended with %v", err)
			}
		}
	})
}

func TestUploadsTakeTurnsWhenMemoryIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const uploads = 6
		results := make(chan error, uploads)
		var finishes []func()
		for range uploads {
			finishes = append(finishes, upload("192.0.2.1", 30<<20, results))
		}
		time.Sleep(time.Second)
		for _, finish := range finishes {
			finish()
		}
		for range uploads {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestParallelUploadsDoNotEachHoldAPartAndWait(t *testing.T) {
	const start, whole = 4 << 20, 30 << 20
	var started []*share
	for range 40 {
		s := newShare(netip.MustParseAddr("192.0.2.1"), 32<<20)
		if s.growTowards(start, whole) == nil {
			started = append(started, &s)
		}
	}
	for i, s := range started {
		if s.grow(whole-start) != nil {
			t.Errorf("upload %d of the %d that have started has no room to end", i+1, len(started))
		}
		s.release()
	}
}

func TestManyAddressesStayUnderTheCap(t *testing.T) {
	var shares []*share
	for i := range 1000 {
		s := newShare(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 32<<20)
		s.grow(8 << 20)
		shares = append(shares, &s)
	}
	if used() > mostInAll || used() < mostInAll/2 {
		t.Errorf("%d bytes are in use, want nearly %d", used(), mostInAll)
	}
	if _, _, err := Peek(strings.NewReader("email=ann"), 9, 32<<20, sender{}); err != nil {
		t.Errorf("a login got %v", err)
	}
	for _, s := range shares {
		s.release()
	}
}
