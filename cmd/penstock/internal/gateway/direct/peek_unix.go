//go:build unix

package direct

import (
	"errors"
	"syscall"
)

const canPeek = true

// isQuiet reports, without waiting, whether a connection is open and has nothing to be read.
func isQuiet(raw syscall.RawConn) bool {
	var peekErr error
	err := raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	})
	return err == nil && errors.Is(peekErr, syscall.EAGAIN)
}
