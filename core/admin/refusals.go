package admin

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	rowsPerPolicy = 100
	rowsListed    = 20
	minutesKept   = 15
	// exactPerTick is how many of a policy's refusals between two samples are all
	// looked at. Each doubling beyond it adds half as many again.
	exactPerTick = 256
	// A row keeps the values that lead back to its budget. Those over smallCaller
	// bytes share largeCallers for each policy, so that they cannot crowd out the rest.
	smallCaller  = 4 << 10
	largeCallers = 2 << 20
)

// refusals finds the callers refused most. Each policy has its own table, so that
// a flood against one hides nothing of another.
type refusals struct {
	names  *namer
	tables sync.Map // of *table, by policy
}

// table is the Space-Saving algorithm of Metwally, Agrawal and El Abbadi, over a
// moving window: a new key replaces the lightest row and inherits its weight, so
// that one-off keys replace each other and leave the heavy ones alone.
type table struct {
	sinceTick atomic.Uint64

	mu         sync.Mutex
	rows       []*row
	largeBytes int
}

type row struct {
	id  string
	key []keyPart
	// caller is nil if there was no room for it.
	caller     *core.Caller
	largeBytes int
	// count is the row's own refusals; weight also has what it inherited.
	count, weight window
	latest        refusal
}

// refusal is what is shown of a caller's recent refusals under one policy.
type refusal struct {
	Count int64 `json:"count"`
	// Estimated says that Count comes from a sample.
	Estimated bool        `json:"estimated"`
	Last      time.Time   `json:"last"`
	Reason    core.Reason `json:"reason"`
	Shadow    bool        `json:"shadow"`
	Tier      string      `json:"tier"`
	Limit     int64       `json:"limit"`
	Cost      int64       `json:"cost"`
}

// window is a sum over the last minutesKept minutes.
type window struct {
	minutes     [minutesKept]int64
	newest, sum int64
}

func (w *window) moveTo(now time.Time) {
	minute := now.Unix() / 60
	for m := max(w.newest, minute-minutesKept) + 1; m <= minute; m++ {
		w.sum -= w.minutes[m%minutesKept]
		w.minutes[m%minutesKept] = 0
	}
	w.newest = max(w.newest, minute)
}

func (w *window) add(now time.Time, n int64) {
	w.moveTo(now)
	w.minutes[w.newest%minutesKept] += n
	w.sum += n
}

// record is on the path of every refusal. In a flood it reads the key of only a
// random few, each of which stands for those that were skipped.
func (rs *refusals) record(d core.Decision) {
	t := rs.table(d.Policy)
	if t == nil {
		made, _ := rs.tables.LoadOrStore(d.Policy, new(table))
		t = made.(*table)
	}
	oneIn := uint64(1) << bits.Len64((t.sinceTick.Add(1)-1)/exactPerTick)
	if rand.Uint64()&(oneIn-1) == 0 {
		t.add(d, int64(oneIn), rs.names)
	}
}

func (rs *refusals) table(policy string) *table {
	found, _ := rs.tables.Load(policy)
	t, _ := found.(*table)
	return t
}

func (t *table) add(d core.Decision, weight int64, names *namer) {
	// Reading the request may run the program's own code, so it is done outside the lock.
	key, caller, now := d.Key(), d.Caller(), time.Now()
	id, shown := names.hash(key...), names.show(key)

	t.mu.Lock()
	defer t.mu.Unlock()
	r, count := t.find(id), weight
	if r == nil {
		r, count = t.vacate(), 1 // a key seen once may have been refused only once
		r.id, r.key = id, shown
	}
	r.count.add(now, count)
	r.weight.add(now, weight)
	r.latest = refusal{
		Estimated: r.latest.Estimated || weight > 1, Last: now, Reason: d.Reason,
		Shadow: d.Result == core.ResultShadowRefused, Tier: d.Tier, Limit: d.Limit, Cost: d.Cost,
	}
	t.keep(r, caller)
}

