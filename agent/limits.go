package agent

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Limits bound one turn. Every field must be positive.
type Limits struct {
	// Steps is the most model requests.
	Steps    int
	TurnTime time.Duration
	// ResultBytes is the most of one tool result that is stored and sent.
	ResultBytes int
	// HistoryBytes is the size at which old turns are dropped from requests.
	HistoryBytes int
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

func (c *Conversation) limitReached(now time.Time) string {
	switch {
	case c.Turn.Halt != "":
		return c.Turn.Halt
	case c.Turn.Steps >= c.limits.Steps:
		return fmt.Sprintf("I stopped after %d steps, the limit for one turn. Write again if I should go on.", c.limits.Steps)
	case !now.Before(c.deadline):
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

func capResult(text string, limit int) string {
	head := strings.ToValidUTF8(CutText(text, limit), "\uFFFD")
	if len(text) <= limit {
		return head
	}
	return fmt.Sprintf("%s\n[Cut: this is the first %d of %d bytes.]", head, limit, len(text))
}

// CutText returns the longest start of text that has at most limit bytes and splits no character.
func CutText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
