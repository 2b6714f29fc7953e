package slacktest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// BotMention is how Slack writes a mention of the app.
const BotMention = "<@" + BotUserID + ">"

// The two events by which a mention in a channel arrives.
const (
	MessageEvent = "message"
	MentionEvent = "app_mention"
)

// Post is something that a person or another bot writes.
type Post struct {
	From, Channel string
	// ThreadTS is empty at the top level.
	ThreadTS string
	// Text is in Slack's wire form: "<@U1> a &amp; b <https://example.com|link>".
	Text  string
	Files []File
	// Broadcast also sends a reply to the channel.
	Broadcast bool
	// Blocks and Attachments are JSON arrays.
	Blocks, Attachments string
	// Only, if set, loses every event but MessageEvent or MentionEvent.
	Only string
}

// Mention starts a thread in a channel by mentioning the app before the text.
func (s *Server) Mention(user, channel, text string) *Thread {
	return s.Thread(channel, s.Send(Post{From: user, Channel: channel, Text: BotMention + " " + text}).TS)
}

// DM starts a thread in a user's conversation with the app.
func (s *Server) DM(user, text string) *Thread {
	channel := s.DirectChannel(user)
	return s.Thread(channel, s.Send(Post{From: user, Channel: channel, Text: text}).TS)
}

// Reply writes in the thread.
func (t *Thread) Reply(user, text string) Message {
	return t.server.Send(Post{From: user, Channel: t.Channel, ThreadTS: t.TS, Text: text})
}

// Mention writes in the thread, mentioning the app before the text.
func (t *Thread) Mention(user, text string) Message { return t.Reply(user, BotMention+" "+text) }

// Send writes a message and delivers its events.
func (s *Server) Send(post Post) Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := mustHave(s.channels, post.Channel)
	var root *message
	if post.ThreadTS != "" {
		root = mustHave(c.messages, post.ThreadTS)
	}
	m := s.add(c, root, mustHave(s.users, post.From).id)
	m.text, m.blocks, m.attachments = post.Text, json.RawMessage(post.Blocks), json.RawMessage(post.Attachments)
	if post.Blocks == "" && post.Text != "" {
		m.blocks = richText(post.Text)
	}
	for _, file := range post.Files {
		file.id = s.newID("F")
		s.files[file.id] = &file
		m.Files, m.subtype = append(m.Files, file), "file_share"
	}
	if post.Broadcast {
		m.subtype = "thread_broadcast"
	}
	m.show(Revision{Text: entities.Replace(post.Text)})
	s.announce(m, post.Only)
	return m.snapshot()
}

// Redeliver sends a message's events again, as Slack does when it missed the acknowledgement.
func (s *Server) Redeliver(sent Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce(s.record(sent), "")
}

// Edit changes a person's message. If it mentions the app, app_mention fires again.
func (s *Server) Edit(sent Message, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.record(sent)
	m.text, m.blocks = text, richText(text)
	m.show(Revision{Text: entities.Replace(text)})
	s.announceChange(m)
	if m.mentionsBot() {
		event := s.event(m, MentionEvent)
		event.Edited = object{"user": m.From, "ts": s.newTS()}
		s.emit(event)
	}
}

// Delete removes a message as its author or an admin would. A root with replies leaves a tombstone.
func (s *Server) Delete(sent Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(s.record(sent))
}

func (s *Server) record(sent Message) *message {
	return mustHave(mustHave(s.channels, sent.Channel).messages, sent.TS)
}

func (s *Server) remove(m *message) {
	if m.replyCount() > 0 {
		m.subtype, m.text, m.blocks, m.metadata, m.From = "tombstone", "This message was deleted.", nil, nil, "USLACKBOT"
		m.show(Revision{Text: m.text})
		s.announceChange(m)
		return
	}
	delete(m.channel.messages, m.TS)
	m.parent.messages = slices.DeleteFunc(m.parent.messages, func(other *message) bool { return other == m })
	if m.replies != nil {
		m.replies.messages = nil
	}
	m.touch()
	s.emit(wireMessage{Type: MessageEvent, Subtype: "message_deleted", Channel: m.Channel, ChannelType: m.channel.kind, TS: s.newTS(), DeletedTS: m.TS, Hidden: true})
}

func (m *message) mentionsBot() bool {
	return m.channel.kind != "im" && m.From != BotUserID && strings.Contains(m.text, BotMention)
}

func (s *Server) announce(m *message, only string) {
	if m.channel.withoutBot {
		return
	}
	kinds := []string{MessageEvent}
	if m.mentionsBot() {
		kinds = append(kinds, MentionEvent)
		// Slack sends the two in either order. A channel's first mention leads with the message.
		if m.channel.mentions++; m.channel.mentions%2 == 0 {
			slices.Reverse(kinds)
		}
	}
	for _, kind := range kinds {
		if kind == cmp.Or(only, kind) {
			s.emit(s.event(m, kind))
		}
	}
}

func (s *Server) announceChange(m *message) {
	s.emit(wireMessage{
		Type: MessageEvent, Subtype: "message_changed", Channel: m.Channel, ChannelType: m.channel.kind,
		TS: s.newTS(), Hidden: true, Message: s.wire(m),
	})
}
