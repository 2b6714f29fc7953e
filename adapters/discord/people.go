package discord

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// Managers are the application's owner and those who may manage the server where a request was made.
// For a request made elsewhere, any listed server counts.
const Managers policy.Principal = Name + ":managers"

const rolePrefix = Name + ":role:"

// Account implements bot.Platform. The owner and the members of the listed servers are Members,
// except in a server that is not served.
func (p *Platform) Account(ctx context.Context, id agent.PersonID, where agent.Place) (bot.Account, error) {
	account := bot.Account{Person: agent.Person{ID: id}}
	account.Disabled = true
	uid, ours := userID(id)
	if !ours {
		return account, nil
	}
	here := guildOf(where)
	if p.serves(here) {
		for _, guildID := range hereFirst(p.guilds, here) {
			m, found, err := p.member(ctx, guildID, uid)
			if err != nil {
				return account, err
			}
			if found && !m.Pending {
				account.Name, account.Member, account.Disabled = m.name(), !m.User.Bot, m.User.Bot
				return account, nil
			}
		}
	}
	u, err := get[user](ctx, p.api, "users/"+uid)
	if hasCode(err, discordgo.ErrCodeUnknownUser) {
		return account, nil
	}
	account.Name, account.Member, account.Disabled = u.name(), uid == p.ownerID && p.serves(here), u.Bot
	return account, err
}

// guildOf is the server of a place, if it has one on Discord.
func guildOf(place agent.Place) string {
	if place.Platform != Name {
		return ""
	}
	return place.Space
}

// hereFirst puts the likeliest server first, which usually saves the other lookups.
func hereFirst(guildIDs []string, here string) []string {
	at := slices.Index(guildIDs, here)
	if at <= 0 {
		return guildIDs
	}
	return slices.Concat(guildIDs[at:], guildIDs[:at])
}

// member finds nobody in a server that the bot is not in.
func (p *Platform) member(ctx context.Context, guildID, userID string) (m member, found bool, err error) {
	m, err = get[member](ctx, p.api, "guilds/"+guildID+"/members/"+userID)
	if hasCode(err, discordgo.ErrCodeUnknownMember, discordgo.ErrCodeUnknownUser) || isOutside(err) {
		return m, false, nil
	}
	return m, err == nil, err
}

func isOutside(err error) bool {
	return hasCode(err, discordgo.ErrCodeUnknownGuild, discordgo.ErrCodeMissingAccess)
}

// servedGuilds are the listed servers, or else all that the bot is in.
func (p *Platform) servedGuilds(ctx context.Context) ([]string, error) {
	if len(p.guilds) > 0 {
		return p.guilds, nil
	}
	joined, err := get[[]guild](ctx, p.api, "users/@me/guilds")
	ids := make([]string, len(joined))
	for i, g := range joined {
		ids[i] = g.ID
	}
	return ids, err
}

// IsGroup implements bot.Groups.
func (p *Platform) IsGroup(principal policy.Principal) bool {
	return principal == Managers || strings.HasPrefix(string(principal), rolePrefix)
}

// InGroup implements bot.Groups.
func (p *Platform) InGroup(ctx context.Context, person agent.PersonID, group policy.Principal, where agent.Place) (bool, error) {
	uid, ours := userID(person)
	if !ours {
		return false, nil
	}
	if group == Managers {
		return p.manages(ctx, uid, guildOf(where))
	}
	roleID := strings.TrimPrefix(string(group), rolePrefix)
	guildIDs, err := p.servedGuilds(ctx)
	if err != nil {
		return false, err
	}
	for _, guildID := range hereFirst(guildIDs, guildOf(where)) {
		m, found, err := p.member(ctx, guildID, uid)
		if err != nil {
			return false, err
		}
		// The @everyone role has its server's id.
		if found && !m.Pending && (roleID == guildID || slices.Contains(m.Roles, roleID)) {
			return true, nil
		}
	}
	return false, nil
}

func (p *Platform) manages(ctx context.Context, userID, here string) (bool, error) {
	if userID == p.ownerID {
		return true, nil
	}
	if !p.serves(here) {
		return false, nil
	}
	guildIDs := p.guilds
	if here != "" {
		guildIDs = []string{here}
	}
	for _, guildID := range guildIDs {
		m, found, err := p.member(ctx, guildID, userID)
		if err != nil {
			return false, err
		}
		if !found {
			continue
		}
		g, err := get[guild](ctx, p.api, "guilds/"+guildID)
		if err != nil {
			return false, err
		}
		if permissions(g, m, nil)&discordgo.PermissionManageServer != 0 {
			return true, nil
		}
	}
	return false, nil
}

// GroupMembers implements bot.Groups. Listing members takes a privileged intent that the bot does not
// ask for, so it only checks that the group exists.
func (p *Platform) GroupMembers(ctx context.Context, group policy.Principal, where agent.Place) ([]agent.PersonID, error) {
	if group == Managers {
		return nil, bot.ErrUnlisted
	}
	roleID := strings.TrimPrefix(string(group), rolePrefix)
	guildIDs, err := p.servedGuilds(ctx)
	if err != nil {
		return nil, err
	}
	for _, guildID := range hereFirst(guildIDs, guildOf(where)) {
		g, err := get[guild](ctx, p.api, "guilds/"+guildID)
		if err != nil && !isOutside(err) {
			return nil, err
		}
		if slices.ContainsFunc(g.Roles, func(r role) bool { return r.ID == roleID }) {
			return nil, bot.ErrUnlisted
		}
	}
	return nil, fmt.Errorf("%s is not a role in any server that the bot serves", group)
}
