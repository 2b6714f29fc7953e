package agent

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxKeptResultBytes is the most of one tool result that is kept for the model to page through.
const MaxKeptResultBytes = 1_000_000

// Resolve closes a call with what its tool answered. A long result is kept, and the model gets its head.
func (c *Conversation) Resolve(id CallID, result Result) {
	call := c.Call(id)
	if call == nil {
		return
	}
	outcome := Message{Text: strings.ToValidUTF8(CutText(result.Text, MaxKeptResultBytes), "\uFFFD"), IsError: result.IsError}
	if call.Personal {
		outcome.PrivateTo = call.Requester.ID
	}
	if outcome.Text == "" {
		outcome.Text = "(The tool returned no text.)"
	} else if len(result.Text) > c.limits.ResultBytes {
		outcome.Whole = &WholeResult{Of: id, Text: outcome.Text, Lost: max(0, len(result.Text)-MaxKeptResultBytes)}
		outcome.Text = outcome.Whole.page(0, c.limits.ResultBytes)
	}
	c.close(id, outcome)
}

// WholeResult is a result that was too long to send at once.
type WholeResult struct {
	Of   CallID `json:"of"`
	Text string `json:"text"`
	// Lost counts the bytes past MaxKeptResultBytes.
	Lost int `json:"lost,omitempty"`
}

func (w *WholeResult) page(offset, size int) string {
	for offset < len(w.Text) && !utf8.RuneStart(w.Text[offset]) {
		offset++
	}
	text := CutText(w.Text[offset:], size)
	switch end := offset + len(text); {
	case end < len(w.Text):
		return fmt.Sprintf("%s\n[Cut: this is up to byte %d of %d. For more, call %s with call_id %s and offset %[2]d.]", text, end, len(w.Text)+w.Lost, readResult, w.Of)
	case w.Lost > 0:
		return fmt.Sprintf("%s\n[Cut: the last %d bytes were not kept.]", text, w.Lost)
	}
	return text
}

func (c *Conversation) readOn(call *Call, of CallID, offset int) {
	i := slices.IndexFunc(c.transcript, func(m Message) bool { return m.Whole != nil && m.Whole.Of == of && m.visibleTo(call.Requester.ID) })
	if i < 0 || offset < 0 || offset >= len(c.transcript[i].Whole.Text) {
		c.Refuse(call.ID, "Not run. No result that was cut has that call_id and offset.")
		return
	}
	c.close(call.ID, Message{Text: c.transcript[i].Whole.page(offset, c.limits.ResultBytes), PrivateTo: c.transcript[i].PrivateTo})
}

func (m Message) visibleTo(person PersonID) bool { return m.PrivateTo == "" || m.PrivateTo == person }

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
