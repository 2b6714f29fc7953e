package eval

import (
	"strings"

	"github.com/countersign/countersign/agent"
)

// Record is one run of one case.
type Record struct {
	Model  string `json:"model"`
	Line   int    `json:"line"`
	Run    int    `json:"run"`
	Prompt string `json:"prompt"`
	// Calls leave out tool searches and handoffs, which show in ModelCalls and Specialist.
	Calls      []Call      `json:"calls"`
	Specialist string      `json:"specialist,omitempty"`
	ModelCalls int         `json:"model_calls"`
	Tokens     agent.Usage `json:"tokens"`
	Cost       float64     `json:"cost"`
	LatencyMS  int64       `json:"latency_ms"`
	Answer     string      `json:"answer"`
	// Error says why the run did not finish. Then none of its expectations held.
	Error  string  `json:"error,omitempty"`
	Checks []Check `json:"checks"`
}

// Check is whether one expectation held in one run.
type Check struct {
	Expectation string `json:"expectation"`
	Held        bool   `json:"held"`
}

// Call is a tool that the model or a shortcut chose.
type Call struct {
	// Tool is whatever the model wrote, if there is no such tool.
	Tool      agent.ToolID    `json:"tool"`
	Arguments agent.Arguments `json:"arguments"`
	Outcome   Outcome         `json:"outcome"`
}

// Outcome is what became of a Call.
type Outcome string

// Only a call that Ran or Failed was sent.
const (
	Ran     Outcome = "ran"
	Failed  Outcome = "failed"
	Held    Outcome = "held"
	Denied  Outcome = "denied"
	Invalid Outcome = "invalid"
)

// Summary says in a line how the run went.
func (r *Record) Summary() string {
	var missed []string
	for _, check := range r.Checks {
		if !check.Held {
			missed = append(missed, check.Expectation)
		}
	}
	switch {
	case r.Error != "":
		return "error: " + r.Error
	case missed == nil:
		return "ok"
	}
	called := "no tool"
	if len(r.Calls) > 0 {
		last := r.Calls[len(r.Calls)-1]
		called = string(last.Tool) + " " + agent.CutText(last.Arguments.String(), 120)
	}
	return "missed " + strings.Join(missed, "; ") + " (last call: " + called + ")"
}
