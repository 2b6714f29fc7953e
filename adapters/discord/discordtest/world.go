package discordtest

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Permissions is a set of Discord's permission bits.
type Permissions uint64

// The permissions that the fake checks or that tests need.
const (
	Administrator Permissions = 1 << 3
	ManageGuild   Permissions = 1 << 5
	ViewChannel   Permissions = 1 << 10
	SendMessages  Permissions = 1 << 11
	EmbedLinks    Permissions = 1 << 14
	AttachFiles   Permissions = 1 << 15
	ReadHistory   Permissions = 1 << 16
	Connect       Permissions = 1 << 20
	ManageThreads Permissions = 1 << 34
	CreateThreads Permissions = 1 << 35
	SendInThreads Permissions = 1 << 38

	everyday = ViewChannel | SendMessages | EmbedLinks | AttachFiles | ReadHistory | Connect | CreateThreads | SendInThreads
)

// ChannelType is Discord's number for a kind of channel.
type ChannelType int

// The kinds of channel.
const (
	Text          ChannelType = 0
	direct        ChannelType = 1
	Voice         ChannelType = 2
	Announcement  ChannelType = 5
	PublicThread  ChannelType = 11
	PrivateThread ChannelType = 12
	Forum         ChannelType = 15
)

// Channel describes a channel to add. A thread has a Parent, and a private one has Members.
type Channel struct {
	Name       string
	Type       ChannelType
	Overwrites []Overwrite
	Parent     string
	Members    []string
}

// Overwrite changes a channel's permissions for a role or a user. The server's id means @everyone.
type Overwrite struct {
	ID    string      `json:"id"`
	Allow Permissions `json:"allow,string"`
	Deny  Permissions `json:"deny,string"`
}

type user struct {
	ID       string `json:"id"`
	Username string `json:"username"`
	Bot      bool   `json:"bot,omitempty"`

	refusesDMs bool
}

type member struct {
	User         *user      `json:"user"`
	Roles        []string   `json:"roles"`
	Pending      bool       `json:"pending"`
	TimeoutUntil *time.Time `json:"communication_disabled_until"`
}

type role struct {
	ID          string      `json:"id"`
	Name        string      `json:"name"`
	Permissions Permissions `json:"permissions,string"`
	Tags        object      `json:"tags,omitempty"`
}

type guild struct {
	id, ownerID, botRole string
	roles                []role
	members              map[string]*member
	channels             []*channel
}

type channel struct {
	Channel
	id       string
	guild    *guild
	person   *user // of a direct message
	archived bool
	messages []*message
	typing   int
}

func (c *channel) isThread() bool { return c.Type == PublicThread || c.Type == PrivateThread }

func (c *channel) guildID() string {
	if c.guild == nil {
		return ""
	}
	return c.guild.id
}

func (c *channel) wire() object {
	o := object{"id": c.id, "type": c.Type, "last_message_id": nil}
	if len(c.messages) > 0 {
		o["last_message_id"] = c.messages[len(c.messages)-1].ID
	}
	if c.guild != nil {
		o["guild_id"], o["name"] = c.guild.id, c.Name
	}
	if c.isThread() {
		o["parent_id"], o["thread_metadata"] = c.Parent, object{"archived": c.archived, "locked": false}
	} else if c.guild != nil {
		o["permission_overwrites"] = append([]Overwrite{}, c.Overwrites...)
	}
	return o
}

func (g *guild) wire() object {
	return object{"id": g.id, "name": "Home", "owner_id": g.ownerID, "roles": g.roles}
}

// full is a GUILD_CREATE, whose channels do not name their server.
func (g *guild) full() object {
	channels, threads := []object{}, []object{}
	for _, c := range g.channels {
		if o := c.wire(); !c.isThread() {
			delete(o, "guild_id")
			channels = append(channels, o)
		} else if !c.archived {
			threads = append(threads, o)
		}
	}
	o := g.wire()
	maps.Copy(o, object{"channels": channels, "threads": threads, "unavailable": false})
	return o
}

