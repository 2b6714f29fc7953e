package discordtest

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

func (s *Server) getGateway(*request) any {
	concurrency := 16
	if s.options.RateLimits {
		concurrency = 1
	}
	return object{"url": s.socketURL("/gateway"), "shards": s.gateway.shards, "session_start_limit": object{
		"total": dailyLogins, "remaining": max(dailyLogins-s.gateway.spent-s.gateway.stats.Identifies, 0),
		"reset_after": 14400000, "max_concurrency": concurrency,
	}}
}

func (s *Server) getApplication(*request) any {
	flags := flagMessageContentLimited
	if s.options.NoMessageContent {
		flags = 0
	}
	return object{"id": AppID, "owner": s.users[OwnerID], "team": nil, "flags": flags, "interactions_endpoint_url": s.interactionsURL}
}

const flagMessageContentLimited = 1 << 19

// SetMessageContent turns the application's Message Content intent on or off.
func (s *Server) SetMessageContent(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.NoMessageContent = !on
}

// SetInteractionsEndpoint fills in the application's Interactions Endpoint URL.
func (s *Server) SetInteractionsEndpoint(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interactionsURL = address
}

var commandName = regexp.MustCompile(`^[-_a-z0-9]{1,32}$`)

const optionString = 3

// command is a slash command, or one of its options.
type command struct {
	Type        int       `json:"type,omitempty"`
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Options     []command `json:"options,omitempty"`
}

func checkCommands(commands []command) *failure {
	for i, c := range commands {
		if !commandName.MatchString(c.Name) || !within(c.Description, 1, 100) || commandAt(commands, c.Name) != i {
			return invalid("%q has a bad name or description", c.Name)
		}
		if refused := checkCommands(c.Options); refused != nil {
			return refused
		}
	}
	return nil
}

func commandAt(commands []command, name string) int {
	return slices.IndexFunc(commands, func(c command) bool { return c.Name == name })
}

func (s *Server) putCommands(r *request) any {
	var commands []command
	if json.Unmarshal(r.body, &commands) != nil || len(commands) > 100 {
		return invalid("commands must be a list of up to 100")
	}
	if refused := checkCommands(commands); refused != nil {
		return refused
	}
	s.commands = commands
	s.changed("commands")
	return commands
}

func unknownUser() *failure   { return fail(http.StatusNotFound, 10013, "Unknown User") }
func unknownMember() *failure { return fail(http.StatusNotFound, 10007, "Unknown Member") }

func (s *Server) getUser(r *request) any {
	if u := s.users[strings.Replace(r.PathValue("user"), "@me", BotUserID, 1)]; u != nil {
		return u
	}
	return unknownUser()
}

func (s *Server) listGuilds(*request) any {
	list := []object{}
	for id := range s.guilds {
		list = append(list, object{"id": id})
	}
	return list
}

func (s *Server) openDM(r *request) any {
	var body struct {
		Recipient string `json:"recipient_id"`
	}
	if json.Unmarshal(r.body, &body) != nil || s.users[body.Recipient] == nil {
		return fail(http.StatusBadRequest, 50033, "Invalid Recipient(s)")
	}
	return s.directChannel(s.users[body.Recipient]).wire()
}

func getGuild(r *request) any { return r.guild.wire() }

func listChannels(r *request) any {
	list := []object{}
	for _, c := range r.guild.channels {
		if !c.isThread() {
			list = append(list, c.wire())
		}
	}
	return list
}

func getMember(r *request) any {
	if m := r.guild.members[r.PathValue("user")]; m != nil {
		return m
	}
	return unknownMember()
}

func searchMembers(r *request) any {
	query, limit := strings.ToLower(r.URL.Query().Get("query")), queryInt(r, "limit", 1)
	if !within(query, 1, 100) || limit < 1 || limit > 1000 {
		return invalid("query must have 1 to 100 characters, and limit be 1 to 1000")
	}
	found := []*member{}
	for _, m := range r.guild.members {
		if len(found) < limit && strings.HasPrefix(strings.ToLower(m.User.Username), query) {
			found = append(found, m)
		}
	}
	return found
}

func getChannel(r *request) any { return r.channel.wire() }

func (s *Server) editChannel(r *request) any {
	var body struct {
		Archived *bool `json:"archived"`
	}
	if json.Unmarshal(r.body, &body) != nil || body.Archived == nil || !r.channel.isThread() {
		return missingPermissions()
	}
	s.setArchived(r.channel, *body.Archived)
	return r.channel.wire()
}

func getThreadMember(r *request) any {
	if !slices.Contains(r.channel.Members, r.PathValue("user")) {
		return unknownMember()
	}
	return object{"id": r.channel.id, "user_id": r.PathValue("user")}
}
