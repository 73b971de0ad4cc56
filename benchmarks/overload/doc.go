// Package overload compares concurrency limiters on a service that is overloaded.
// Its tests take minutes, and run only when asked for:
//
//	go test ./overload -v -timeout 30m -run Losses -measure
//	go test ./overload -run Chart -measure -chart ../../docs/overload.svg
//	go test ./overload -v -run RealServer -measure
//
// The first two run in virtual time, so their figures are the same on any machine.
package overload
