package discordtest

import (
	"regexp"
	"slices"
)

// Post is a message from someone other than the bot.
type Post struct {
	From, Channel, Text string
	// ReplyTo and Forwards are ids of messages.
	ReplyTo, Forwards string
	Embeds            []Embed
	Files             []File
	// Display is text in components of the newer kind, which discordgo cannot parse.
	Display string
	// Webhook marks it as sent through a webhook.
	Webhook bool
	// Type is Discord's number for a notice, such as 6 for a pin.
	Type int
}

var mentionPattern = regexp.MustCompile(`<@([!&]?)(\d+)>`)

// Send writes a message. In a forum it begins a post, whose thread has the message's id.
func (s *Server) Send(post Post) Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := must(s.channels, post.Channel)
	m := s.newMessage(c, must(s.users, post.From))
	if c.Type == Forum {
		m.channel, m.ChannelID = s.addChannel(c.guild, m.ID, Channel{Name: "post", Type: PublicThread, Parent: c.id}), m.ID
	}
	m.Type, m.Content, m.Embeds = post.Type, post.Text, append(m.Embeds, post.Embeds...)
	for _, found := range mentionPattern.FindAllStringSubmatch(post.Text, -1) {
		if found[1] == "&" {
			m.MentionRoles = append(m.MentionRoles, found[2])
		} else if u := s.users[found[2]]; u != nil && !slices.Contains(m.Mentions, u) {
			m.Mentions = append(m.Mentions, u)
		}
	}
	if post.ReplyTo != "" {
		m.refer(typeReply, must(s.messages, post.ReplyTo))
	}
	if post.Forwards != "" {
		original := must(s.messages, post.Forwards)
		m.Reference = &reference{MessageID: original.ID}
		m.Snapshots = []object{{"message": object{"content": original.Content, "embeds": original.Embeds, "attachments": original.Attachments}}}
	}
	if post.Display != "" {
		m.Flags = flagComponentsV2
		m.Components = []component{{Type: componentContainer, Components: []component{{Type: componentTextDisplay, Content: post.Display}}}}
	}
	if post.Webhook {
		m.WebhookID = post.From
	}
	s.attach(m, post.Files)
	s.publish(m)
	return m.view()
}

// Mention starts a thread in a channel by mentioning the bot before the text.
func (s *Server) Mention(userID, channelID, text string) *Thread {
	return s.Thread(s.Send(Post{From: userID, Channel: channelID, Text: BotMention + " " + text}).ID)
}

func (s *Server) startThread(starter *message, name string) *channel {
	thread := s.addChannel(starter.channel.guild, starter.ID, Channel{Name: name, Type: PublicThread, Parent: starter.ChannelID})
	pointer := s.newMessage(thread, starter.Author)
	pointer.refer(typeThreadStarter, starter)
	s.publish(pointer)
	return thread
}

// DM writes to the bot directly. All direct messages of one person are one Thread.
func (s *Server) DM(userID, text string) *Thread {
	thread := s.Thread(s.DirectChannel(userID))
	thread.Reply(userID, text)
	return thread
}

// Redeliver sends a message's event again.
func (s *Server) Redeliver(sent Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emit("MESSAGE_CREATE", must(s.messages, sent.ID))
}
