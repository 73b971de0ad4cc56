//go:build soak

package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	quotaPath = "/quota"
	overage   = 2
)

// quota is a user's limit under the policy "monthly". It is used up well before the run ends.
func quota() int { return int(*duration / (10 * time.Second)) }

// bill sums the events of the policy "monthly".
type bill struct {
	mu    sync.Mutex
	costs map[string]int // by user
	// notices counts the thresholds by user and percentage.
	notices map[string]int
}

func newBill() *bill { return &bill{costs: make(map[string]int), notices: make(map[string]int)} }

func (b *bill) addUsage(u core.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if u.Policy == "monthly" {
		b.costs[u.Key[0].Text] += int(u.Cost)
	}
}

func (b *bill) addThreshold(t core.Threshold) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.Policy == "monthly" {
		b.notices[fmt.Sprintf("%s at %d%%", t.Key[0].Text, t.Percent)]++
	}
}

// readBill reads the gateway's file of events.
func readBill(t *testing.T, path string) *bill {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	b := newBill()
	for lines := json.NewDecoder(file); lines.More(); {
		var line struct {
			Event, Policy string
			Key           []core.KeyPart
			Cost          int64
			Percent       int
		}
		must(t, lines.Decode(&line))
		if line.Event == "usage" {
			b.addUsage(core.Usage{Policy: line.Policy, Key: line.Key, Cost: line.Cost})
		} else {
			b.addThreshold(core.Threshold{Policy: line.Policy, Key: line.Key, Percent: line.Percent})
		}
	}
	return b
}

// checkBills fails the run if Redis's troubles have given a quota away, or made a bill wrong.
// Each target is the only instance of its namespace, so it has no excuse for either.
func (s *soak) checkBills() {
	most := quota() + overage
	fmt.Printf("\nEach user may have %d requests in the month.\n%-10s%10s%10s%10s%10s\n", most, "", "served", "refused", "billed", "notices")
	for _, target := range s.targets {
		b := target.bill()
		var allServed, allRefused, allBilled int
		for user, counts := range s.traffic.onQuota[target.name] {
			billed := b.costs[userName(user)]
			// A caller who left may have been admitted or not.
			if billed > most || billed < counts[served] || billed > counts[served]+counts[left] {
				defer s.t.Errorf("%s: user %d was served %d times, left %d times, and is billed %d", target.name, user, counts[served], counts[left], billed)
			}
			allServed, allRefused, allBilled = allServed+counts[served], allRefused+counts[refused], allBilled+billed
		}
		for notice, times := range b.notices {
			if times > 1 {
				defer s.t.Errorf("%s: %d notices for %s", target.name, times, notice)
			}
		}
		if allRefused == 0 || len(b.notices) == 0 {
			defer s.t.Errorf("%s: no user has reached the quota", target.name)
		}
		fmt.Printf("%-10s%10d%10d%10d%10d\n", target.name, allServed, allRefused, allBilled, len(b.notices))
	}
}
