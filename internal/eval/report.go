package eval

import (
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
)

// Report sums up one model's runs.
type Report struct {
	Model string
	// Scores are in the order of the file.
	Scores []*Score
	// Unfinished counts the Runs that ended in an error.
	Runs, Unfinished, ModelCalls int
	Tokens                       agent.Usage
	Cost                         float64

	byCase    map[*Case][]*Score
	latencies []time.Duration
}

// Score is how often one expectation held.
type Score struct {
	Case        *Case
	Expectation string
	Held, Runs  int
}

// Share is from 0 to 1.
func (s *Score) Share() float64 { return float64(s.Held) / float64(s.Runs) }

func newReport(model string, file *File) *Report {
	r := &Report{Model: model, byCase: map[*Case][]*Score{}}
	for _, c := range file.Cases {
		for _, e := range c.expectations {
			r.byCase[c] = append(r.byCase[c], &Score{Case: c, Expectation: e.name})
		}
		r.Scores = append(r.Scores, r.byCase[c]...)
	}
	return r
}

func (r *Report) add(c *Case, record *Record) {
	r.Runs, r.ModelCalls, r.Cost = r.Runs+1, r.ModelCalls+record.ModelCalls, r.Cost+record.Cost
	if record.Error != "" {
		r.Unfinished++
	}
	addUsage(&r.Tokens, record.Tokens)
	r.latencies = append(r.latencies, time.Duration(record.LatencyMS)*time.Millisecond)
	for i, score := range r.byCase[c] {
		if score.Runs++; record.Checks[i].Held {
			score.Held++
		}
	}
}

// Latency gives the time of the median run and of the slowest.
func (r *Report) Latency() (median, slowest time.Duration) {
	sorted := slices.Sorted(slices.Values(r.latencies))
	return sorted[len(sorted)/2], sorted[len(sorted)-1]
}
