// Package driver is for authors of adapters: a mount, and one request's exchange.
package driver

import "github.com/penstock-go/penstock/core"

// The types of an adapter's API.
type (
	MountConfig = core.MountConfig
	Mount       = core.Mount
	Exchange    = core.Exchange
	Trail       = core.Trail
	Hold        = core.Hold
	Outcome     = core.Outcome
)

// The outcomes.
const (
	Admitted = core.Admitted
	Queued   = core.Queued
	Refused  = core.Refused
	Failed   = core.Failed
)

// NewMount registers a mount with an engine.
func NewMount(engine *core.Engine, config MountConfig) (*Mount, error) { return engine.Mount(config) }
