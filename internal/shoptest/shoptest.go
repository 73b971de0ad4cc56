// Package shoptest runs an example as its users do, in a process of its own.
package shoptest

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

const runMain = "SHOPTEST_RUN_MAIN"

// Main is an example's TestMain. In the process that Start makes, it runs main.
func Main(m *testing.M, main func()) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	m.Run()
}

// Shop is a running example, as the curl command that it printed describes it.
type Shop struct {
	URL, Authorization string
}

var curl = regexp.MustCompile(`curl .*?(?:-H 'Authorization: ([^']*)' )?'(http://[^/]+)/api/products\?n=\[1-11\]'`)

// Start runs the example with flags until the test ends.
func Start(t *testing.T, flags ...string) Shop {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-addr", "127.0.0.1:0"}, flags...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), runMain+"=1"), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it reports the kill
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := curl.FindStringSubmatch(lines.Text()); match != nil {
			return Shop{URL: match[2], Authorization: match[1]}
		}
	}
	t.Fatal("the example printed no curl command")
	return Shop{}
}

// Expect fails the test unless each of some requests for path gets status.
func (s Shop) Expect(t *testing.T, times int, path string, status int) {
	t.Helper()
	for i := range times {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if s.Authorization != "" {
			request.Header.Set("Authorization", s.Authorization)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != status {
			t.Fatalf("request %d for %s: got %d, want %d", i+1, path, response.StatusCode, status)
		}
	}
}

// ExpectLimit checks that ten requests for products pass, the next does not, and /health still answers.
func (s Shop) ExpectLimit(t *testing.T) {
	t.Helper()
	s.Expect(t, 10, "/api/products", http.StatusOK)
	s.Expect(t, 1, "/api/products", http.StatusTooManyRequests)
	s.Expect(t, 1, "/health", http.StatusOK)
}
