package slacktest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// UserKind is how an account stands to the workspace.
type UserKind int

// The kinds of account. External belongs to another organisation, and a Stranger also shares no channel with the app.
const (
	Member UserKind = iota
	Guest
	SingleChannelGuest
	External
	Stranger
	Bot
)

// TimeZone is where every user lives.
const TimeZone = "Europe/Lisbon"

type user struct {
	id, name    string
	kind        UserKind
	deactivated bool
	direct      *channel
	home        *Message
	prompts     []string
	changed     signal
}

func (u *user) team() string {
	if u.kind == External || u.kind == Stranger {
		return "T0OTHER"
	}
	return TeamID
}

type channel struct {
	id, name string
	// kind is the channel_type of events: channel, group or im.
	kind string
	// members is empty where everybody is one, and posters where every member may post.
	members, posters []string
	archived         bool
	withoutBot       bool
	mentions         int
	top              *Thread
	messages         map[string]*message
}

func (c *channel) has(user string) bool {
	if user == BotUserID {
		return !c.withoutBot
	}
	return len(c.members) == 0 || slices.Contains(c.members, user)
}

// AddUser adds an account and returns its id.
func (s *Server) AddUser(name string, kind UserKind) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("U")
	s.users[id] = &user{id: id, name: name, kind: kind}
	return id
}

// Deactivate closes an account.
func (s *Server) Deactivate(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mustHave(s.users, user).deactivated = true
}

// AddGroup adds a user group and returns its id.
func (s *Server) AddGroup(members ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("S")
	s.groups[id] = members
	return id
}

// SetGroup replaces a group's members.
func (s *Server) SetGroup(group string, members ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[group] = members
}

// AddChannel adds a public channel with the bot in it, and returns its id. With no members listed, everybody is one.
func (s *Server) AddChannel(name string, members ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addChannel("C", "channel", name, members).id
}

// AddPrivateChannel is AddChannel for a private channel. As on Slack, its id looks like a public one's.
func (s *Server) AddPrivateChannel(name string, members ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addChannel("C", "group", name, members).id
}

func (s *Server) addChannel(prefix, kind, name string, members []string) *channel {
	c := &channel{id: s.newID(prefix), name: name, kind: kind, members: members, messages: map[string]*message{}}
	c.top = &Thread{server: s, Channel: c.id}
	s.channels[c.id] = c
	return c
}

// DirectChannel is the id of a user's conversation with the bot.
func (s *Server) DirectChannel(user string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.directChannel(mustHave(s.users, user)).id
}

func (s *Server) directChannel(u *user) *channel {
	if u.direct == nil {
		u.direct = s.addChannel("D", "im", "", []string{u.id})
	}
	return u.direct
}

// Archive archives a channel.
func (s *Server) Archive(channel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mustHave(s.channels, channel).archived = true
}

// RemoveBot takes the bot out of a channel.
func (s *Server) RemoveBot(channel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mustHave(s.channels, channel).withoutBot = true
}

// RestrictPosting makes a channel report that only admins and these users may post in it.
func (s *Server) RestrictPosting(channel string, posters ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mustHave(s.channels, channel).posters = posters
}

func (u *user) wire() object {
	return object{
		"id": u.id, "team_id": u.team(), "name": strings.ToLower(strings.ReplaceAll(u.name, " ", ".")),
		"real_name": u.name, "profile": object{"real_name": u.name, "display_name": ""}, "tz": TimeZone,
		"deleted": u.deactivated, "is_bot": u.kind == Bot, "is_stranger": u.kind == Stranger,
		"is_restricted": u.kind == Guest || u.kind == SingleChannelGuest, "is_ultra_restricted": u.kind == SingleChannelGuest,
	}
}

func (c *channel) wire() object {
	if c.kind == "im" {
		return object{"id": c.id, "is_im": true, "user": c.members[0]}
	}
	wire := object{
		"id": c.id, "name": c.name, "is_channel": true, "is_private": c.kind == "group",
		"is_archived": c.archived, "is_member": !c.withoutBot,
	}
	if len(c.posters) > 0 {
		wire["properties"] = object{"posting_restricted_to": object{"type": []string{"admin"}, "user": c.posters}}
	}
	return wire
}

func (s *Server) authTest(params) (object, error) {
	return object{"team": "Home", "team_id": TeamID, "user": "bot", "user_id": BotUserID, "bot_id": BotID}, nil
}

func (s *Server) usersInfo(p params) (object, error) {
	u := s.users[p["user"]]
	if u == nil {
		return nil, refusal("user_not_found")
	}
	return object{"user": u.wire()}, nil
}

func (s *Server) usersList(p params) (object, error) {
	var users []object
	for _, id := range slices.Sorted(maps.Keys(s.users)) {
		if u := s.users[id]; u.team() == TeamID {
			users = append(users, u.wire())
		}
	}
	return page(p, "members", users)
}

func (s *Server) usersConversations(p params) (object, error) {
	var channels []object
	for _, id := range slices.Sorted(maps.Keys(s.channels)) {
		c := s.channels[id]
		wanted := c.kind == "channel" || c.kind == "group" && strings.Contains(p["types"], "private_channel")
		if wanted && !c.withoutBot && (!c.archived || p["exclude_archived"] != "true") {
			wire := c.wire()
			delete(wire, "is_member")
			channels = append(channels, wire)
		}
	}
	return page(p, "channels", channels)
}

func (s *Server) groupMembers(p params) (object, error) {
	members, ok := s.groups[p["usergroup"]]
	if !ok {
		return nil, refusal("no_such_subteam")
	}
	return object{"users": members}, nil
}

// visibleChannel finds a channel that the bot may know of.
func (s *Server) visibleChannel(id string) (*channel, error) {
	c := s.channels[id]
	if c == nil || c.withoutBot && c.kind != "channel" {
		return nil, refusal("channel_not_found")
	}
	return c, nil
}

// joinedChannel finds a channel that the bot is in.
func (s *Server) joinedChannel(id string) (*channel, error) {
	c, err := s.visibleChannel(id)
	if err == nil && c.withoutBot {
		return nil, refusal("not_in_channel")
	}
	return c, err
}

func (s *Server) conversationsInfo(p params) (object, error) {
	c, err := s.visibleChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	return object{"channel": c.wire()}, nil
}

func (s *Server) conversationsMembers(p params) (object, error) {
	c, err := s.visibleChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(slices.Sorted(maps.Keys(s.users)), func(id string) bool { return !c.has(id) })
	return page(p, "members", members)
}

func (s *Server) conversationsOpen(p params) (object, error) {
	u := s.users[p["users"]]
	switch {
	case u == nil:
		return nil, refusal("user_not_found")
	case u.deactivated:
		return nil, refusal("user_disabled")
	case u.kind == Bot:
		return nil, refusal("cannot_dm_bot")
	}
	return object{"channel": s.directChannel(u).wire()}, nil
}

// pageSize is smaller than callers ask for, because Slack's pages may be short too.
const pageSize = 15

func page[T any](p params, name string, items []T) (object, error) {
	start, _ := strconv.Atoi(p["cursor"])
	limit, _ := strconv.Atoi(p["limit"])
	if limit > 1000 {
		return nil, refusal("invalid_limit")
	}
	if start < 0 || start > len(items) {
		return nil, refusal("invalid_cursor")
	}
	if limit <= 0 || limit > pageSize {
		limit = pageSize
	}
	end, cursor := min(start+limit, len(items)), ""
	if end < len(items) {
		cursor = strconv.Itoa(end)
	}
	return object{name: items[start:end], "has_more": cursor != "", "response_metadata": object{"next_cursor": cursor}}, nil
}
