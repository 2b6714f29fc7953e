package slacktest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// wireMessage is a message in an event or in an answer of the Web API.
type wireMessage struct {
	Type        string          `json:"type"`
	Subtype     string          `json:"subtype,omitempty"`
	User        string          `json:"user,omitempty"`
	Team        string          `json:"team,omitempty"`
	BotID       string          `json:"bot_id,omitempty"`
	BotProfile  *wireBot        `json:"bot_profile,omitempty"`
	Text        string          `json:"text"`
	TS          string          `json:"ts"`
	ThreadTS    string          `json:"thread_ts,omitempty"`
	ReplyCount  int             `json:"reply_count,omitempty"`
	Blocks      json.RawMessage `json:"blocks,omitempty"`
	Attachments json.RawMessage `json:"attachments,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	Files       []object        `json:"files,omitempty"`
	Edited      object          `json:"edited,omitempty"`

	Channel     string       `json:"channel,omitempty"`
	ChannelType string       `json:"channel_type,omitempty"`
	EventTS     string       `json:"event_ts,omitempty"`
	DeletedTS   string       `json:"deleted_ts,omitempty"`
	Hidden      bool         `json:"hidden,omitempty"`
	Message     *wireMessage `json:"message,omitempty"`
}

type wireBot struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (s *Server) wire(m *message) *wireMessage {
	w := &wireMessage{
		Type: MessageEvent, Subtype: m.subtype, User: m.From, Text: m.text, TS: m.TS, ThreadTS: m.ThreadTS,
		ReplyCount: m.replyCount(), Blocks: m.blocks, Attachments: m.attachments, Metadata: m.metadata,
	}
	if w.ReplyCount > 0 {
		w.ThreadTS = m.TS
	}
	if u := s.users[m.From]; u != nil {
		w.Team = u.team()
		if u.kind == Bot {
			w.BotID = "B" + u.id[1:]
			w.BotProfile = &wireBot{ID: w.BotID, Name: u.name}
		}
	}
	for _, file := range m.Files {
		if file.Withheld {
			w.Files = append(w.Files, object{"id": file.id, "file_access": "check_file_info"})
		} else {
			w.Files = append(w.Files, s.wireFile(&file))
		}
	}
	return w
}

// event is the message as it was when it was sent. Only message events say what kind of channel it is in.
func (s *Server) event(m *message, kind string) *wireMessage {
	w := s.wire(m)
	w.Type, w.Channel, w.EventTS, w.ThreadTS, w.ReplyCount = kind, m.Channel, m.TS, m.ThreadTS, 0
	if kind == MessageEvent {
		w.ChannelType = m.channel.kind
	}
	return w
}

var userToken = regexp.MustCompile(`<@(\w+)(?:\|[^>]*)?>`)

// richText is the block in which Slack stores typed text and Markdown. Some clients find mentions only there.
func richText(text string) json.RawMessage {
	type element struct {
		Type   string `json:"type"`
		Text   string `json:"text,omitempty"`
		UserID string `json:"user_id,omitempty"`
	}
	elements, from := []element{}, 0
	textUpTo := func(to int) {
		if from < to {
			elements = append(elements, element{Type: "text", Text: entities.Replace(text[from:to])})
		}
	}
	for _, match := range userToken.FindAllStringSubmatchIndex(text, -1) {
		textUpTo(match[0])
		elements, from = append(elements, element{Type: "user", UserID: text[match[2]:match[3]]}), match[1]
	}
	textUpTo(len(text))
	return fmt.Appendf(nil, `[{"type":"rich_text","block_id":"b","elements":[{"type":"rich_text_section","elements":%s}]}]`, encode(elements))
}

func (s *Server) history(p params) (object, error) {
	c, err := s.joinedChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	messages := s.between(p, c.top.messages, nil)
	slices.Reverse(messages)
	return page(p, "messages", messages)
}

func (s *Server) replies(p params) (object, error) {
	c, err := s.joinedChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	root := c.root(p["ts"])
	if root == nil {
		return nil, refusal("thread_not_found")
	}
	return page(p, "messages", s.between(p, s.threadUnder(root).messages, root))
}

// between applies a call's oldest and latest, which never exclude a thread's root.
func (s *Server) between(p params, messages []*message, root *message) []*wireMessage {
	var chosen []*wireMessage
	for _, m := range messages {
		inside := m.TS > p["oldest"] && (p["latest"] == "" || m.TS < p["latest"])
		onEdge := p.isSet("inclusive") && (m.TS == p["oldest"] || m.TS == p["latest"])
		if inside || onEdge || m == root {
			w := s.wire(m)
			if !p.isSet("include_all_metadata") {
				w.Metadata = nil
			}
			chosen = append(chosen, w)
		}
	}
	return chosen
}

func (p params) isSet(name string) bool { return p[name] == "1" || p[name] == "true" }

func (p params) isOff(name string) bool { return p[name] == "0" || p[name] == "false" }
