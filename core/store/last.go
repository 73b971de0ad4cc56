package store

// Last is what a store that has failed still knows of a key. Under on_store_error =
// "local" the engine goes on from there, and reports what it grants with [Add].
// With a store that gives none, the engine counts from nothing, honours the
// bans that it has seen, and reports nothing.
type Last struct {
	// Snapshot is the key's count, brought up to the store's present instant.
	// Unless Known is set, only Now has a meaning.
	Snapshot
	Penalty Penalty
	Known   bool
	// Stamp grows when the engine should replace its own count with this one.
	// It stands still while the store has yet to record something that the engine granted.
	Stamp int64
}
