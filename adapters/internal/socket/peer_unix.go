//go:build unix && !linux

package socket

import (
	"errors"
	"syscall"
)

// peerLeft sees the peer's close unless there is unread data before it. Go's sockets never block.
func peerLeft(fd uintptr) bool {
	n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
	return (n == 0 && err == nil) || errors.Is(err, syscall.ECONNRESET)
}
