package agent

import (
	"fmt"
	"time"
)

// Limits bound one turn. Every field must be positive, except those of Budget.
type Limits struct {
	// Steps is the most model requests.
	Steps    int
	TurnTime time.Duration
	// ResultBytes is the most of one tool result that is stored and sent.
	ResultBytes int
	// HistoryBytes is the size at which old turns give way to a summary.
	HistoryBytes int
	// Budget ends a turn that has used this much. A zero field is no limit.
	Budget Tally
}

// Money is in millionths of the currency that prices are given in.
type Money int64

func (m Money) String() string {
	if m > 0 && m < 10_000 {
		return fmt.Sprintf("%.4f", float64(m)/1e6)
	}
	return fmt.Sprintf("%.2f", float64(m)/1e6)
}

// Tally is a sum of tokens, in and out, and of what they cost.
type Tally struct {
	Tokens int64 `json:"tokens,omitempty"`
	Cost   Money `json:"cost,omitempty"`
}

// Spent is what one model request took.
type Spent struct {
	Model string `json:"model,omitempty"`
	Usage
	Cost Money         `json:"cost,omitempty"`
	Time time.Duration `json:"time,omitempty"`
}

func (t *Tally) add(spent Spent) {
	t.Tokens, t.Cost = t.Tokens+int64(spent.Input+spent.Output), t.Cost+spent.Cost
}

func (t Tally) reaches(limit Tally) bool {
	return limit.Tokens > 0 && t.Tokens >= limit.Tokens || limit.Cost > 0 && t.Cost >= limit.Cost
}

const (
	maxCallsPerReply = 32
	// A call with the same arguments and result teaches the model nothing new.
	maxIdenticalFailures = 3
	maxIdenticalResults  = 5
)

// OutOfTime is the reason for ending a turn at its Deadline.
func (c *Conversation) OutOfTime() string {
	return fmt.Sprintf("I stopped because this took longer than the limit of %s.", c.limits.TurnTime)
}

func (c *Conversation) limitReached() string {
	switch {
	case c.Turn.Halt != "":
		return c.Turn.Halt
	case c.Turn.Steps >= c.limits.Steps:
		return fmt.Sprintf("I stopped after %d steps, the limit for one turn. Write again if I should go on.", c.limits.Steps)
	case c.Turn.Spent.reaches(c.limits.Budget):
		return "I stopped because this turn has used up its budget. It starts again with your next message."
	case !c.now.Before(c.deadline):
		return c.OutOfTime()
	}
	return ""
}

func (c *Conversation) countRepeat(call *Call, outcome Message) {
	if c.Turn.Repeats == nil {
		c.Turn.Repeats = map[string]int{}
	}
	key := digest(call.Name, call.Arguments.String(), outcome.Text)[:12]
	c.Turn.Repeats[key]++
	switch count := c.Turn.Repeats[key]; {
	case outcome.IsError && count >= maxIdenticalFailures:
		c.Turn.Halt = fmt.Sprintf("I stopped because the same tool call failed %d times in the same way.", count)
	case count >= maxIdenticalResults:
		c.Turn.Halt = fmt.Sprintf("I stopped because I made the same tool call %d times with the same result.", count)
	}
}
