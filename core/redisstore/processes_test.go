package redisstore

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// The test binary runs as another instance if these are set.
const (
	childRole = "PENSTOCK_TEST_ROLE"
	childURL  = "PENSTOCK_TEST_URL"
)

const shortLease = 1500 * time.Millisecond

var raced = []core.Algorithm{
	core.FixedWindow{Limit: 100, Window: time.Hour},
	core.SlidingWindow{Limit: 100, Window: time.Hour},
	core.TokenBucket{Limit: 100, Refill: 1, Period: time.Hour},
	core.Concurrency{Limit: 100},
}

// runChild does one thing for each line of its input, and prints how many permits that got it.
func runChild(role string) {
	client, err := Connect(os.Getenv(childURL))
	if err != nil {
		log.Fatal(err)
	}
	s := patient(client, "test")
	input := bufio.NewScanner(os.Stdin)
	for round := 0; input.Scan(); round++ {
		if role == "holder" {
			s.leases.length = shortLease
			op := take(permits, "ann", 2)
			if err := try(s, op); err != nil {
				log.Fatal(err)
			}
			fmt.Println(op.Used)
			continue
		}
		l, err := core.NewLimiter(core.Policy{Algorithm: raced[round], OnStoreError: core.FailReject}, core.WithStore(s))
		if err != nil {
			log.Fatal(err)
		}
		var admitted atomic.Int64
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				for range 10 {
					if l.Try(context.Background(), "race", 1).Allowed() {
						admitted.Add(1)
					}
				}
			})
		}
		wg.Wait()
		fmt.Println(admitted.Load())
	}
}

type child struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Writer
	output io.Reader
}

func startChild(t *testing.T, role, url string) *child {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childRole+"="+role, childURL+"="+url), os.Stderr
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	return &child{t, cmd, input, output}
}

func (c *child) begin() {
	_, err := fmt.Fprintln(c.input)
	must(c.t, err)
}

func (c *child) permits() (n int) {
	_, err := fmt.Fscanln(c.output, &n)
	must(c.t, err)
	return n
}

func TestProcessesAdmitExactlyTheLimit(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(*testing.T) string{
		"single":   func(t *testing.T) string { return redistest.Start(t).URL() },
		"cluster":  func(t *testing.T) string { return redistest.StartCluster(t).URL() },
		"sentinel": func(t *testing.T) string { return redistest.StartSentinel(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t)
			racers := []*child{startChild(t, "racer", url), startChild(t, "racer", url), startChild(t, "racer", url)}
			for _, algorithm := range raced {
				admitted := 0
				for _, racer := range racers {
					racer.begin()
				}
				for _, racer := range racers {
					admitted += racer.permits()
				}
				expect(t, fmt.Sprintf("admitted by %T", algorithm), admitted, 100)
			}
		})
	}
}

func TestKilledHoldersPermitComesBackAndALivingOnesDoesNot(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	s := patient(client, "test")
	s.leases.length = shortLease
	mine := do(t, s, take(permits, "ann", 2))
	holder := startChild(t, "holder", server.URL())
	holder.begin()
	expect(t, "permits out", holder.permits(), 2)

	time.Sleep(shortLease * 3 / 2)
	expect(t, "permits out after more than a lease", used(t, client, permits, "ann"), 2)
	must(t, holder.cmd.Process.Kill())
	redistest.Eventually(t, "the dead holder's permit is back", func() bool { return used(t, client, permits, "ann") == 1 })
	do(t, s, then(mine, store.Settle, 0))
	redistest.Eventually(t, "the key is gone", func() bool { return client.DBSize(t.Context()).Val() == 0 })
}
