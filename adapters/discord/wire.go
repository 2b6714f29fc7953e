package discord

import (
	"cmp"
	"strconv"
	"time"

	"github.com/bwmarrin/discordgo"
)

// These are the parts of Discord's objects that the adapter reads. discordgo's own types will not do:
// they lack nonces and role tags, and one component of a newer kind fails a whole page of messages.

type user struct {
	ID         string `json:"id"`
	Username   string `json:"username"`
	GlobalName string `json:"global_name"`
	Bot        bool   `json:"bot"`
}

func (u user) name() string { return cmp.Or(u.GlobalName, u.Username) }

type member struct {
	User  user     `json:"user"`
	Nick  string   `json:"nick"`
	Roles []string `json:"roles"`
	// Pending means that they have not yet accepted the server's rules.
	Pending      bool      `json:"pending"`
	TimeoutUntil time.Time `json:"communication_disabled_until"`
}

func (m member) name() string { return cmp.Or(m.Nick, m.User.name()) }

type application struct {
	ID    string `json:"id"`
	Owner user   `json:"owner"`
	Team  struct {
		OwnerID string `json:"owner_user_id"`
	} `json:"team"`
	Flags           int    `json:"flags"`
	InteractionsURL string `json:"interactions_endpoint_url"`
}

type role struct {
	ID          string `json:"id"`
	Permissions uint64 `json:"permissions,string"`
	Tags        struct {
		BotID string `json:"bot_id"`
	} `json:"tags"`
}

type guild struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	OwnerID string `json:"owner_id"`
	Roles   []role `json:"roles"`
	// Only the gateway sends these.
	Channels    []channel `json:"channels"`
	Threads     []channel `json:"threads"`
	Unavailable bool      `json:"unavailable"`
}

type overwrite struct {
	ID    string `json:"id"`
	Allow uint64 `json:"allow,string"`
	Deny  uint64 `json:"deny,string"`
}

type channel struct {
	ID            string                `json:"id"`
	Type          discordgo.ChannelType `json:"type"`
	GuildID       string                `json:"guild_id"`
	ParentID      string                `json:"parent_id"`
	Name          string                `json:"name"`
	LastMessageID string                `json:"last_message_id"`
	Overwrites    []overwrite           `json:"permission_overwrites"`
	Thread        struct {
		Archived bool `json:"archived"`
		Locked   bool `json:"locked"`
	} `json:"thread_metadata"`
}

func (c channel) isThread() bool { return (&discordgo.Channel{Type: c.Type}).IsThread() }

// holdsMessages is false for categories and forums, which hold only other channels.
func (c channel) holdsMessages() bool {
	switch c.Type {
	case discordgo.ChannelTypeGuildText, discordgo.ChannelTypeGuildNews,
		discordgo.ChannelTypeGuildVoice, discordgo.ChannelTypeGuildStageVoice:
		return true
	default:
		return c.isThread()
	}
}

type message struct {
	ID           string                 `json:"id"`
	Type         discordgo.MessageType  `json:"type"`
	ChannelID    string                 `json:"channel_id"`
	GuildID      string                 `json:"guild_id"`
	Author       user                   `json:"author"`
	WebhookID    string                 `json:"webhook_id"`
	Flags        discordgo.MessageFlags `json:"flags"`
	Content      string                 `json:"content"`
	Mentions     []user                 `json:"mentions"`
	MentionRoles []string               `json:"mention_roles"`
	Attachments  []attachment           `json:"attachments"`
	Embeds       []embed                `json:"embeds"`
	Components   []component            `json:"components"`
	Reference    *reference             `json:"message_reference"`
	RepliesTo    *message               `json:"referenced_message"`
	Forwarded    []struct {
		Message message `json:"message"`
	} `json:"message_snapshots"`
}

// isSpeech is false for Discord's own notices, such as pins and joins.
func (m *message) isSpeech() bool {
	return m.Type == discordgo.MessageTypeDefault || m.Type == discordgo.MessageTypeReply
}

func (m *message) fromPerson() bool { return m.Author.ID != "" && !m.Author.Bot && m.WebhookID == "" }

type reference struct {
	MessageID       string `json:"message_id"`
	FailIfNotExists bool   `json:"fail_if_not_exists"`
}

type attachment struct {
	Filename    string `json:"filename"`
	ContentType string `json:"content_type"`
	Size        int    `json:"size"`
	URL         string `json:"url"`
}

type embed struct {
	Author struct {
		Name string `json:"name"`
	} `json:"author,omitzero"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Color       int    `json:"color,omitempty"`
	Fields      []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"fields,omitempty"`
	Footer struct {
		Text string `json:"text"`
	} `json:"footer,omitzero"`
}

// labelComponent wraps one input of a dialog. It is newer than discordgo.
const labelComponent discordgo.ComponentType = 18

// component is any of Discord's rows, buttons, inputs and text displays.
type component struct {
	Type        discordgo.ComponentType `json:"type"`
	CustomID    string                  `json:"custom_id,omitempty"`
	Label       string                  `json:"label,omitempty"`
	Description string                  `json:"description,omitempty"`
	Content     string                  `json:"content,omitempty"`
	Style       int                     `json:"style,omitempty"`
	Required    *bool                   `json:"required,omitempty"`
	MinValues   *int                    `json:"min_values,omitempty"`
	Value       string                  `json:"value,omitempty"`
	Values      []string                `json:"values,omitempty"`
	Options     []option                `json:"options,omitempty"`
	Components  []component             `json:"components,omitempty"`
	Component   *component              `json:"component,omitempty"`
}

type option struct {
	Label   string `json:"label"`
	Value   string `json:"value"`
	Default bool   `json:"default,omitempty"`
}

type interaction struct {
	ID        string                    `json:"id"`
	Type      discordgo.InteractionType `json:"type"`
	Token     string                    `json:"token"`
	GuildID   string                    `json:"guild_id"`
	ChannelID string                    `json:"channel_id"`
	Member    member                    `json:"member"`
	User      user                      `json:"user"`
	Message   message                   `json:"message"`
	Data      struct {
		Name       string                                              `json:"name"`
		CustomID   string                                              `json:"custom_id"`
		Components []component                                         `json:"components"`
		Options    []discordgo.ApplicationCommandInteractionDataOption `json:"options"`
	} `json:"data"`
}

func (i *interaction) userID() string { return cmp.Or(i.Member.User.ID, i.User.ID) }

// snowflake is an id as a number. Its upper bits are a time, so later things have greater ids.
type snowflake uint64

const (
	epochMillis = 1420070400000
	timeShift   = 22
)

func isID(text string) bool { return parseID(text) != 0 }

// parseID gives 0 for anything but an id.
func parseID(text string) snowflake {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0
	}
	return snowflake(id)
}

func snowflakeAt(t time.Time) snowflake {
	return snowflake(max(t.UnixMilli()-epochMillis, 0)) << timeShift
}

func (s snowflake) time() time.Time {
	return time.UnixMilli(int64(s>>timeShift) + epochMillis)
}

func (s snowflake) String() string { return strconv.FormatUint(uint64(s), 10) }
