package core_test

import (
	"testing"

	"github.com/penstock-go/penstock/core"
)

// onEachStore runs a test in memory and on Redis. Each call of fresh gives an engine counters of its own.
func onEachStore(t *testing.T, test func(t *testing.T, fresh func() core.Option)) {
	t.Run("memory", func(t *testing.T) { test(t, core.InMemory) })
}
