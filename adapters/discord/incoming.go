package discord

import (
	"context"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func (s *shard) takeMessage(ctx context.Context, m *message) {
	id := parseID(m.ID)
	defer s.progress.saw(id)
	if !m.fromPerson() || !m.isSpeech() || !s.serves(m.GuildID) {
		return
	}
	lane := m.ChannelID
	if m.GuildID == "" {
		s.cursor.noteDirect(m.ChannelID)
	} else if c, known := s.directory.cached(m.ChannelID); known && !c.isThread() {
		if !s.addressed(m) {
			return
		}
		lane = s.rootOf(m)
	}
	s.inLane(ctx, lane, id-1, func() { s.deliver(ctx, m) })
}

// inLane runs job in order, and keeps the cursor at or before after unless the job gets to finish.
func (s *shard) inLane(ctx context.Context, lane string, after snowflake, job func()) {
	s.progress.hold(after)
	_ = s.lanes.Go(ctx, lane, func() { // dropped only when ctx has ended
		if job(); ctx.Err() == nil {
			s.progress.release(after)
		}
	})
}

// deliver keeps trying, because Discord sends nothing twice.
func (l *listener) deliver(ctx context.Context, m *message) {
	var place agent.Place
	if err := retry(ctx, l.log, "look up a channel", func() (err error) {
		place, err = l.directory.place(ctx, m.GuildID, m.ChannelID)
		return err
	}); err != nil {
		if ctx.Err() == nil {
			l.log.Warn("dropped a message from a channel that cannot be read", "channel", m.ChannelID, "error", err)
		}
		return
	}
	incoming := l.translate(m, place)
	if place.Thread == "" && !place.Direct {
		if !incoming.Addressed {
			return
		}
		if incoming.Place.Thread = l.rootOf(m); incoming.Place.Thread == m.ID {
			l.threads.expect(m.ID, incoming.Text)
		}
	}
	// If ctx ends first, the cursor stays behind this message and the next start finds it.
	_ = insist(ctx, l.log, "store a message", func() error { return l.receiver.Message(ctx, incoming) })
}

func (p *Platform) translate(m *message, place agent.Place) bot.Incoming {
	incoming := bot.Incoming{
		ID:             bot.MessageID(m.ID),
		Place:          place,
		From:           personID(m.Author.ID),
		Text:           p.typedText(m),
		Addressed:      place.Direct || p.addressed(m),
		MentionsOthers: p.mentionsOthers(m),
		// What a reply answers counts as the start of its thread.
		InThread: !place.Direct && (m.RepliesTo != nil || place.Thread != "" && place.Thread != m.ID),
	}
	files := m.Attachments
	for _, forwarded := range m.Forwarded {
		incoming.Text = strings.TrimSpace(incoming.Text + "\n" + shownText(&forwarded.Message))
		files = slices.Concat(files, forwarded.Message.Attachments)
	}
	for _, a := range files {
		incoming.Attachments = append(incoming.Attachments, bot.Attachment{Name: a.Filename, MediaType: a.ContentType, Size: a.Size, Ref: a.URL})
	}
	return incoming
}

// rootOf is the message that began the conversation of a message at the top level of a channel.
func (p *Platform) rootOf(m *message) string {
	if m.RepliesTo != nil {
		if root := p.inlineRoot(m.RepliesTo); root != "" {
			return root
		}
	}
	return m.ID
}

// inlineRoot is set for the bot's answers where no thread could be made: each is a reply to the root.
func (p *Platform) inlineRoot(m *message) string {
	if m.Author.ID != p.botID || m.Type != discordgo.MessageTypeReply || m.Reference == nil {
		return ""
	}
	return m.Reference.MessageID
}

func (p *Platform) addressed(m *message) bool {
	return slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == p.botID }) ||
		slices.Contains(m.MentionRoles, p.directory.botRole(m.GuildID)) ||
		m.RepliesTo != nil && m.RepliesTo.Author.ID == p.botID
}

func (p *Platform) mentionsOthers(m *message) bool {
	other := func(u user) bool { return u.ID != p.botID && u.ID != m.Author.ID }
	return slices.ContainsFunc(m.Mentions, other) ||
		slices.ContainsFunc(m.MentionRoles, func(id string) bool { return id != p.directory.botRole(m.GuildID) }) ||
		m.RepliesTo != nil && m.RepliesTo.fromPerson() && other(m.RepliesTo.Author)
}

// typedText drops mentions of the bot and spells other people as they were typed.
func (p *Platform) typedText(m *message) string {
	text := m.Content
	drop := func(mention string) {
		text = strings.ReplaceAll(strings.ReplaceAll(text, mention+" ", ""), mention, "")
	}
	drop("<@" + p.botID + ">")
	drop("<@!" + p.botID + ">")
	if len(m.MentionRoles) > 0 {
		drop("<@&" + p.directory.botRole(m.GuildID) + ">")
	}
	return strings.TrimSpace(spellMentions(text, m.Mentions))
}

func spellMentions(text string, mentioned []user) string {
	for _, u := range mentioned {
		if strings.Contains(text, u.ID) {
			text = strings.NewReplacer("<@"+u.ID+">", "@"+u.Username, "<@!"+u.ID+">", "@"+u.Username).Replace(text)
		}
	}
	return text
}
