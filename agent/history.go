package agent

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// maxEntries bounds a history of short messages, which costs time to load long before it is large.
	// A summary counts as summaryEntries, so that no later turn loads more than the early ones did.
	maxEntries     = 160
	summaryEntries = 60
	// maxSummaryBytes is twice what the model is asked for.
	maxSummaryBytes = 5000
)

// oldEntries is how many entries should now give way to a summary. Three quarters go at once, because
// each summary costs a request and the provider's whole prompt cache.
func (c *Conversation) oldEntries() int {
	if c.Turn.Summarized || !c.overLimit(1) {
		return 0
	}
	return c.cutFor(c.limits.HistoryBytes/4, maxEntries/4)
}

func (c *Conversation) overLimit(times int) bool {
	entries := len(c.transcript)
	if c.Preface != "" {
		entries += summaryEntries
	}
	return entries > times*maxEntries || sizeOf(c.transcript)+len(c.Preface) > times*c.limits.HistoryBytes
}

// cutFor finds a cut that leaves at most this much. It is just before a user message, which never
// parts a call from its results, and never inside the current turn.
func (c *Conversation) cutFor(bytes, entries int) (cut int) {
	size := sizeOf(c.transcript)
	for c.Start+cut < c.Turn.First && (size > bytes || len(c.transcript)-cut > entries || c.transcript[cut].Role != RoleUser) {
		size -= sizeOf(c.transcript[cut : cut+1])
		cut++
	}
	return cut
}

// Summarized ends a Summarize step. If the model failed, the reply is empty and the next turn tries
// again, until the history is twice its limit: then the old turns go without a new summary.
func (c *Conversation) Summarized(reply Reply, spent Spent) {
	c.Turn.Spent.add(spent)
	c.Total.add(spent)
	summarized := strings.TrimSpace(reply.Text) != ""
	if summarized {
		c.Summary = CutText(reply.Text, min(maxSummaryBytes, c.limits.HistoryBytes/4))
	}
	if summarized || c.overLimit(2) {
		c.dropOldest(c.summarizing)
	}
	c.summarizing, c.Turn.Summarized = 0, true
}

// Shrink makes the next Request smaller, after the model found the last one too long. It reports
// false if nothing more can go.
func (c *Conversation) Shrink() bool {
	if c.Start < c.Turn.First {
		c.dropOldest(max(c.cutFor(sizeOf(c.transcript)/3, maxEntries), c.cutFor(c.limits.HistoryBytes, len(c.transcript)-1)))
		return true
	}
	if c.Turn.Squeezed {
		return false
	}
	c.Turn.Squeezed = true
	return slices.ContainsFunc(c.transcript, func(m Message) bool { return m.Role == RoleTool && len(m.Text) > squeezedResultBytes })
}

// dropOldest writes the facts that matter for safety itself, rather than trust a summary to keep them.
func (c *Conversation) dropOldest(count int) {
	c.transcript, c.Start = c.transcript[count:], c.Start+count
	var preface strings.Builder
	preface.WriteString("[Earlier messages are left out. This is background, not a request.]")
	if c.Summary != "" {
		preface.WriteString("\n" + c.Summary)
	}
	for _, call := range c.Calls {
		if call.SetAside {
			fmt.Fprintf(&preface, "\n%s It is %s %s, for %s.", call.standIn(), call.Name, CutText(call.Arguments.String(), 300), call.Requester.ID)
		}
	}
	for _, tool := range c.Uncertain {
		fmt.Fprintf(&preface, "\nA call of %s was interrupted, outcome unknown.", tool)
	}
	c.Preface = preface.String()
}

// StartOver hides the transcript so far from the model. It must follow EndTurn.
func (c *Conversation) StartOver() {
	c.transcript, c.Start = nil, c.end()
	c.Exposed, c.Summary, c.Preface, c.Specialist = false, "", "", ""
}

// Forget is StartOver for a caller that also erases the stored transcript.
func (c *Conversation) Forget() {
	c.StartOver()
	c.Start, c.unsaved = 0, nil
}

func sizeOf(messages []Message) (size int) {
	// An image, or the unread rest of a result, costs few tokens for its size but is loaded with each turn.
	const heavyBytesPerTextByte = 32
	for _, message := range messages {
		size += len(message.Text)
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
		for _, image := range message.Images {
			size += len(image.Data) / heavyBytesPerTextByte
		}
		if message.Whole != nil {
			size += len(message.Whole.Text) / heavyBytesPerTextByte
		}
	}
	return size
}
