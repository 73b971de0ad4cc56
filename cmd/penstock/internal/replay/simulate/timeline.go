package simulate

import "time"

const mostSteps = 240

// stepSeconds are round lengths of which each divides the next. After the last, they double.
var stepSeconds = [...]int64{1, 5, 10, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// Timeline counts requests by the time of their arrival, in steps that widen as the log goes on.
type Timeline struct {
	Start       time.Time `json:"start"`
	StepSeconds int64     `json:"step_seconds"`
	Steps       []Counts  `json:"steps"`
}

func newTimeline(first int64) Timeline {
	return Timeline{Start: time.Unix(first/int64(time.Second), 0).UTC(), StepSeconds: 1}
}

func (t *Timeline) at(instant int64) *Counts {
	for {
		if i := int((instant/int64(time.Second) - t.Start.Unix()) / t.StepSeconds); i < mostSteps {
			return t.step(i)
		}
		t.widen()
	}
}

func (t *Timeline) step(i int) *Counts {
	for len(t.Steps) <= i {
		t.Steps = append(t.Steps, Counts{})
	}
	return &t.Steps[i]
}

func (t *Timeline) widen() {
	old, width := *t, 2*t.StepSeconds
	for _, round := range stepSeconds {
		if round > old.StepSeconds {
			width = round
			break
		}
	}
	lead := old.Start.Unix() % width
	*t = Timeline{Start: old.Start.Add(-time.Duration(lead) * time.Second), StepSeconds: width}
	for i, counts := range old.Steps {
		t.step(int((lead + int64(i)*old.StepSeconds) / width)).add(counts)
	}
}
