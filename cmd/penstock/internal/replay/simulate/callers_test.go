package simulate

import (
	"math/rand/v2"
	"testing"
)

func TestSampleIsBoundedAndFair(t *testing.T) {
	const callers = 3 * mostSampled
	var p peaks
	for _, round := range []func(i int) int64{func(i int) int64 { return int64(i%1000 + 1) }, func(int) int64 { return 1 }} {
		random := rand.New(rand.NewPCG(1, 1))
		for i := range callers {
			p.raise(callerID(random.Uint64()), round(i))
		}
	}
	d := p.summary("", "a minute", nil)
	if p.used > mostSampled || d.Callers < callers*99/100 || d.Callers > callers*101/100 || d.For99 < 989 || d.For99 > 991 || d.ForAll != 1000 {
		t.Errorf("kept %d; estimated %d callers, %d for 99%% and %d for all", p.used, d.Callers, d.For99, d.ForAll)
	}
}

func TestRankingKeepsTheHardestHitThroughAFlood(t *testing.T) {
	var r ranking
	name := func() string { return "" }
	for i := range 3 * mostRanked {
		r.find(callerID(i+1), name).Refused++
		if i%100 == 0 {
			r.find(0, name).Refused++
		}
	}
	if top := r.ranked()[0]; top != 0 || r.callers[0].Refused != 3*mostRanked/100 || len(r.callers) > mostRanked || !r.forgot {
		t.Errorf("kept %d callers; the first is %d, with %+v", len(r.callers), top, r.callers[top])
	}
}
