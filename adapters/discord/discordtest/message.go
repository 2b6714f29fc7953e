package discordtest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Message is a copy of a message as it was when read.
type Message struct {
	// Channel is the thread, for a message in one. From is a user's id.
	ID, Channel, From string
	// ReplyTo is the id of the message that this one answers.
	ReplyTo string
	Files   []File
	// Revision is what it shows now, the last of its Revisions.
	Revision
	Revisions []Revision
}

// Revision is what a message showed from some time on.
type Revision struct {
	At time.Time
	// Text is what a person reads in the content and the embeds. Escapes are resolved and characters
	// of no width dropped; emphasis and fences stay as Markdown.
	Text string
	// Content is the content as it was sent.
	Content string
	// IsCard means that it shows embeds.
	IsCard  bool
	Buttons []Button
}

// Labels lists the labels of the buttons.
func (r Revision) Labels() []string {
	var labels []string
	for _, b := range r.Buttons {
		labels = append(labels, b.Label)
	}
	return labels
}

// HasButton reports whether a button has this label.
func (r Revision) HasButton(label string) bool { return slices.Contains(r.Labels(), label) }

// Button is one button of a message.
type Button struct {
	Label, Value string
	Style        int
}

// File is an attachment.
type File struct {
	Name, MediaType string
	Data            []byte
}

// Embed is Discord's rich embed.
type Embed struct {
	Author struct {
		Name string `json:"name"`
	} `json:"author,omitzero"`
	Title       string       `json:"title,omitempty"`
	Description string       `json:"description,omitempty"`
	Fields      []EmbedField `json:"fields,omitempty"`
	Footer      struct {
		Text string `json:"text"`
	} `json:"footer,omitzero"`
}

// EmbedField is a named value in an Embed.
type EmbedField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

const (
	typeReply         = 19
	typeThreadStarter = 21

	flagSuppressEmbeds = 4
	flagEphemeral      = 64
	flagComponentsV2   = 32768

	componentRow         = 1
	componentButton      = 2
	componentSelect      = 3
	componentTextInput   = 4
	componentTextDisplay = 10
	componentContainer   = 17
	componentLabel       = 18
)

type component struct {
	Type        int         `json:"type"`
	CustomID    string      `json:"custom_id,omitempty"`
	Label       string      `json:"label,omitempty"`
	Description string      `json:"description,omitempty"`
	Content     string      `json:"content,omitempty"`
	Style       int         `json:"style,omitempty"`
	Required    *bool       `json:"required,omitempty"`
	Value       string      `json:"value,omitempty"`
	Values      []string    `json:"values,omitempty"`
	Options     []option    `json:"options,omitempty"`
	Components  []component `json:"components,omitempty"`
	Component   *component  `json:"component,omitempty"`
}

type option struct {
	Label   string `json:"label"`
	Value   string `json:"value"`
	Default bool   `json:"default"`
}

type reference struct {
	MessageID       string `json:"message_id"`
	FailIfNotExists *bool  `json:"fail_if_not_exists,omitempty"`
}

type attachment struct {
	ID          string `json:"id"`
	Filename    string `json:"filename"`
	ContentType string `json:"content_type"`
	Size        int    `json:"size"`
	URL         string `json:"url"`
}

// message marshals as the REST API gives it: without its server or nonce.
type message struct {
	ID           string       `json:"id"`
	Type         int          `json:"type"`
	ChannelID    string       `json:"channel_id"`
	Author       *user        `json:"author"`
	WebhookID    string       `json:"webhook_id,omitempty"`
	Timestamp    time.Time    `json:"timestamp"`
	Flags        int          `json:"flags"`
	Content      string       `json:"content"`
	Mentions     []*user      `json:"mentions"`
	MentionRoles []string     `json:"mention_roles"`
	Attachments  []attachment `json:"attachments"`
	Embeds       []Embed      `json:"embeds"`
	Components   []component  `json:"components"`
	Reference    *reference   `json:"message_reference,omitempty"`
	RepliesTo    *message     `json:"referenced_message,omitempty"`
	Snapshots    []object     `json:"message_snapshots,omitempty"`

	channel   *channel
	files     []File
	revisions []Revision
	deleted   bool
}

