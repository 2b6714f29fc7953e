package discord

import (
	"context"
	"fmt"
	"slices"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
)

// messageContentFlags are the intent's flags: one for a verified application, and one for the rest.
const messageContentFlags = 1<<18 | 1<<19

// Installation is how the application is set up, as far as the bot depends on it.
type Installation struct {
	BotName string
	// MessageContent is the privileged intent without which the gateway refuses the bot.
	MessageContent bool
	// InteractionsEndpoint means that clicks go to an HTTP address, and so never reach the gateway.
	InteractionsEndpoint bool
	// Guilds are the listed servers, or else all that the bot is in.
	Guilds []InstalledGuild
}

// InstalledGuild is the bot's standing in one server. One that it has not Joined has only an ID.
type InstalledGuild struct {
	ID, Name string
	Joined   bool
	// Lacks names the permissions that the bot needs and its roles do not give.
	Lacks []string
}

// Inspect looks the installation up afresh, without spending a gateway login.
func (p *Platform) Inspect(ctx context.Context) (Installation, error) {
	app, err := get[application](ctx, p.api, "applications/@me")
	if err != nil {
		return Installation{}, fmt.Errorf("look up the application: %w", err)
	}
	found := Installation{BotName: p.botName, MessageContent: app.Flags&messageContentFlags != 0, InteractionsEndpoint: app.InteractionsURL != ""}
	guildIDs, err := p.servedGuilds(ctx)
	if err != nil {
		return Installation{}, fmt.Errorf("list the bot's servers: %w", err)
	}
	for _, id := range slices.Sorted(slices.Values(guildIDs)) {
		g, granted, err := p.ownPermissions(ctx, id, nil)
		if err != nil && !isOutside(err) {
			return Installation{}, fmt.Errorf("look up the server %s: %w", id, err)
		}
		installed := InstalledGuild{ID: id, Name: g.Name, Joined: err == nil}
		for _, needed := range neededPermissions {
			if installed.Joined && granted&needed.bit == 0 {
				installed.Lacks = append(installed.Lacks, needed.name)
			}
		}
		found.Guilds = append(found.Guilds, installed)
	}
	return found, nil
}

// ShowsCards reports whether the bot has Embed Links in a place that it may write to.
func (p *Platform) ShowsCards(ctx context.Context, place agent.Place) (bool, error) {
	if place.Direct {
		return true, nil
	}
	c, err := get[channel](ctx, p.api, "channels/"+place.Channel)
	if err != nil {
		return false, err
	}
	_, granted, err := p.ownPermissions(ctx, place.Space, c.Overwrites)
	return granted&discordgo.PermissionEmbedLinks != 0, err
}

func (p *Platform) ownPermissions(ctx context.Context, guildID string, overwrites []overwrite) (guild, uint64, error) {
	g, err := get[guild](ctx, p.api, "guilds/"+guildID)
	if err != nil {
		return g, 0, err
	}
	self, _, err := p.member(ctx, guildID, p.botID)
	return g, permissions(g, self, overwrites), err
}

// InviteURL adds the bot to a server with the permissions that it needs.
func (p *Platform) InviteURL() string {
	var bits uint64
	for _, needed := range neededPermissions {
		bits |= needed.bit
	}
	return fmt.Sprintf("https://discord.com/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d", p.appID, bits)
}
