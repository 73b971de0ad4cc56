// Package link lets packages driver and admin reach the parts of a core.Engine that are
// none of a program's business, without core having to export them.
package link

// Internals takes a *core.Engine. Its result has the methods of the interface
// "internals" in each of those packages. Package core sets it; the types cannot be named
// here, as core imports this package.
var Internals func(engine any) any
