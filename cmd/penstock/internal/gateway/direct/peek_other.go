//go:build !unix

package direct

import "syscall"

// An idle connection cannot be checked here without waiting, so no request Suits.
const canPeek = false

func isQuiet(syscall.RawConn) bool { return false }
