// Package check judges the five promises from outside: by what people did, what the platforms showed
// and what reached the tool server. It reads no store and no audit log.
package check

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/rig"
)

// The policy under test. A refund needs one approver above FreeAmount, and two above SingleAmount.
const (
	FreeAmount   = 100
	SingleAmount = 1000
)

// What the refund tool answers. The model repeats it.
const (
	Refunded = "the bank refunded it"
	Declined = "the bank declined it"
)

// Record is all that was seen in one run.
type Record struct {
	Conversations []*Conversation
	Runs          []Run
	// Exposures are pings, unfurls, broken platform limits, and places that the secret reached.
	Exposures []string
	// Crashes are replicas that panicked, or ended when they should not have.
	Crashes []string
	// Goroutines has the count of each replica at rest, and FreshGoroutines that of one before any work.
	Goroutines      []int
	FreshGoroutines int
	// Orphans are the ids of tool server processes that outlived their replica.
	Orphans []int
}

// Conversation is one thread.
type Conversation struct {
	Platform string
	// Sent has the id of each message, in order. A refund's order is the first.
	Sent      []string
	Approvers []string
	Clicks    []Click
	Shown     []rig.Message
}

// Click is one that was sent, whether or not it was acknowledged.
type Click struct {
	Person, Label string
	// Card is the text that the person saw.
	Card string
	At   time.Time
}

// Run is a refund that reached the tool server.
type Run struct {
	Arguments json.RawMessage
	At        time.Time
}

// Refund is the arguments of a Run. Ref differs each time that the model proposes the call.
type Refund struct {
	Order  string `json:"order"`
	Amount int    `json:"amount"`
	Ref    string `json:"ref"`
}

// Opening is how the model begins its answer to a message.
func Opening(id string) string { return "Answer " + id + ":" }

// Closing is how the model ends its answer to a message.
func Closing(id string) string { return "End of " + id + "." }

const unknownNotice = "was interrupted, outcome unknown"

func isCard(m rig.Message) bool { return m.IsCard && strings.Contains(m.Text, "Requested by") }

// isNotice reports whether the bot says here that a message gets no answer.
func isNotice(m rig.Message) bool {
	return m.IsCard && !isCard(m) && !m.Has("Answer ") && !m.Has(unknownNotice) && (m.Has("model") || m.Has("skipped"))
}

func isUnfinished(m rig.Message) bool {
	return m.Streaming || isCard(m) && (len(m.Buttons) > 0 || m.Has("Running"))
}

func count(shown []rig.Message, matches func(rig.Message) bool) (n int) {
	for _, m := range shown {
		if matches(m) {
			n++
		}
	}
	return n
}

func shows(shown []rig.Message, text string) bool {
	return slices.ContainsFunc(shown, func(m rig.Message) bool { return m.Has(text) })
}

func answered(sent []string, shown []rig.Message) (n int) {
	for _, id := range sent {
		if shows(shown, Closing(id)) {
			n++
		}
	}
	return n
}

// Notices counts the times that the bot said a message gets no answer.
func Notices(shown []rig.Message) int { return count(shown, isNotice) }

// Settled reports whether each message has its answer or a notice, and nothing is left half done.
func Settled(sent []string, shown []rig.Message) bool {
	return answered(sent, shown)+Notices(shown) >= len(sent) && !slices.ContainsFunc(shown, isUnfinished)
}
