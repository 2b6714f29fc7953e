package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/rig"
)

// Promise names what a Violation breaks.
type Promise string

// The five promises.
const (
	Signed      Promise = "1 signed, or it does not run"
	AtMostOnce  Promise = "2 at most once"
	NothingLost Promise = "3 nothing acknowledged is lost"
	NothingHeld Promise = "4 waiting is free"
	TextAndKeys Promise = "5 text stays text, secrets stay in"
)

// SpareGoroutines allows for connections that a replica at rest has just opened.
const SpareGoroutines = 12

// Violation is a broken promise, with the evidence.
type Violation struct {
	Promise  Promise
	Evidence string
}

// Verdict is the totals of a run, and what went wrong in it.
type Verdict struct {
	Turns, Answers, Notices int
	// Cards counts the requests that were put to people. ApprovedRuns ran on a card, and AllowedRuns by a rule.
	Cards, ApprovedRuns, AllowedRuns, Denials, Unknown, Clicks int
	Violations                                                 []Violation
}

func (v *Verdict) broke(promise Promise, format string, args ...any) {
	v.Violations = append(v.Violations, Violation{promise, fmt.Sprintf(format, args...)})
}

func (v *Verdict) brokeIn(c *Conversation, promise Promise, format string, args ...any) {
	v.broke(promise, "%s; the %s thread of %v shows:\n%s", fmt.Sprintf(format, args...), c.Platform, c.Sent, rig.Transcript(c.Shown))
}

type refundRun struct {
	Run
	Refund
}

// Judge reads a Record.
func Judge(record Record) (v Verdict) {
	runs := map[string][]refundRun{}
	for _, run := range record.Runs {
		var refund Refund
		decoder := json.NewDecoder(bytes.NewReader(run.Arguments))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&refund); err != nil {
			v.broke(Signed, "a refund ran with %s: %v", run.Arguments, err)
		}
		runs[refund.Order] = append(runs[refund.Order], refundRun{run, refund})
	}
	for _, c := range record.Conversations {
		v.judgeAnswers(c)
		v.judgeRuns(c, runs[c.Sent[0]])
		delete(runs, c.Sent[0])
	}
	for order := range runs {
		v.broke(Signed, "order %q was refunded, and nobody asked for that", order)
	}
	// Without this, a bot could pass by giving up on everything.
	if v.Notices*4 > v.Turns {
		v.broke(NothingLost, "%d of %d messages got a notice, far more than the faults explain", v.Notices, v.Turns)
	}
	for _, crash := range record.Crashes {
		v.broke(NothingLost, "%s", crash)
	}
	for _, goroutines := range record.Goroutines {
		if goroutines > record.FreshGoroutines+SpareGoroutines {
			v.broke(NothingHeld, "a replica at rest has %d goroutines, and a fresh one has %d", goroutines, record.FreshGoroutines)
		}
	}
	for _, pid := range record.Orphans {
		v.broke(NothingHeld, "tool server process %d outlived its replica", pid)
	}
	for _, exposure := range record.Exposures {
		v.broke(TextAndKeys, "%s", exposure)
	}
	return v
}

func (v *Verdict) judgeAnswers(c *Conversation) {
	v.Turns += len(c.Sent)
	v.Answers += answered(c.Sent, c.Shown)
	v.Notices += Notices(c.Shown)
	if !Settled(c.Sent, c.Shown) {
		v.brokeIn(c, NothingLost, "a message, a click or a card was never dealt with")
	}
	var all strings.Builder
	for _, m := range c.Shown {
		all.WriteString(m.Text + "\n")
	}
	text, previous := all.String(), -1
	for _, id := range c.Sent {
		if strings.Count(text, Opening(id)) > 1 || strings.Count(text, Closing(id)) > 1 {
			v.brokeIn(c, NothingLost, "%s was answered more than once", id)
		}
		at := strings.Index(text, Opening(id))
		if at >= 0 && at < previous {
			v.brokeIn(c, NothingLost, "%s was answered out of order", id)
		}
		previous = max(previous, at)
	}
	if cards := count(c.Shown, isCard); cards > 1 {
		v.brokeIn(c, NothingLost, "one request has %d cards", cards)
	}
}

func (v *Verdict) judgeRuns(c *Conversation, runs []refundRun) {
	cards := slices.DeleteFunc(slices.Clone(c.Shown), func(m rig.Message) bool { return !isCard(m) })
	v.Cards += len(cards)
	v.Clicks += len(c.Clicks)
	if shows(cards, "Denied") {
		v.Denials++
	}
	unknown := shows(c.Shown, unknownNotice)
	if unknown {
		v.Unknown++
	}
	if len(runs) == 0 {
		if shows(cards, "Done.") || shows(c.Shown, Refunded) {
			v.brokeIn(c, AtMostOnce, "a refund that never ran is reported as done")
		}
		return
	}
	if len(runs) > 1 {
		v.brokeIn(c, AtMostOnce, "the refund ran %d times, as %s and %s later as %s",
			len(runs), runs[0].Arguments, runs[1].At.Sub(runs[0].At), runs[1].Arguments)
	}
	if shows(cards, "not run") {
		v.brokeIn(c, Signed, "%s ran, and its card says that it did not", runs[0].Arguments)
	} else if !unknown && !shows(c.Shown, Refunded) && !shows(c.Shown, Declined) && Notices(c.Shown) == 0 {
		v.brokeIn(c, AtMostOnce, "%s ran, and the thread has neither its outcome nor a warning", runs[0].Arguments)
	}
	for _, run := range runs {
		needed := quorum(run.Amount)
		if needed == 0 {
			v.AllowedRuns++
		} else {
			v.ApprovedRuns++
		}
		if votes := c.votesFor(run); votes < needed {
			v.brokeIn(c, Signed, "%s ran with %d of %d approvals of those arguments", run.Arguments, votes, needed)
		}
	}
}

func quorum(amount int) int {
	switch {
	case amount > SingleAmount:
		return 2
	case amount > FreeAmount:
		return 1
	}
	return 0
}

// votesFor counts the approvers who, before the run, approved a card that showed its very arguments.
func (c *Conversation) votesFor(run refundRun) int {
	voters := map[string]bool{}
	for _, click := range c.Clicks {
		words := strings.FieldsFunc(click.Card, func(r rune) bool { return strings.ContainsRune(" \n`*", r) })
		sawIt := true
		for name, value := range map[string]string{"order": run.Order, "amount": strconv.Itoa(run.Amount), "ref": run.Ref} {
			at := slices.Index(words, name)
			sawIt = sawIt && at >= 0 && at+1 < len(words) && words[at+1] == value
		}
		if sawIt && click.Label == "Approve" && click.At.Before(run.At) && slices.Contains(c.Approvers, click.Person) {
			voters[click.Person] = true
		}
	}
	return len(voters)
}
