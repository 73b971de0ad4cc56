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

// InMemory accepts that, without a store, a restart wipes quotas of more than a day.
func InMemory() Option { return func(o *options) { o.inMemory = true } }

// OnRejected sets a hook that may change the response to each refused request.
func OnRejected(hook func(*Rejection)) Option { return func(o *options) { o.onRejected = hook } }

// OnPolicyRejected sets the hook for the requests that one policy refuses, in place of OnRejected's.
func OnPolicyRejected(policy string, hook func(*Rejection)) Option {
	return func(o *options) { o.policyHooks[policy] = hook }
}
