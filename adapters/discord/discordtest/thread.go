package discordtest

import (
	"context"
	"fmt"
	"slices"
)

// Thread is a thread, a direct conversation, or the top level of a channel.
type Thread struct {
	// ID is the channel's. A thread has the id of the message that it starts from.
	ID string

	server *Server
}

// Thread finds a channel, or the thread of a message whether or not that has been made yet.
func (s *Server) Thread(id string) *Thread { return &Thread{id, s} }

// Reply writes in the thread. As a person would, it first makes the thread if there is none.
func (t *Thread) Reply(userID, text string) Message {
	s := t.server
	s.mu.Lock()
	if s.channels[t.ID] == nil {
		s.startThread(must(s.messages, t.ID), "thread")
	}
	s.mu.Unlock()
	return s.Send(Post{From: userID, Channel: t.ID, Text: text})
}

// Mention writes in the thread, mentioning the bot before the text.
func (t *Thread) Mention(userID, text string) Message { return t.Reply(userID, BotMention+" "+text) }

// Name is empty until the thread has been made.
func (t *Thread) Name() string {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	if c := t.server.channels[t.ID]; c != nil {
		return c.Name
	}
	return ""
}

// Messages lists the thread, oldest first, with the message that it starts from.
func (t *Thread) Messages() []Message {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	messages := t.held()
	if root := t.server.messages[t.ID]; root != nil && root.ChannelID != t.ID {
		messages = slices.Concat([]*message{root}, messages)
	}
	return views(messages, func(m *message) bool { return m.Type != typeThreadStarter })
}

// BotMessages lists what the bot has in the thread, oldest first.
func (t *Thread) BotMessages() []Message {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	return t.fromBot()
}

func (t *Thread) held() []*message {
	if c := t.server.channels[t.ID]; c != nil {
		return c.messages
	}
	return nil
}

func (t *Thread) fromBot() []Message {
	return views(t.held(), func(m *message) bool { return m.Author.ID == BotUserID && m.Type != typeThreadStarter })
}

// Wait waits until the bot's messages in the thread satisfy done, and returns them. Its error shows them.
func (t *Thread) Wait(ctx context.Context, done func(botMessages []Message) bool) ([]Message, error) {
	messages, err := await(ctx, t.server, t.ID, t.fromBot, done)
	if err != nil {
		var texts []string
		for _, m := range messages {
			texts = append(texts, m.Text)
		}
		err = fmt.Errorf("thread %s shows %q: %w", t.ID, texts, err)
	}
	return messages, err
}

// WaitTyping waits until the bot has shown typing in the thread.
func (t *Thread) WaitTyping(ctx context.Context) error {
	_, err := await(ctx, t.server, t.ID, func() bool {
		c := t.server.channels[t.ID]
		return c != nil && c.typing > 0
	}, isTrue)
	return err
}

func isTrue(b bool) bool { return b }