func (t *table) find(id string) *row {
	if i := slices.IndexFunc(t.rows, func(r *row) bool { return r.id == id }); i >= 0 {
		return t.rows[i]
	}
	return nil
}

func (t *table) vacate() *row {
	if len(t.rows) < rowsPerPolicy {
		t.rows = append(t.rows, new(row))
		return t.rows[len(t.rows)-1]
	}
	r := slices.MinFunc(t.rows, func(a, b *row) int { return cmp.Compare(a.weight.sum, b.weight.sum) })
	t.largeBytes -= r.largeBytes
	*r = row{weight: r.weight}
	return r
}

// keep stores caller in r if there is room, taking it from rows that were refused less.
func (t *table) keep(r *row, caller core.Caller) {
	size := sizeOf(caller)
	if size <= smallCaller {
		size = 0
	}
	for _, other := range t.rows {
		if t.largeBytes-r.largeBytes+size > largeCallers && size <= largeCallers && other.largeBytes > 0 && other.count.sum < r.count.sum {
			t.largeBytes -= other.largeBytes
			other.caller, other.largeBytes = nil, 0
		}
	}
	if total := t.largeBytes - r.largeBytes + size; total <= largeCallers {
		t.largeBytes, r.caller, r.largeBytes = total, &caller, size
	}
}

func sizeOf(c core.Caller) int {
	size := len(c.IP) + len(c.User) + len(c.LimiterKey)
	for _, text := range c.Values {
		size += len(text)
	}
	for _, claim := range c.Claims {
		size += len(fmt.Sprint(claim))
	}
	return size
}

// tick ends a period of sampling, and forgets what is too old and the policies that are gone.
func (rs *refusals) tick(m core.Metrics, now time.Time) {
	current := make(map[string]bool, len(m.Policies))
	for _, p := range m.Policies {
		current[p.Name] = true
	}
	for policy, t := range rs.tables.Range {
		if current[policy.(string)] {
			t.(*table).age(now)
		} else {
			rs.tables.Delete(policy)
		}
	}
}

func (t *table) age(now time.Time) {
	t.sinceTick.Store(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = slices.DeleteFunc(t.rows, func(r *row) bool {
		r.count.moveTo(now)
		r.weight.moveTo(now)
		if r.count.sum == 0 {
			t.largeBytes -= r.largeBytes
		}
		return r.count.sum == 0
	})
}

// refusedCaller is a row as the API shows it.
type refusedCaller struct {
	Row    string    `json:"row"`
	Policy string    `json:"policy"`
	Key    []keyPart `json:"key"`
	refusal

	caller *core.Caller
}

func (r *row) view(policy string) refusedCaller {
	v := refusedCaller{r.id, policy, r.key, r.latest, r.caller}
	v.Count = r.count.sum
	return v
}

func (rs *refusals) get(policy, id string) (refusedCaller, bool) {
	if t := rs.table(policy); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if r := t.find(id); r != nil {
			return r.view(policy), true
		}
	}
	return refusedCaller{}, false
}

// most lists the top rows of each policy, the most refused first.
func (rs *refusals) most(m core.Metrics) []refusedCaller {
	byCount := func(a, b refusedCaller) int { return cmp.Or(cmp.Compare(b.Count, a.Count), b.Last.Compare(a.Last)) }
	all := []refusedCaller{}
	for _, p := range m.Policies {
		t := rs.table(p.Name)
		if t == nil {
			continue
		}
		t.mu.Lock()
		rows := make([]refusedCaller, len(t.rows))
		for i, r := range t.rows {
			rows[i] = r.view(p.Name)
		}
		t.mu.Unlock()
		slices.SortFunc(rows, byCount)
		all = append(all, rows[:min(len(rows), rowsListed)]...)
	}
	slices.SortStableFunc(all, byCount)
	return all
}