// UserKind is a sort of account.
type UserKind int

// A Member is in the first server and a Stranger in none. A Bot is another application, in the first server.
const (
	Member UserKind = iota
	Stranger
	Bot
)

// AddUser adds an account and gives its id.
func (s *Server) AddUser(name string, kind UserKind) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := &user{ID: s.newID(), Username: name, Bot: kind == Bot}
	if s.users[u.ID] = u; kind != Stranger {
		s.guilds[GuildID].members[u.ID] = &member{User: u, Roles: []string{}}
	}
	return u.ID
}

// RefuseDMs makes a person's settings refuse the bot's direct messages.
func (s *Server) RefuseDMs(userID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	must(s.users, userID).refusesDMs = true
}

// AddGuild makes a server that has the bot in it and lets everyone talk.
func (s *Server) AddGuild() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addGuild(s.newID())
}

func (s *Server) addGuild(id string) string {
	founder := s.newID()
	s.users[founder] = &user{ID: founder, Username: "founder"}
	g := &guild{id: id, ownerID: founder, botRole: s.newID()}
	g.roles = []role{{ID: g.id, Name: "@everyone", Permissions: everyday}, {g.botRole, "countersign", everyday, object{"bot_id": BotUserID}}}
	g.members = map[string]*member{
		founder:   {User: s.users[founder], Roles: []string{}},
		BotUserID: {User: s.users[BotUserID], Roles: []string{g.botRole}},
	}
	s.guilds[g.id] = g
	s.dispatch(g, "GUILD_CREATE", g.full())
	return g.id
}

// KickBot takes the bot out of a server, which it can then no longer look up.
func (s *Server) KickBot(guildID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatch(must(s.guilds, guildID), "GUILD_DELETE", object{"id": guildID})
	delete(s.guilds, guildID)
}

// GuildOwner is the person who owns a server.
func (s *Server) GuildOwner(guildID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return must(s.guilds, guildID).ownerID
}

// BotRole is the role that Discord manages for the bot in a server.
func (s *Server) BotRole(guildID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return must(s.guilds, guildID).botRole
}

// AddRole makes a role and gives its id.
func (s *Server) AddRole(guildID, name string, permissions Permissions) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	g, r := must(s.guilds, guildID), role{ID: s.newID(), Name: name, Permissions: permissions}
	g.roles = append(g.roles, r)
	s.dispatch(g, "GUILD_ROLE_CREATE", object{"guild_id": g.id, "role": r})
	return r.ID
}

// Revoke takes permissions away from every role of a server.
func (s *Server) Revoke(guildID string, permissions Permissions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := must(s.guilds, guildID)
	for i := range g.roles {
		g.roles[i].Permissions &^= permissions
		s.dispatch(g, "GUILD_ROLE_UPDATE", object{"guild_id": g.id, "role": g.roles[i]})
	}
}

