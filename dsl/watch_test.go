package dsl_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

const lastRoute = "route \"/login\" { policies = [policy.p] }\n"

// head is a valid file, and the first part of version.
func head(limit int) string {
	return strings.Replace(policy(), "= 5", fmt.Sprint("= ", limit), 1) + "route \"/a\" { policies = [policy.p] }\n"
}

func version(limit int) string { return head(limit) + lastRoute }

func watch(t *testing.T, path string) *core.Engine {
	t.Helper()
	engine := open(t, path)
	must(t, dsl.Watch(t.Context(), engine, path))
	return engine
}

// after lets time pass, and checks what is in force and how many reloads have succeeded and failed.
func after(t *testing.T, d time.Duration, engine *core.Engine, want string) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	cfg, reloads := engine.Config(), engine.Metrics().Reloads
	got := fmt.Sprintf("limit %d, %d routes, %d reloads, %d failed",
		cfg.Policies[0].Algorithm.(core.FixedWindow).Limit, len(cfg.Routes), reloads.Succeeded, reloads.Failed)
	if got != want {
		t.Fatalf("got %s; want %s (last error: %v)", got, want, reloads.LastErr)
	}
}

// Each way saves a version as p.hcl in a folder.
var waysToSave = map[string]func(t *testing.T, dir string, limit int){
	"in place": func(t *testing.T, dir string, limit int) {
		write(t, filepath.Join(dir, "p.hcl"), version(limit))
	},
	"in place, keeping size and time": func(t *testing.T, dir string, limit int) {
		must(t, os.Chtimes(write(t, filepath.Join(dir, "p.hcl"), version(limit)), time.Time{}, time.Unix(1, 0)))
	},
	"rename": func(t *testing.T, dir string, limit int) {
		must(t, os.Rename(write(t, filepath.Join(dir, ".p.tmp"), version(limit)), filepath.Join(dir, "p.hcl")))
	},
	"backup, then anew": func(t *testing.T, dir string, limit int) {
		if path := filepath.Join(dir, "p.hcl"); os.Rename(path, path+"~") == nil {
			time.Sleep(150 * time.Millisecond)
		}
		write(t, filepath.Join(dir, "p.hcl"), version(limit))
	},
	"ConfigMap": func(t *testing.T, dir string, limit int) {
		data := fmt.Sprint("..", limit)
		write(t, filepath.Join(dir, data, "p.hcl"), version(limit))
		must(t, os.Symlink(data, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		must(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..", limit-1))))
		if limit == 1 {
			must(t, os.Symlink("..data/p.hcl", filepath.Join(dir, "p.hcl")))
		}
	},
}

func TestWatchFollowsEachWayToSave(t *testing.T) {
	for name, save := range waysToSave {
		for kind, file := range map[string]string{"file": "p.hcl", "folder": ""} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					dir := t.TempDir()
					save(t, dir, 1)
					engine := watch(t, filepath.Join(dir, file))
					after(t, 5*time.Second, engine, "limit 1, 2 routes, 0 reloads, 0 failed")
					save(t, dir, 2)
					after(t, 3*time.Second, engine, "limit 2, 2 routes, 1 reloads, 0 failed")
					save(t, dir, 3)
					after(t, 3*time.Second, engine, "limit 3, 2 routes, 2 reloads, 0 failed")
				})
			})
		}
	}
}

func TestWatchFollowsFilesThatComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "a.hcl"), head(1))
		engine := watch(t, dir)
		added := write(t, filepath.Join(dir, "b.hcl"), lastRoute)
		after(t, 400*time.Millisecond, engine, "limit 1, 2 routes, 1 reloads, 0 failed")
		must(t, os.Remove(added))
		after(t, 3*time.Second, engine, "limit 1, 1 routes, 2 reloads, 0 failed")
	})
}

func TestWatchCatchesAnEditMadeBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "p.hcl"), version(1))
		engine := open(t, path)
		must(t, dsl.Watch(t.Context(), engine, write(t, path, version(2))))
		after(t, 400*time.Millisecond, engine, "limit 2, 2 routes, 1 reloads, 0 failed")
	})
}

func TestWatchDoesNotReloadWhatIsInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := watch(t, "testdata/everything.hcl")
		time.Sleep(5 * time.Second)
		if reloads := engine.Metrics().Reloads; reloads.Succeeded+reloads.Failed != 0 {
			t.Errorf("got %+v", reloads)
		}
	})
}

func TestWatchReportsABadFileOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "p.hcl"), version(1))
		engine := watch(t, path)
		write(t, path, version(-2))
		after(t, time.Minute, engine, "limit 1, 2 routes, 0 reloads, 1 failed")
		only(t, engine.Metrics().Reloads.LastErr, "Number out of range")
		must(t, os.Remove(path))
		after(t, time.Minute, engine, "limit 1, 2 routes, 0 reloads, 2 failed")
		write(t, path, version(1))
		after(t, time.Second, engine, "limit 1, 2 routes, 1 reloads, 2 failed")
	})
}

func TestWatchWaitsForAWriterThatPauses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of writers")
	}
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "p.hcl"), version(1))
		engine := watch(t, path)
		file, err := os.Create(path)
		must(t, err)
		after(t, 5*time.Second, engine, "limit 1, 2 routes, 0 reloads, 0 failed")
		_, err = file.WriteString(head(2))
		must(t, err)
		after(t, time.Minute, engine, "limit 1, 2 routes, 0 reloads, 1 failed")
		only(t, engine.Metrics().Reloads.LastErr, "File still being written")
		_, err = file.WriteString(lastRoute)
		must(t, err)
		must(t, file.Close())
		after(t, time.Second, engine, "limit 2, 2 routes, 1 reloads, 1 failed")
	})
}

func TestWatchWaitsLongerForWhatLooksCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "p.hcl"), version(1))
		engine := watch(t, path)
		write(t, path, head(2))
		after(t, 1900*time.Millisecond, engine, "limit 1, 2 routes, 0 reloads, 0 failed")
		write(t, path, version(2)+"ipv6_prefix = 48\n")
		after(t, 400*time.Millisecond, engine, "limit 2, 2 routes, 1 reloads, 0 failed")
		write(t, path, version(3))
		after(t, 1900*time.Millisecond, engine, "limit 2, 2 routes, 1 reloads, 0 failed")
		after(t, 400*time.Millisecond, engine, "limit 3, 2 routes, 2 reloads, 0 failed")
	})
}

func TestWatchEnds(t *testing.T) {
	for _, by := range []string{"context", "Close"} {
		t.Run(by, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := write(t, filepath.Join(t.TempDir(), "p.hcl"), version(1))
				engine := open(t, path)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				must(t, dsl.Watch(ctx, engine, path))
				if by == "context" {
					cancel()
				} else {
					engine.Close()
				}
				write(t, path, version(2))
				after(t, time.Minute, engine, "limit 1, 2 routes, 0 reloads, 0 failed")
			})
		})
	}
}

func TestWatchRefusesAWrongPath(t *testing.T) {
	engine := open(t, "testdata/everything.hcl")
	only(t, dsl.Watch(t.Context(), engine, "testdata/missing.hcl"), "Cannot read the file")
}
