package store

// Line tells a store of the requests that wait for an op's key in one engine. A
// store may ignore it: waiters then poll, and race those of other engines.
//
// With it, a store can let engines take turns. It refuses an op that would fit if
// another engine's line has gone unserved for longer, and gives it a short Wait.
type Line struct {
	// Engine is a random number, which tells the engines on a store apart.
	Engine uint32
	// Permits is what the waiters ask for. It is 0 if the op is not a waiter's, but
	// could become one. The fields below are zero then.
	Permits int64
	// Unserved is the time since one of them was last decided.
	Unserved int64
	// Wake lets them try again, and returns at once. A store that sets Result.Watched
	// calls it when permits of the key are given back, for at least WatchFor.
	Wake func()
}

// WatchFor is how long a Line's Wake is wanted, in nanoseconds. Waiters try again well within it.
const WatchFor = 8e9
