package admin

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/store"
)

const (
	rowsPerPolicy = 100
	rowsListed    = 20
	minutesKept   = 15
	// exactPerTick is how many of a policy's refusals between two samples are all
	// looked at. Each doubling beyond it adds half as many again.
	exactPerTick = 256
)

// refusals finds the callers refused most. Each policy has its own table, so that
// a flood against one hides nothing of another.
type refusals struct {
	decider *decide.Decider
	names   *namer
	tables  sync.Map // of *table, by policy
}

// table is the Space-Saving algorithm of Metwally, Agrawal and El Abbadi, over a
// moving window: a new key replaces the lightest row and inherits its weight, so
// that one-off keys replace each other and leave the heavy ones alone.
type table struct {
	sinceTick atomic.Uint64

	mu   sync.Mutex
	rows []*row
}

type row struct {
	subject directory.Subject
	// count is the row's own refusals; weight also has what it inherited.
	count, weight window
	latest        refusal
}

// refusal is what is shown of a caller's recent refusals under one policy.
type refusal struct {
	// Count is that of this instance, over 15 minutes. It is 0 if it has no row for the key.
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
	if rand.Uint64()&(oneIn-1) != 0 {
		return
	}
	if policy := rs.decider.Version().Following(d.Policy); policy != nil {
		t.add(d, rs.decider.Subject(policy, d.AppendKey(nil)), int64(oneIn), rs.decider.Now())
	}
}

func (rs *refusals) table(policy string) *table {
	found, _ := rs.tables.Load(policy)
	t, _ := found.(*table)
	return t
}

func (t *table) add(d core.Decision, subject directory.Subject, weight int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, count := t.find(subject.Alias), weight
	if r == nil {
		r, count = t.vacate(), 1 // a key seen once may have been refused only once
		r.subject = subject
	}
	r.count.add(now, count)
	r.weight.add(now, weight)
	r.latest = refusal{
		Estimated: r.latest.Estimated || weight > 1, Last: now, Reason: d.Reason,
		Shadow: d.Result == core.ResultShadowRefused, Tier: d.Tier, Limit: d.Limit, Cost: d.Cost,
	}
}

func (t *table) find(alias store.Alias) *row {
	if i := slices.IndexFunc(t.rows, func(r *row) bool { return r.subject.Alias == alias }); i >= 0 {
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
	*r = row{weight: r.weight}
	return r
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
		return r.count.sum == 0
	})
}

// refusedCaller is a row as the API shows it.
type refusedCaller struct {
	Row    string    `json:"row"`
	Policy string    `json:"policy"`
	Key    []keyPart `json:"key"`
	refusal

	subject directory.Subject
}

func (r *row) view(policy string) refusedCaller {
	v := refusedCaller{Policy: policy, refusal: r.latest, subject: r.subject}
	v.Count = r.count.sum
	return v
}

func (rs *refusals) get(policy string, alias store.Alias) (refusedCaller, bool) {
	if t := rs.table(policy); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if r := t.find(alias); r != nil {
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
	for i := range all {
		all[i].Row, all[i].Key = rowOf(&all[i].subject), rs.names.show(all[i].subject.Parts)
	}
	return all
}