func (s *Server) newMessage(c *channel, author *user) *message {
	return &message{
		ID: s.newID(), ChannelID: c.id, Author: author, Timestamp: time.Now(), channel: c,
		Mentions: []*user{}, MentionRoles: []string{}, Attachments: []attachment{}, Embeds: []Embed{}, Components: []component{},
	}
}

// refer copies the other message as it is now, without the one that it refers to in turn.
func (m *message) refer(kind int, to *message) {
	shallow := *to
	shallow.RepliesTo = nil
	m.Type, m.Reference, m.RepliesTo = kind, &reference{MessageID: to.ID}, &shallow
}

func (s *Server) attach(m *message, files []File) {
	m.files = files
	for _, f := range files {
		id := s.newID()
		s.files[id] = f.Data
		m.Attachments = append(m.Attachments, attachment{id, f.Name, f.MediaType, len(f.Data), s.http.URL + "/attachments/" + id + "?hm=signature"})
	}
}

// publish adds a message to its channel and tells the gateway.
func (s *Server) publish(m *message) {
	s.setArchived(m.channel, false)
	m.revise()
	s.messages[m.ID], m.channel.messages = m, append(m.channel.messages, m)
	s.emit("MESSAGE_CREATE", m)
}

func (s *Server) emit(event string, m *message) {
	s.dispatch(m.channel.guild, event, struct {
		*message
		GuildID string `json:"guild_id,omitempty"`
	}{m, m.channel.guildID()})
	s.changed(m.ChannelID)
}

func (m *message) revise() {
	r := Revision{At: time.Now(), Content: m.Content}
	parts := []string{unescape(m.Content)}
	if m.Flags&flagSuppressEmbeds == 0 {
		for _, e := range m.Embeds {
			r.IsCard = true
			parts = append(parts, e.Author.Name, unescape(e.Title), unescape(e.Description))
			for _, field := range e.Fields {
				parts = append(parts, unescape(field.Name), unescape(field.Value))
			}
			parts = append(parts, e.Footer.Text)
		}
	}
	for _, row := range m.Components {
		for _, c := range row.Components {
			if parts = append(parts, c.Content); c.Type == componentButton {
				r.Buttons = append(r.Buttons, Button{c.Label, c.CustomID, c.Style})
			}
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	r.Text = strings.TrimSpace(noWidth.Replace(strings.Join(parts, "\n")))
	m.revisions = append(m.revisions, r)
}

var (
	noWidth = strings.NewReplacer("\u200b", "", "\u200c", "", "\u200d", "", "\u2060", "")
	// verbatim finds, as Discord's client does, escapes and the code in which they do not count.
	verbatim = regexp.MustCompile("(?s)\\\\[^0-9A-Za-z\\s]|```.+?```|`[^`]+`")
)

func unescape(markdown string) string {
	if !strings.Contains(markdown, `\`) {
		return markdown
	}
	return verbatim.ReplaceAllStringFunc(markdown, func(found string) string { return strings.TrimPrefix(found, `\`) })
}

func (m *message) view() Message {
	view := Message{
		ID: m.ID, Channel: m.ChannelID, From: m.Author.ID, Files: m.files,
		Revision: m.revisions[len(m.revisions)-1], Revisions: slices.Clip(m.revisions),
	}
	if m.Reference != nil {
		view.ReplyTo = m.Reference.MessageID
	}
	return view
}

func views(messages []*message, keep func(*message) bool) []Message {
	var list []Message
	for _, m := range messages {
		if keep(m) {
			list = append(list, m.view())
		}
	}
	return list
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
