package discord

import (
	"math"
	"slices"
	"time"

	"github.com/bwmarrin/discordgo"
)

const (
	mayView = discordgo.PermissionViewChannel
	mayRead = mayView | discordgo.PermissionReadMessageHistory
)

var neededPermissions = []struct {
	name string
	bit  uint64
}{
	{"View Channels", discordgo.PermissionViewChannel},
	{"Send Messages", discordgo.PermissionSendMessages},
	{"Send Messages in Threads", discordgo.PermissionSendMessagesInThreads},
	{"Create Public Threads", discordgo.PermissionCreatePublicThreads},
	{"Embed Links", discordgo.PermissionEmbedLinks},
	{"Attach Files", discordgo.PermissionAttachFiles},
	{"Read Message History", discordgo.PermissionReadMessageHistory},
}

// permissions is what a member may do in a channel with these overwrites. discordgo's version needs
// its cache, leaves threads out of an administrator's rights and knows nothing of time-outs.
func permissions(g guild, m member, overwrites []overwrite) uint64 {
	var granted uint64
	for _, r := range g.Roles {
		if r.ID == g.ID || slices.Contains(m.Roles, r.ID) {
			granted |= r.Permissions
		}
	}
	if m.User.ID == g.OwnerID || granted&discordgo.PermissionAdministrator != 0 {
		return math.MaxUint64
	}
	var everyone, roles, own overwrite
	for _, o := range overwrites {
		switch {
		case o.ID == g.ID:
			everyone = o
		case o.ID == m.User.ID:
			own = o
		case slices.Contains(m.Roles, o.ID):
			roles.Allow |= o.Allow
			roles.Deny |= o.Deny
		}
	}
	for _, o := range []overwrite{everyone, roles, own} {
		granted = granted&^o.Deny | o.Allow
	}
	if m.Pending || m.TimeoutUntil.After(time.Now()) {
		granted &= mayRead
	}
	return granted
}

// readableByAll is false as soon as anyone at all might be kept out of a channel.
func readableByAll(guildID string, everyone uint64, c channel) bool {
	needed := toEnter(c) | mayRead
	for _, o := range c.Overwrites {
		if o.Deny&needed != 0 {
			return false
		}
		if o.ID == guildID {
			everyone |= o.Allow
		}
	}
	return everyone&needed == needed
}

// toEnter is what it takes to get at a channel's messages at all.
func toEnter(c channel) uint64 {
	if c.Type == discordgo.ChannelTypeGuildVoice || c.Type == discordgo.ChannelTypeGuildStageVoice {
		return mayView | discordgo.PermissionVoiceConnect
	}
	return mayView
}
