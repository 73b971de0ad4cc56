package writers

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEachWayKnowsOfAWriter(t *testing.T) {
	for _, way := range []string{"lease", "inotify"} {
		t.Run(way, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
			must(os.WriteFile(target, nil, 0o644))
			must(os.Symlink(target, link))
			tracker := NewTracker()
			defer tracker.Close()
			tracker.Follow([]string{link})
			expect := func(when string, want bool) {
				t.Helper()
				got := tracker.noticed(link)
				if way == "lease" {
					var known bool
					got, known = leased(link)
					if !known {
						t.Skip("this file system has no leases")
					}
				}
				if got != want {
					t.Errorf("%s: writing is %t", when, got)
				}
			}
			start := func() *os.File {
				file, err := os.Create(link)
				must(err)
				_, err = file.WriteString("half")
				must(err)
				return file
			}

			expect("at first", false)
			file := start()
			tracker.Follow([]string{link})
			expect("while open", true)
			must(file.Close())
			expect("once closed", false)

			file = start()
			defer file.Close()
			must(os.WriteFile(target+".new", nil, 0o644))
			must(os.Rename(target+".new", target))
			_, err := file.WriteString("more")
			must(err)
			expect("once replaced", false)
		})
	}
}
