package discord

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// address is a destination as someone wrote it. Without a sign it may be a channel or a person.
type address struct {
	text            string
	channel, person bool
}

func parseAddress(name string) address {
	name = strings.TrimPrefix(strings.TrimSpace(name), Name+":")
	if strings.HasPrefix(name, "<") && strings.HasSuffix(name, ">") {
		name = strings.Replace(name[1:len(name)-1], "@!", "@", 1)
	}
	if text, ok := strings.CutPrefix(name, "#"); ok {
		return address{text: text, channel: true}
	}
	text, person := strings.CutPrefix(name, "@")
	return address{text: text, channel: !person, person: true}
}

// match is a candidate for an address. A barred one is visible to the sender but cannot be written to.
type match struct {
	bot.Destination
	isPerson bool
	barred   string
}

// Destination implements bot.AddressBook. What the sender cannot see is reported as unknown.
func (p *Platform) Destination(ctx context.Context, name string, sender agent.PersonID, from agent.Place) (bot.Destination, error) {
	senderID, ours := userID(sender)
	if sender != "" && !ours {
		return bot.Destination{}, fmt.Errorf("%s is not a Discord account, so it cannot write to %q", sender, name)
	}
	guildIDs, err := p.servedGuilds(ctx)
	if err != nil {
		return bot.Destination{}, err
	}
	var matches []match
	for _, guildID := range hereFirst(guildIDs, guildOf(from)) {
		found, err := p.search(ctx, guildID, parseAddress(name), senderID)
		if err != nil && !isOutside(err) {
			return bot.Destination{}, fmt.Errorf("look for %q on Discord: %w", name, err)
		}
		for _, m := range found {
			if !slices.ContainsFunc(matches, func(other match) bool { return other.ID == m.ID }) {
				matches = append(matches, m)
			}
		}
	}
	switch {
	case len(matches) == 0:
		return bot.Destination{}, fmt.Errorf("no Discord channel or person is known as %q", name)
	case len(matches) > 1:
		return bot.Destination{}, fmt.Errorf("%q is ambiguous: %d Discord channels or people have that name; use an id or a mention", name, len(matches))
	}
	m := matches[0]
	if m.barred != "" {
		return bot.Destination{}, fmt.Errorf("%s: %s", m.Label, m.barred)
	}
	if m.isPerson {
		channelID, err := p.directChannel(ctx, m.ID)
		if err != nil {
			return bot.Destination{}, fmt.Errorf("open a direct message with %s: %w", m.Label, err)
		}
		m.Place = directPlace(channelID)
	}
	return m.Destination, nil
}

func (p *Platform) search(ctx context.Context, guildID string, to address, senderID string) ([]match, error) {
	var sender *member
	if senderID != "" {
		m, found, err := p.member(ctx, guildID, senderID)
		if !found || m.Pending {
			return nil, err
		}
		sender = &m
	}
	var matches []match
	if to.channel {
		var err error
		if matches, err = p.searchChannels(ctx, guildID, to.text, sender); err != nil {
			return nil, err
		}
	}
	if !to.person || to.text == "" || isID(to.text) && len(matches) > 0 {
		return matches, nil
	}
	people, err := p.searchPeople(ctx, guildID, to.text)
	for _, m := range people {
		if !m.User.Bot {
			matches = append(matches, match{Destination: bot.Destination{ID: m.User.ID, Label: "@" + m.name()}, isPerson: true})
		}
	}
	return matches, err
}

func (p *Platform) searchPeople(ctx context.Context, guildID, text string) ([]member, error) {
	if isID(text) {
		m, found, err := p.member(ctx, guildID, text)
		if !found {
			return nil, err
		}
		return []member{m}, nil
	}
	similar, err := get[[]member](ctx, p.api, "guilds/"+guildID+"/members/search?limit=1000&query="+url.QueryEscape(shorten(text, 100)))
	return slices.DeleteFunc(similar, func(m member) bool {
		return !strings.EqualFold(m.User.Username, text) && !strings.EqualFold(m.User.GlobalName, text) && !strings.EqualFold(m.Nick, text)
	}), err
}

func (p *Platform) searchChannels(ctx context.Context, guildID, text string, sender *member) ([]match, error) {
	channels, err := get[[]channel](ctx, p.api, "guilds/"+guildID+"/channels")
	if err != nil {
		return nil, err
	}
	named := slices.DeleteFunc(slices.Clone(channels), func(c channel) bool {
		return c.ID != text && (isID(text) || !c.holdsMessages() || !strings.EqualFold(c.Name, text))
	})
	if len(named) == 0 && isID(text) {
		// Threads are not in the list, and are found by id only.
		thread, err := get[channel](ctx, p.api, "channels/"+text)
		if err != nil && !isRefused(err) {
			return nil, err
		}
		if thread.GuildID == guildID && thread.isThread() {
			named = []channel{thread}
		}
	}
	if len(named) == 0 {
		return nil, nil
	}
	g, err := get[guild](ctx, p.api, "guilds/"+guildID)
	if err != nil {
		return nil, err
	}
	self, _, err := p.member(ctx, guildID, p.botID)
	if err != nil {
		return nil, err
	}
	var matches []match
	for _, c := range named {
		parent := c
		if c.isThread() {
			at := slices.IndexFunc(channels, func(other channel) bool { return other.ID == c.ParentID })
			if at < 0 {
				continue
			}
			parent = channels[at]
		}
		place := guildPlace(guildID, permissions(g, member{}, nil), parent, c)
		m := match{Destination: bot.Destination{ID: c.ID, Label: "#" + c.Name, Place: place}}
		if !c.holdsMessages() {
			m.barred = "it holds other channels, not messages"
		} else if !mayWrite(permissions(g, self, parent.Overwrites), c) {
			m.barred = "the bot may not write there"
		}
		if sender != nil {
			granted := permissions(g, *sender, parent.Overwrites)
			if visible, err := p.sees(ctx, sender.User.ID, granted, c); err != nil {
				return nil, err
			} else if !visible {
				continue
			}
			if !mayWrite(granted, c) {
				m.barred = "the sender may not write there"
			}
		}
		matches = append(matches, m)
	}
	return matches, nil
}

func (p *Platform) sees(ctx context.Context, userID string, granted uint64, c channel) (bool, error) {
	if granted&mayView == 0 || c.Type != discordgo.ChannelTypeGuildPrivateThread || granted&discordgo.PermissionManageThreads != 0 {
		return granted&mayView != 0, nil
	}
	_, err := get[struct{}](ctx, p.api, "channels/"+c.ID+"/thread-members/"+userID)
	if isRefused(err) {
		return false, nil
	}
	return err == nil, err
}

func mayWrite(granted uint64, c channel) bool {
	needed := toEnter(c) | discordgo.PermissionSendMessages
	if c.isThread() {
		needed = mayView | discordgo.PermissionSendMessagesInThreads
	}
	if c.Thread.Locked {
		needed |= discordgo.PermissionManageThreads
	}
	return granted&needed == needed
}
