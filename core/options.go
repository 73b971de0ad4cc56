package core

import (
	"log/slog"

	"github.com/penstock-go/penstock/core/store"
)

// Option configures an engine. Options hold what belongs to the program rather
// than to the policy file, and stay the same across reloads.
type Option func(*options)

type options struct {
	store       store.Store
	clock       Clock
	logger      *slog.Logger
	observers   []Observer
	onUsage     []func(Usage)
	onThreshold []func(Threshold)
	inMemory    bool
	onRejected  func(*Rejection)
	policyHooks map[string]func(*Rejection)
}

// WithStore counts the policies of shared scope in s, so that a fleet has one limit.
func WithStore(s store.Store) Option { return func(o *options) { o.store = s } }

// WithClock replaces the system's clock, and a store's.
func WithClock(c Clock) Option { return func(o *options) { o.clock = c } }

// WithLogger replaces slog.Default. The engine limits the rate of its own messages.
func WithLogger(l *slog.Logger) Option { return func(o *options) { o.logger = l } }

// WithObserver is Engine.Observe from the start.
func WithObserver(observer Observer) Option {
	return func(o *options) { o.observers = append(o.observers, observer) }
}

// OnUsage has f told of each charge, once its cost is final: at once, or for a policy with
// an estimate or count_status when the response ends. Refused requests, shadow policies
// and concurrency have no usage.
//
// f is called on the request's path, from many goroutines, so it must be quick.
// Each use of the option adds a function.
func OnUsage(f func(Usage)) Option { return func(o *options) { o.onUsage = append(o.onUsage, f) } }

// OnThreshold has f told when a key's use reaches a percentage in a policy's Notify. That
// happens once for each key, period and percentage, on one instance of a fleet.
//
// f is called as that of [OnUsage] is.
func OnThreshold(f func(Threshold)) Option {
	return func(o *options) { o.onThreshold = append(o.onThreshold, f) }
}

// InMemory accepts that, without a store, a restart wipes quotas of more than a day.
func InMemory() Option { return func(o *options) { o.inMemory = true } }

// OnRejected sets a hook that may change the response to each refused request.
func OnRejected(hook func(*Rejection)) Option { return func(o *options) { o.onRejected = hook } }

// OnPolicyRejected sets the hook for the requests that one policy refuses, in place of OnRejected's.
func OnPolicyRejected(policy string, hook func(*Rejection)) Option {
	return func(o *options) { o.policyHooks[policy] = hook }
}
