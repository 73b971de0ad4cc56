package dsl

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// source is the content of one file.
type source struct {
	name string
	text []byte
}

// policyFiles lists the files that path stands for: itself, or a folder's
// *.hcl by name. Scenario files (*.test.hcl), hidden files and folders within
// are left out. A folder with no policy file is an error.
func policyFiles(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, syntax.Unreadable(path, err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, syntax.Unreadable(path, err)
	}
	var files []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if strings.HasSuffix(name, ".hcl") && !strings.HasSuffix(name, ".test.hcl") && name[0] != '.' && !entry.IsDir() {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if files == nil {
		return nil, Diagnostics{{
			File: path, Summary: "No policy file",
			Detail: "The folder has no *.hcl file, apart from any that are hidden or end in .test.hcl. Add one, or name another path.",
		}}
	}
	return files, nil
}

func readSources(path string) ([]source, error) {
	files, err := policyFiles(path)
	if err != nil {
		return nil, err
	}
	sources := make([]source, len(files))
	for i, file := range files {
		sources[i].name = file
		sources[i].text, err = syntax.ReadFile(file)
		if err != nil {
			return nil, syntax.Unreadable(file, err)
		}
	}
	return sources, nil
}
