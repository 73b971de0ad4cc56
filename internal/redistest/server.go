// Package redistest starts real Redis servers on loopback for tests, and stops
// them when the test ends.
//
// Without a server binary a test is skipped, or fails if PENSTOCK_REQUIRE_REDIS
// is 1. PENSTOCK_REDIS_SERVER names another binary, such as valkey-server.
package redistest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience is generous, because tests share their machine with compilers.
const patience = 30 * time.Second

// Server is one server process.
type Server struct {
	// Addr is the host and port. It stays the same across a Restart.
	Addr string

	t       testing.TB
	binary  string
	dir     string
	args    []string
	process *os.Process
	exited  chan struct{}
}

// Start starts an empty server. Each setting is a line of redis.conf, such as "maxmemory 2mb".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return start(t, settings)
}

func start(t testing.TB, settings []string, args ...string) *Server {
	t.Helper()
	s := &Server{t: t, binary: binary(t), dir: t.TempDir(), args: args}
	t.Cleanup(s.Kill)
	var err error
	for range 10 { // the server ends at once if its port is taken
		port := somePort()
		s.Addr = net.JoinHostPort("127.0.0.1", port)
		config := append([]string{
			"bind 127.0.0.1", "port " + port, "cluster-port " + somePort(), `save ""`, "logfile log",
		}, settings...)
		must(t, os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(strings.Join(config, "\n")+"\n"), 0o600))
		err = s.launch()
		if err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

func binary(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("PENSTOCK_REDIS_SERVER"), "redis-server"))
	if err != nil {
		stop := t.Skipf
		if os.Getenv("PENSTOCK_REQUIRE_REDIS") == "1" {
			stop = t.Fatalf
		}
		stop("this test needs a Redis server, which scripts/install-redis.sh installs: %v", err)
	}
	return path
}

// somePort lies below the ports that the system hands out, so that no outgoing
// connection takes it before the server starts, or while it is down.
func somePort() string { return strconv.Itoa(10_000 + rand.IntN(20_000)) }

// launch waits for the server's own log to say that it listens: an open port
// could be another process's.
func (s *Server) launch() error {
	logPath := filepath.Join(s.dir, "log")
	must(s.t, os.WriteFile(logPath, nil, 0o600))
	cmd := exec.Command(s.binary, append([]string{filepath.Join(s.dir, "redis.conf")}, s.args...)...)
	cmd.Dir = s.dir
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	must(s.t, cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // being killed is how it ends
		close(exited)
	}()
	var failure error
	Eventually(s.t, "the server starts", func() bool {
		log, _ := os.ReadFile(logPath) // a failed read is tried again
		select {
		case <-exited:
			failure = fmt.Errorf("%s did not start:\n%s%s", s.binary, &output, log)
			return true
		default:
			return strings.Contains(string(log), "Ready to accept") || strings.Contains(string(log), "+monitor")
		}
	})
	return failure
}

// URL is the server's address as redisstore.Connect takes it.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Client returns a new client, which is closed when the test ends.
func (s *Server) Client() *redis.Client {
	return closing(s.t, redis.NewClient(&redis.Options{Addr: s.Addr}))
}

// Do runs one command, and fails the test if the server does.
func (s *Server) Do(args ...any) *redis.Cmd {
	s.t.Helper()
	client := redis.NewClient(&redis.Options{Addr: s.Addr, ReadTimeout: patience})
	defer client.Close()
	cmd := client.Do(context.Background(), args...)
	if err := cmd.Err(); err != nil {
		s.t.Fatalf("%v on %s: %v", args, s.Addr, err)
	}
	return cmd
}

// Kill ends the server at once. Killing it twice is harmless.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // it may have ended already
		<-s.exited
	}
}

// Restart kills the server if it runs, and starts it again with what it had saved.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	must(s.t, s.launch())
}

// Freeze stops the process. Its connections stay open, and nothing is answered.
func (s *Server) Freeze() { must(s.t, s.process.Signal(syscall.SIGSTOP)) }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() { must(s.t, s.process.Signal(syscall.SIGCONT)) }

// Eventually waits for something that another process does in its own time.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain until %s", patience, what)
		}
	}
}

func closing[C redis.UniversalClient](t testing.TB, client C) C {
	t.Cleanup(func() { client.Close() })
	return client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
