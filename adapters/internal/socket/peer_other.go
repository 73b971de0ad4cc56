//go:build !unix

package socket

// peerLeft cannot tell: here a look at a socket with nothing to read would block.
func peerLeft(uintptr) bool { return false }
