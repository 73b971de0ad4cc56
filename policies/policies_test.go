package policies_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/scenario"
)

func TestScenarios(t *testing.T) { scenario.Run(t, ".", core.InMemory()) }

func TestEveryPolicyFileHasScenarios(t *testing.T) {
	files, err := filepath.Glob("*.hcl")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if strings.HasSuffix(file, scenario.Suffix) {
			continue
		}
		if _, err := os.Stat(strings.TrimSuffix(file, ".hcl") + scenario.Suffix); err != nil {
			t.Errorf("%s has no scenarios: %v", file, err)
		}
	}
}
