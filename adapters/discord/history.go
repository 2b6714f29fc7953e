package discord

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const pageSize = 100

// History implements bot.Historian. If a reply began the thread, what it replied to comes first.
func (p *Platform) History(ctx context.Context, place agent.Place, before bot.MessageID, limit int) ([]bot.PastMessage, error) {
	if limit <= 0 {
		return nil, nil
	}
	_, beforeID := locate(place, before)
	var latest []*message
	if beforeID != place.Thread {
		var err error
		// The thread may not exist, or not yet.
		if latest, err = p.readBack(ctx, homeChannel(place), beforeID, 0, limit); err != nil && !hasCode(err, discordgo.ErrCodeUnknownChannel) {
			return nil, err
		}
	}
	opening, err := p.opening(ctx, place, len(latest) == limit)
	if err != nil {
		return nil, err
	}
	opening = slices.DeleteFunc(opening, func(m *message) bool { return m.ID == beforeID })
	opening = opening[:min(len(opening), limit)]
	latest = slices.DeleteFunc(latest, func(m *message) bool {
		return shownText(m) == "" || slices.ContainsFunc(opening, func(first *message) bool { return first.ID == m.ID })
	})
	latest = latest[:min(len(latest), limit-len(opening))]
	slices.Reverse(latest)

	var history []bot.PastMessage
	for _, m := range slices.Concat(opening, latest) {
		past := bot.PastMessage{Name: m.Author.name(), At: parseID(m.ID).time(), Text: shownText(m)}
		if m.fromPerson() {
			past.From = personID(m.Author.ID)
		}
		history = append(history, past)
	}
	return history, nil
}

// opening finds what began a thread. That is in the channel above, except in forums and in threads
// that began with no message; their first message needs fetching only if the latest leave it out.
func (p *Platform) opening(ctx context.Context, place agent.Place, cut bool) ([]*message, error) {
	if place.Thread == "" {
		return nil, nil
	}
	starter, err := get[*message](ctx, p.api, messagePath(place.Channel, place.Thread))
	switch {
	case err != nil && !isRefused(err):
		return nil, err
	case starter != nil && starter.Type != discordgo.MessageTypeThreadCreated:
		if starter.RepliesTo != nil {
			return []*message{starter.RepliesTo, starter}, nil
		}
		return []*message{starter}, nil
	case cut:
		return p.readPage(ctx, place.Thread, 1, "&after=0")
	}
	return nil, nil
}

// readBack gives up to limit messages between two ids, newest first. An empty before is the present.
func (p *Platform) readBack(ctx context.Context, channelID, before string, after snowflake, limit int) ([]*message, error) {
	var messages []*message
	for len(messages) < limit {
		size, bound := min(limit-len(messages), pageSize), ""
		if before != "" {
			bound = "&before=" + before
		}
		page, err := p.readPage(ctx, channelID, size, bound)
		if err != nil {
			return nil, err
		}
		for _, m := range page {
			if parseID(m.ID) <= after {
				return messages, nil
			}
			messages, before = append(messages, m), m.ID
		}
		if len(page) < size {
			break
		}
	}
	return messages, nil
}

func (p *Platform) readPage(ctx context.Context, channelID string, size int, bound string) ([]*message, error) {
	return get[[]*message](ctx, p.api, messagesPath(channelID)+"?limit="+strconv.Itoa(size)+bound)
}

// shownText is all the text of a message, wherever Discord keeps it.
func shownText(m *message) string {
	parts := []string{spellMentions(withoutMark(m.Content), m.Mentions)}
	for _, e := range m.Embeds {
		parts = append(parts, e.Author.Name, e.Title, e.Description)
		for _, field := range e.Fields {
			parts = append(parts, field.Name+": "+field.Value)
		}
		parts = append(parts, withoutMark(e.Footer.Text))
	}
	parts = appendDisplays(parts, m.Components)
	for _, forwarded := range m.Forwarded {
		parts = append(parts, shownText(&forwarded.Message))
	}
	for _, a := range m.Attachments {
		parts = append(parts, "[file: "+a.Filename+"]")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func appendDisplays(parts []string, components []component) []string {
	for _, c := range components {
		parts = appendDisplays(append(parts, c.Content), c.Components)
	}
	return parts
}
