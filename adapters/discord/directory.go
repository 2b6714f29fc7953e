package discord

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
)

// directory follows the gateway's news of channels, so that placing a message takes no request.
// It is never used to decide what a person may do.
type directory struct {
	api   *api
	botID string

	mu       sync.RWMutex
	guilds   map[string]guildFacts
	channels map[string]channel
}

type guildFacts struct {
	everyone uint64
	botRole  string
}

func newDirectory(api *api, botID string) *directory {
	return &directory{api: api, botID: botID, guilds: map[string]guildFacts{}, channels: map[string]channel{}}
}

func (d *directory) addGuild(g *guild) {
	d.removeGuild(g.ID)
	for _, r := range g.Roles {
		d.addRole(g.ID, r)
	}
	for _, list := range [][]channel{g.Channels, g.Threads} {
		for _, c := range list {
			c.GuildID = g.ID
			d.add(c)
		}
	}
}

func (d *directory) removeGuild(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.guilds[id]; known {
		delete(d.guilds, id)
		maps.DeleteFunc(d.channels, func(_ string, c channel) bool { return c.GuildID == id })
	}
}

func (d *directory) addRole(guildID string, r role) {
	d.mu.Lock()
	defer d.mu.Unlock()
	facts := d.guilds[guildID]
	if r.ID == guildID {
		facts.everyone = r.Permissions
	}
	if r.Tags.BotID == d.botID {
		facts.botRole = r.ID
	}
	d.guilds[guildID] = facts
}

// add keeps a channel of a known server. Archived threads are left out, as there is no end to them.
func (d *directory) add(c channel) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.guilds[c.GuildID]; known && !c.Thread.Archived {
		c.Name, c.LastMessageID = "", ""
		d.channels[c.ID] = c
	} else {
		delete(d.channels, c.ID)
	}
}

func (d *directory) update(event string, data json.RawMessage) error {
	type roleEvent struct {
		GuildID string `json:"guild_id"`
		Role    role   `json:"role"`
	}
	switch event {
	case "CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE", "THREAD_UPDATE":
		return decodeInto(data, func(c *channel) { d.add(*c) })
	case "CHANNEL_DELETE", "THREAD_DELETE":
		return decodeInto(data, func(c *channel) { d.add(channel{ID: c.ID}) })
	case "GUILD_ROLE_CREATE", "GUILD_ROLE_UPDATE":
		return decodeInto(data, func(e *roleEvent) {
			if _, known := d.facts(e.GuildID); known {
				d.addRole(e.GuildID, e.Role)
			}
		})
	case "GUILD_DELETE":
		return decodeInto(data, func(g *guild) { d.removeGuild(g.ID) })
	}
	return nil
}

func (d *directory) facts(guildID string) (guildFacts, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	facts, known := d.guilds[guildID]
	return facts, known
}

// botRole is the role that Discord made for the bot, which people often mention in its place.
func (d *directory) botRole(guildID string) string {
	facts, _ := d.facts(guildID)
	return facts.botRole
}

func (d *directory) cached(id string) (channel, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	c, known := d.channels[id]
	return c, known
}

func (d *directory) channel(ctx context.Context, id string) (channel, error) {
	if c, known := d.cached(id); known {
		return c, nil
	}
	c, err := get[channel](ctx, d.api, "channels/"+id)
	if err == nil {
		d.add(c)
	}
	return c, err
}

// place is where something happened.
func (d *directory) place(ctx context.Context, guildID, channelID string) (agent.Place, error) {
	if guildID == "" {
		return directPlace(channelID), nil
	}
	c, err := d.channel(ctx, channelID)
	parent := c
	if err == nil && c.isThread() {
		parent, err = d.channel(ctx, c.ParentID)
	}
	facts, _ := d.facts(guildID) // an unknown server lets nobody read, so it counts as private
	return guildPlace(guildID, facts.everyone, parent, c), err
}

func directPlace(channelID string) agent.Place {
	return agent.Place{Platform: Name, Channel: channelID, Private: true, Direct: true}
}

// guildPlace is the place of c, which is parent or one of its threads.
func guildPlace(guildID string, everyone uint64, parent, c channel) agent.Place {
	place := agent.Place{Platform: Name, Space: guildID, Channel: parent.ID}
	if c.isThread() {
		place.Thread = c.ID
	}
	place.Private = c.Type == discordgo.ChannelTypeGuildPrivateThread || !readableByAll(guildID, everyone, parent)
	return place
}
