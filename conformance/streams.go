package conformance

import (
	"io"
	"net"
	"net/http"
	"time"
)

const firstPiece, lastPiece = "first\n", "last\n"

// stream leaves a response open after its first piece has arrived. Once it is
// resumed, the server runs rest, which may be after the handler has returned.
func (r request) stream(rest func(v *visit, send func(string) error)) *visit {
	v := r.ending(http.StatusOK, func(v *visit, c Call) {
		c.Stream(func(send func(string) error) {
			v.note(send(firstPiece))
			v.pause(v.resumed)
			rest(v, send)
		})
	}).send(false).runs()
	equal(r.w, "the status of the stream", v.begins(), http.StatusOK)
	v.reads(v.head.Body, firstPiece)
	return v
}

func sendLastPiece(v *visit, send func(string) error) { v.note(send(lastPiece)) }

// sendForEver ends when the server notices that the client has left.
func sendForEver(v *visit, send func(string) error) {
	for send(lastPiece) == nil {
		select {
		case <-v.w.over:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func (v *visit) endStream() response {
	close(v.resumed)
	return v.passes().says(lastPiece)
}

func (v *visit) reads(from io.Reader, want string) {
	got := make([]byte, len(want))
	v.w.must(v.conn.SetReadDeadline(time.Now().Add(v.w.harness.Patience)))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		v.w.failf("%v read %q (error: %w), want %q", v, got, err, want)
	}
}

// upgrading has the handler take over the connection, and echo one piece
// after another until it is the last or the client leaves.
func (r request) upgrading(detach bool) request {
	return r.with("Upgrade", "websocket").ending(http.StatusSwitchingProtocols, func(_ *visit, c Call) {
		c.Upgrade(func(conn net.Conn) {
			defer conn.Close()
			piece := make([]byte, 64)
			for {
				n, err := conn.Read(piece)
				if err != nil || string(piece[:n]) == lastPiece {
					return
				}
				_, _ = conn.Write(piece[:n]) // the client notices what is missing
			}
		}, detach)
	})
}

// socket leaves an upgraded connection open, after it has carried a piece both ways.
func (r request) socket(detach bool) *visit {
	v := r.with("Connection", "Upgrade").upgrading(detach).send(false).runs()
	equal(r.w, "the status of the upgrade", v.begins(), http.StatusSwitchingProtocols)
	v.tell(firstPiece)
	v.reads(v.conn.reader, firstPiece)
	return v
}

func (v *visit) tell(piece string) {
	_, err := io.WriteString(v.conn, piece)
	v.w.must(err)
}
