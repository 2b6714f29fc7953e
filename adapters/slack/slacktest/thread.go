package slacktest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Thread is a message with its replies or, if TS is empty, the top level of a channel.
type Thread struct {
	Channel, TS string

	server     *Server
	messages   []*message
	ephemerals []Ephemeral
	session    Session
	changed    signal
}

// Message is a copy of a message as a person saw it at one moment.
type Message struct {
	Channel, TS string
	// ThreadTS is empty at the top level.
	ThreadTS string
	// From is a user's id. The app's is BotUserID.
	From string
	// Revision is what the message shows now, and Revisions all that it has shown, oldest first.
	Revision
	Revisions []Revision
	Files     []File
}

// Revision is what a message showed from one moment on.
type Revision struct {
	At time.Time
	// Text is Markdown as it was written, or the text of blocks line by line. Escapes are undone,
	// zero-width spaces are left out, and a person drawn in rich text reads "@Name".
	Text    string
	Buttons []Button
	// Blocks lists the types of the blocks that were sent. It is empty for Markdown and plain text.
	Blocks []string
	// Notified lists the users who were named by rich text elements.
	Notified  []string
	Tasks     []Task
	Streaming bool
}

// Button is something that Click can press.
type Button struct {
	Label, Style, Value string
	actionID, blockID   string
}

// Ephemeral is a message that one person saw.
type Ephemeral struct{ To, Text string }

// Labels lists the labels of the buttons.
func (r Revision) Labels() []string {
	var labels []string
	for _, button := range r.Buttons {
		labels = append(labels, button.Label)
	}
	return labels
}

// HasButton reports whether a button has this label.
func (r Revision) HasButton(label string) bool { return slices.Contains(r.Labels(), label) }

// message is the Server's own record of a Message.
type message struct {
	Message
	channel *channel
	// parent lists the message, and replies is the thread under it, if anyone has needed that yet.
	parent, replies *Thread

	subtype, text                 string
	blocks, attachments, metadata json.RawMessage
	// richOnly marks a message that Slack stores as nothing but rich text.
	richOnly  bool
	noUnfurls bool
	reported  map[string]bool
	stream    *stream
}

func (m *message) snapshot() Message {
	copied := m.Message
	copied.Revisions = slices.Clip(copied.Revisions)
	return copied
}

func (m *message) show(r Revision) {
	r.At = time.Now()
	m.Revision, m.Revisions = r, append(m.Revisions, r)
	m.touch()
}

func (m *message) touch() {
	m.parent.changed.notify()
	if m.replies != nil {
		m.replies.changed.notify()
	}
}

// add puts a message, yet to be shown, under a root or else at the top level.
func (s *Server) add(c *channel, root *message, from string) *message {
	m := &message{Message: Message{Channel: c.id, TS: s.newTS(), From: from}, channel: c, parent: c.top}
	if root != nil {
		m.ThreadTS, m.parent = root.TS, s.threadUnder(root)
	}
	m.parent.messages = append(m.parent.messages, m)
	c.messages[m.TS] = m
	return m
}

func (s *Server) threadUnder(root *message) *Thread {
	if root.replies == nil {
		root.replies = &Thread{server: s, Channel: root.Channel, TS: root.TS, messages: []*message{root}}
	}
	return root.replies
}

// root finds the message that a reply to ts goes under, or nil.
func (c *channel) root(ts string) *message {
	m := c.messages[ts]
	if m != nil && m.ThreadTS != "" {
		return c.messages[m.ThreadTS]
	}
	return m
}

func (m *message) replyCount() int {
	if m.replies == nil {
		return 0
	}
	return max(len(m.replies.messages)-1, 0)
}

// Thread finds the thread that holds a message, or with an empty ts the top level of the channel.
func (s *Server) Thread(channel, ts string) *Thread {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := mustHave(s.channels, channel)
	if ts == "" {
		return c.top
	}
	return s.threadUnder(c.root(mustHave(c.messages, ts).TS))
}

// Messages lists the thread, oldest first, its root included.
func (t *Thread) Messages() []Message {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	return t.snapshot(false)
}

// BotMessages lists what the app has in the thread, oldest first.
func (t *Thread) BotMessages() []Message {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	return t.snapshot(true)
}

func (t *Thread) snapshot(botOnly bool) []Message {
	var messages []Message
	for _, m := range t.messages {
		if !botOnly || m.From == BotUserID {
			messages = append(messages, m.snapshot())
		}
	}
	return messages
}

// Wait waits until the app's messages in the thread satisfy done, and returns them. Its error shows them.
func (t *Thread) Wait(ctx context.Context, done func(botMessages []Message) bool) ([]Message, error) {
	for {
		t.server.mu.Lock()
		messages, next := t.snapshot(true), t.changed.next()
		t.server.mu.Unlock()
		if done(messages) {
			return messages, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			var shown strings.Builder
			for _, m := range messages {
				fmt.Fprintf(&shown, "\n  %.500q buttons=%q streaming=%t", m.Text, m.Labels(), m.Streaming)
			}
			return messages, fmt.Errorf("%w; the bot has %d messages in the thread%s", ctx.Err(), len(messages), &shown)
		}
	}
}

// WaitText waits for a message of the app's that holds text and is not an open stream, and returns the newest.
func (t *Thread) WaitText(ctx context.Context, text string) (Message, error) {
	return t.waitFor(ctx, text, func(m Message) bool { return !m.Streaming && strings.Contains(m.Text, text) })
}

// WaitButton waits for a message of the app's with this button, and returns the newest.
func (t *Thread) WaitButton(ctx context.Context, label string) (Message, error) {
	return t.waitFor(ctx, label, func(m Message) bool { return m.HasButton(label) })
}

func (t *Thread) waitFor(ctx context.Context, what string, matches func(Message) bool) (Message, error) {
	messages, err := t.Wait(ctx, func(messages []Message) bool { return slices.ContainsFunc(messages, matches) })
	if err != nil {
		return Message{}, fmt.Errorf("waiting for %.100q: %w", what, err)
	}
	slices.Reverse(messages)
	return messages[slices.IndexFunc(messages, matches)], nil
}

// Ephemerals lists what was shown here to single people. One sent to a thread without replies is seen by nobody.
func (t *Thread) Ephemerals() []Ephemeral {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	return slices.Clone(t.ephemerals)
}

// WaitEphemeral waits until a user has been shown something here that holds text.
func (t *Thread) WaitEphemeral(ctx context.Context, user, text string) (found Ephemeral, err error) {
	err = t.server.await(ctx, fmt.Sprintf("an ephemeral %q", text), &t.changed, func() bool {
		for _, e := range t.ephemerals {
			if e.To == user && strings.Contains(e.Text, text) {
				found = e
			}
		}
		return found.To != ""
	})
	return found, err
}
