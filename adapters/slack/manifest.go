package slack

import (
	"encoding/json"
	"net/url"
	"strings"
)

// Scope is a permission that the bot token should have.
type Scope struct {
	Name string
	// UsedTo completes "the bot cannot ...".
	UsedTo string
	// Essential means that the bot cannot hold an ordinary conversation without it.
	Essential bool
}

var scopes = []Scope{
	{"app_mentions:read", "hear mentions", true},
	{"channels:history", "read replies in public channels", true},
	{"channels:read", "look up public channels", true},
	{"chat:write", "answer", true},
	{"files:read", "read attachments", false},
	{"files:write", "upload files", false},
	{"groups:history", "read replies in private channels", false},
	{"groups:read", "look up private channels", false},
	{"im:history", "hear direct messages", true},
	{"im:read", "look up direct messages", false},
	{"im:write", "write to a person first", false},
	{"mpim:history", "read replies in group messages", false},
	{"mpim:read", "look up group messages", false},
	{"usergroups:read", "use user groups as approvers", false},
	{"users:read", "tell members from guests", true},
}

// Features are the choices that change an app's manifest.
type Features struct {
	// EventsURL is where Slack sends events over HTTP. Empty means Socket Mode.
	EventsURL string
	// Agent turns on the agent surface.
	Agent bool
}

type manifest struct {
	Display struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	} `json:"display_information"`
	Features struct {
		Bot struct {
			Name         string `json:"display_name"`
			AlwaysOnline bool   `json:"always_online"`
		} `json:"bot_user"`
		Home struct {
			HomeTab          bool `json:"home_tab_enabled"`
			MessagesTab      bool `json:"messages_tab_enabled"`
			MessagesReadOnly bool `json:"messages_tab_read_only_enabled"`
		} `json:"app_home"`
		Agent struct {
			Description string `json:"agent_description"`
		} `json:"agent_view,omitzero"`
	} `json:"features"`
	OAuth struct {
		Scopes struct {
			Bot []string `json:"bot"`
		} `json:"scopes"`
	} `json:"oauth_config"`
	Settings struct {
		SocketMode    bool `json:"socket_mode_enabled"`
		TokenRotation bool `json:"token_rotation_enabled"`
		Interactivity struct {
			Enabled bool   `json:"is_enabled"`
			URL     string `json:"request_url,omitempty"`
		} `json:"interactivity"`
		Events struct {
			Bot []string `json:"bot_events"`
			URL string   `json:"request_url,omitempty"`
		} `json:"event_subscriptions"`
	} `json:"settings"`
}

func (f Features) manifest() (m manifest) {
	m.Display.Name = "Countersign"
	m.Display.Description = "Uses your tools, and waits for a person's click before anything consequential."
	m.Features.Bot.Name, m.Features.Bot.AlwaysOnline = "countersign", true
	m.Features.Home.HomeTab, m.Features.Home.MessagesTab = true, true
	for _, scope := range scopes {
		m.OAuth.Scopes.Bot = append(m.OAuth.Scopes.Bot, scope.Name)
	}
	settings := &m.Settings
	settings.SocketMode, settings.Interactivity.Enabled = f.EventsURL == "", true
	settings.Interactivity.URL, settings.Events.URL = f.EventsURL, f.EventsURL
	settings.Events.Bot = []string{"app_home_opened", "app_mention", "message.channels", "message.groups", "message.im", "message.mpim"}
	if f.Agent {
		m.Features.Agent.Description = "Uses your tools and asks before it acts."
		m.OAuth.Scopes.Bot = append(m.OAuth.Scopes.Bot, "assistant:write")
		settings.Events.Bot = append(settings.Events.Bot, "agent_session_stopped")
	}
	return m
}

// CreateAppURL opens Slack's "Create New App" with a manifest for these features filled in.
func (f Features) CreateAppURL() string {
	encoded, _ := json.Marshal(f.manifest()) // it holds only strings and booleans
	// Not every decoder takes a plus for a space.
	return "https://api.slack.com/apps?new_app=1&manifest_json=" + strings.ReplaceAll(url.QueryEscape(string(encoded)), "+", "%20")
}
