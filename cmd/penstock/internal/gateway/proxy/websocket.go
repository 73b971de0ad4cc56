package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// closingTime is how long one side of a websocket may go on after the other has closed.
// Cutting it at once could destroy a close frame that is still on its way.
const closingTime = time.Second

func wantsWebsocket(h http.Header) bool {
	return httpguts.HeaderValuesContainsToken(h["Connection"], "Upgrade") && strings.EqualFold(h.Get("Upgrade"), "websocket")
}

// reduceConnection leaves a Connection header only to ask for a websocket. Any other
// upgrade, such as to h2c, would open a tunnel for requests that nobody counts.
// The headers that Connection names are forwarded, as the limiter may have keyed on them.
func reduceConnection(h http.Header) {
	if wantsWebsocket(h) {
		h.Set("Connection", "Upgrade")
	} else {
		delete(h, "Connection")
	}
}

// tunnel joins the caller to an upstream that has accepted a websocket, until either is done.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, response *http.Response) {
	service, ok := response.Body.(io.ReadWriteCloser)
	if !ok || !wantsWebsocket(r.Header) || !wantsWebsocket(response.Header) {
		p.fail(w, r, errors.New("it switched to a protocol that the caller did not ask for"))
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		p.fail(w, r, err)
		return
	}
	var copies sync.WaitGroup
	defer copies.Wait()
	defer conn.Close()
	defer service.Close()

	h := w.Header()
	addAnswerHeaders(h, response.Header)
	h["Connection"], h["Upgrade"] = response.Header["Connection"], response.Header["Upgrade"]
	var head strings.Builder
	head.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = h.Write(&head) // a Builder does not fail
	head.WriteString("\r\n")

	caller := timedWriter{conn, callOf(r).timeouts.Stall}
	ended := make(chan struct{}, 2)
	copies.Go(func() {
		_, _ = io.Copy(caller, io.MultiReader(strings.NewReader(head.String()), service))
		closeWrite(conn)
		ended <- struct{}{}
	})
	copies.Go(func() {
		// Only what is in the buffer is taken from it: an end that it met would cancel the request.
		early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
		_, _ = io.Copy(service, io.MultiReader(early, conn))
		closeWrite(service)
		ended <- struct{}{}
	})

	select {
	case <-ended:
	case <-r.Context().Done():
		return // the gateway is stopping
	}
	select {
	case <-ended:
	case <-time.After(closingTime):
	}
}

// closeWrite tells the other end that nothing more will come.
func closeWrite(conn io.Writer) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // fails only if it is closed already
	}
}

// timedWriter gives up on a caller who has stopped reading.
type timedWriter struct {
	conn  net.Conn
	limit time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	if err := w.conn.SetWriteDeadline(time.Now().Add(w.limit)); err != nil {
		return 0, err
	}
	return w.conn.Write(p)
}
