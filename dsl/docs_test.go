package dsl_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/penstock-go/penstock/dsl"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```hcl[^\n]*\n(.*?)^ *```")
	scenario = regexp.MustCompile(`(?m)^\s*scenario\s+"`)
)

func TestEveryPolicyFileInTheDocsLoads(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"../README.md", "../docs/*.md", "../docs/*/*.md"} {
		matches, _ := filepath.Glob(pattern)
		pages = append(pages, matches...)
	}
	loaded := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range fenced.FindAllSubmatchIndex(text, -1) {
			block := text[match[2]:match[3]]
			if scenario.Match(block) {
				continue
			}
			loaded++
			above := bytes.Count(text[:match[2]], []byte{'\n'})
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(page), above), func(t *testing.T) {
				// With as many empty lines above it, the block's line numbers are the page's.
				if _, err := dsl.Parse(append(bytes.Repeat([]byte{'\n'}, above), block...), page); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if loaded == 0 {
		t.Error("found no hcl block")
	}
}