// AddGroup adds a role to the first server, gives it to these members, and gives its id.
func (s *Server) AddGroup(members ...string) string {
	id := s.AddRole(GuildID, "group", 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, userID := range members {
		m := must(s.guilds[GuildID].members, userID)
		m.Roles = append(m.Roles, id)
	}
	return id
}

// Join puts a user in a server with exactly these roles, whether or not they were in it.
func (s *Server) Join(guildID, userID string, roleIDs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	must(s.guilds, guildID).members[userID] = &member{User: must(s.users, userID), Roles: append([]string{}, roleIDs...)}
}

// Leave takes a user out of a server.
func (s *Server) Leave(guildID, userID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(must(s.guilds, guildID).members, userID)
}

// Screen makes a member one who has not yet accepted the server's rules.
func (s *Server) Screen(guildID, userID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	must(must(s.guilds, guildID).members, userID).Pending = true
}

// TimeOut silences a member for an hour.
func (s *Server) TimeOut(guildID, userID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	must(must(s.guilds, guildID).members, userID).TimeoutUntil = new(time.Now().Add(time.Hour))
}

// AddChannel adds a public text channel to the first server, and gives its id.
func (s *Server) AddChannel(name string) string { return s.CreateChannel(GuildID, Channel{Name: name}) }

// AddPrivateChannel is AddChannel for a channel that only the bot and these users or roles can see.
func (s *Server) AddPrivateChannel(name string, members ...string) string {
	overwrites := []Overwrite{{ID: GuildID, Deny: ViewChannel}, {ID: BotUserID, Allow: ViewChannel}}
	for _, id := range members {
		overwrites = append(overwrites, Overwrite{ID: id, Allow: ViewChannel})
	}
	return s.CreateChannel(GuildID, Channel{Name: name, Overwrites: overwrites})
}

// CreateChannel adds any channel, or a thread that starts from no message, and gives its id.
func (s *Server) CreateChannel(guildID string, description Channel) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addChannel(must(s.guilds, guildID), s.newID(), description).id
}

func (s *Server) addChannel(g *guild, id string, description Channel) *channel {
	c := &channel{Channel: description, id: id, guild: g}
	s.channels[id], g.channels = c, append(g.channels, c)
	s.announce(c, "CREATE")
	return c
}

func (s *Server) announce(c *channel, what string) {
	if c.isThread() {
		s.dispatch(c.guild, "THREAD_"+what, c.wire())
	} else {
		s.dispatch(c.guild, "CHANNEL_"+what, c.wire())
	}
}

// SetOverwrites replaces a channel's permission overwrites.
func (s *Server) SetOverwrites(channelID string, overwrites ...Overwrite) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := must(s.channels, channelID)
	c.Overwrites = overwrites
	s.announce(c, "UPDATE")
}

// Archive archives a thread, as Discord does when one has been idle.
func (s *Server) Archive(threadID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setArchived(must(s.channels, threadID), true)
}

func (s *Server) setArchived(c *channel, archived bool) {
	if c.archived != archived {
		c.archived = archived
		s.announce(c, "UPDATE")
	}
}

// DeleteChannel removes a channel or a thread.
func (s *Server) DeleteChannel(channelID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := must(s.channels, channelID)
	delete(s.channels, c.id)
	c.guild.channels = slices.DeleteFunc(c.guild.channels, func(other *channel) bool { return other == c })
	s.announce(c, "DELETE")
	s.changed(c.id)
}

// DirectChannel is the channel of the bot's direct messages with a person.
func (s *Server) DirectChannel(userID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.directChannel(must(s.users, userID)).id
}

func (s *Server) directChannel(u *user) *channel {
	if s.directs[u.ID] == nil {
		c := &channel{Channel: Channel{Type: direct}, id: s.newID(), person: u}
		s.directs[u.ID], s.channels[c.id] = c, c
	}
	return s.directs[u.ID]
}

// botMay reports whether the bot has all these permissions in a channel.
func (s *Server) botMay(c *channel, needed Permissions) bool {
	if c.guild == nil {
		return true
	}
	if c.isThread() {
		c = s.channels[c.Parent]
	}
	held, granted := c.guild.members[BotUserID].Roles, Permissions(0)
	for _, r := range c.guild.roles {
		if r.ID == c.guild.id || slices.Contains(held, r.ID) {
			granted |= r.Permissions
		}
	}
	if granted&Administrator != 0 {
		granted = math.MaxUint64
	} else {
		for _, tier := range [][]string{{c.guild.id}, held, {BotUserID}} {
			var allow, deny Permissions
			for _, o := range c.Overwrites {
				if slices.Contains(tier, o.ID) {
					allow, deny = allow|o.Allow, deny|o.Deny
				}
			}
			granted = granted&^deny | allow
		}
	}
	return granted&needed == needed
}
