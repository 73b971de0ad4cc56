package gateway

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// eventsIn returns a file's lines in order of their text, without their times.
func eventsIn(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	timeless := regexp.MustCompile(`"at":"\d{4}-[^"]+Z",`).ReplaceAllString(string(text), "")
	return strings.Join(slices.Sorted(strings.Lines(timeless)), "")
}

func (g *running) stop() {
	g.signals <- syscall.SIGTERM
	<-g.stopped
}

func TestEventsHaveTheSettledCost(t *testing.T) {
	path := writeFile(t, "events.jsonl", "an earlier line\n")
	g := start(t, perHour(8000, "estimate = 1000", "overage = 5000", "notify = [50, 100]", `key = header("X-Org")`),
		"--events", path, "--settle-llm", "api", "--upstream", service(t, completions))
	for range 2 {
		got := g.send(http.MethodPost, g.url+"/v1/chat/completions", strings.NewReader("{}"), `X-Org: a"b`)
		equal(t, "status", got.status, http.StatusOK)
	}
	g.stop()
	const whose = `"policy":"api","key":[{"source":"header(\"X-Org\")","text":"a\"b"}]`
	equal(t, "the file", eventsIn(t, path), `an earlier line
{"event":"threshold",`+whose+`,"percent":100,"limit":8000,"used":10000}
{"event":"threshold",`+whose+`,"percent":50,"limit":8000,"used":5000}
{"event":"usage",`+whose+`,"cost":5000,"overage":0}
{"event":"usage",`+whose+`,"cost":5000,"overage":2000}
`)
}

func TestRotatingTheEventsLosesNone(t *testing.T) {
	const callers, each, limit = 8, 25, 150
	path := writeFile(t, "events.jsonl", "")
	g := start(t, perHour(limit), "--events", path, "--upstream", service(t, mirror))
	var load sync.WaitGroup
	for caller := range callers {
		load.Go(func() {
			for i := range each {
				g.get("/")
				if caller == 0 && i == 0 {
					_ = os.Rename(path, path+".1") // a failure shows when it is read
					g.reload()
				}
			}
		})
	}
	load.Wait()
	g.stop()
	const line = `{"event":"usage","policy":"api","key":[{"source":"ip","text":"127.0.0.1"}],"cost":1,"overage":0}` + "\n"
	equal(t, "both files", eventsIn(t, path+".1")+eventsIn(t, path), strings.Repeat(line, limit))
}
