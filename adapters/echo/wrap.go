package echolimit

import (
	"sync/atomic"
	"unsafe"

	"github.com/labstack/echo/v4"
)

// wrappers remembers what a middleware made of each handler. Echo applies its middleware
// anew for every request, and allocating the wrapper would add a tenth to the limiter's time.
type wrappers [256]atomic.Pointer[wrapper]

type wrapper struct {
	next    unsafe.Pointer
	handler echo.HandlerFunc
}

// around returns wrap(next). An entry is never replaced: behind another middleware,
// next is new for each request, and storing them all would cost more than it saves.
func (w *wrappers) around(next echo.HandlerFunc, wrap echo.MiddlewareFunc) echo.HandlerFunc {
	// Funcs cannot be compared, but each is a pointer to its code and what it has captured.
	identity := *(*unsafe.Pointer)(unsafe.Pointer(&next))
	slot := &w[uint64(uintptr(identity))*0x9e3779b97f4a7c15>>56]
	known := slot.Load()
	if known != nil && known.next == identity {
		return known.handler
	}
	handler := wrap(next)
	if known == nil {
		slot.Store(&wrapper{identity, handler})
	}
	return handler
}
