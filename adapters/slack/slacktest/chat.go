package slacktest

import (
	"encoding/json"
	"regexp"
	"slices"
	"unicode/utf8"
)

const (
	maxMarkdown   = 12000
	maxText       = 40000
	maxUpdateText = 4000
	maxBlocks     = 50
)

// readContent checks and renders the text, markdown_text and blocks of a call.
func (s *Server) readContent(p params) (*content, error) {
	c := &content{users: s.users, text: p["text"]}
	if markdown := p["markdown_text"]; markdown != "" {
		if p["text"] != "" || p["blocks"] != "" {
			return nil, refusal("markdown_text_conflict")
		}
		if utf8.RuneCountInString(markdown) > maxMarkdown {
			return nil, refusal("msg_too_long")
		}
		c.addMarkdown(markdown)
		c.text, c.blocks, c.richOnly = markdown, richText(markdown), true
		return c, nil
	}
	if utf8.RuneCountInString(c.text) > maxText {
		c.text = string([]rune(c.text)[:maxText])
	}
	c.scan(c.text, p.isSet("link_names") || p["parse"] == "full")
	var blocks []block
	if p["blocks"] != "" && json.Unmarshal([]byte(p["blocks"]), &blocks) != nil {
		return nil, refusal("invalid_blocks_format")
	}
	if len(blocks) == 0 {
		if c.text == "" {
			return nil, refusal("no_text")
		}
		c.lines, c.richOnly = []string{entities.Replace(c.text)}, true
		return c, nil
	}
	if !c.addBlocks(blocks, maxBlocks) {
		return nil, refusal("invalid_blocks")
	}
	if utf8.RuneCountInString(c.revision().Text) > maxBlocksText {
		return nil, refusal("msg_blocks_too_long")
	}
	c.blocks = json.RawMessage(p["blocks"])
	c.richOnly = !slices.ContainsFunc(c.Blocks, func(kind string) bool { return kind != "rich_text" && kind != "markdown" })
	return c, nil
}

func (s *Server) writableChannel(id string) (*channel, error) {
	if u := s.users[id]; u != nil {
		return s.directChannel(u), nil
	}
	c, err := s.joinedChannel(id)
	if err == nil && c.archived {
		return nil, refusal("is_archived")
	}
	return c, err
}

func (s *Server) postMessage(p params) (object, error) {
	channel, err := s.writableChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	c, err := s.readContent(p)
	if err != nil {
		return nil, err
	}
	// A reply to a root that is gone lands in the channel, and the answer is still "ok".
	m := s.add(channel, channel.root(p["thread_ts"]), BotUserID)
	m.noUnfurls = p.isOff("unfurl_links") && p.isOff("unfurl_media")
	s.fill(m, c)
	m.tag(p["metadata"])
	s.announce(m, "")
	return s.describe(m), nil
}

func (s *Server) update(p params) (object, error) {
	m, err := s.ownMessage(p, "cant_update_message")
	if err != nil {
		return nil, err
	}
	if m.streamIsOpen() {
		return nil, refusal("streaming_state_conflict")
	}
	if len(p["text"]) > maxUpdateText {
		return nil, refusal("msg_too_long")
	}
	c, err := s.readContent(p)
	if err != nil {
		return nil, err
	}
	onlyLayout := len(c.Blocks) > 0 && !slices.ContainsFunc(c.Blocks, func(kind string) bool { return kind != "section" && kind != "context" })
	if m.richOnly && m.blocks != nil && onlyLayout {
		return nil, refusal("block_mismatch")
	}
	if p["parse"] != "none" {
		c.scan(p["text"], true)
	}
	s.fill(m, c)
	m.tag(p["metadata"])
	s.announceChange(m)
	return s.describe(m), nil
}

func (s *Server) delete(p params) (object, error) {
	m, err := s.ownMessage(p, "cant_delete_message")
	if err != nil {
		return nil, err
	}
	s.remove(m)
	return object{"channel": m.Channel, "ts": m.TS}, nil
}

func (s *Server) postEphemeral(p params) (object, error) {
	channel, err := s.writableChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	if s.users[p["user"]] == nil || !channel.has(p["user"]) {
		return nil, refusal("user_not_in_channel")
	}
	c, err := s.readContent(p)
	if err != nil {
		return nil, err
	}
	thread := channel.top
	if p["thread_ts"] != "" {
		thread = nil
		if root := channel.root(p["thread_ts"]); root != nil && root.replyCount() > 0 {
			thread = root.replies
		}
	}
	if thread != nil {
		thread.ephemerals = append(thread.ephemerals, Ephemeral{To: p["user"], Text: c.revision().Text})
		thread.changed.notify()
	}
	return object{"message_ts": s.newTS()}, nil
}

func (s *Server) ownMessage(p params, notOurs refusal) (*message, error) {
	channel, err := s.writableChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	if channel.id != p["channel"] {
		return nil, refusal("channel_not_found")
	}
	m := channel.messages[p["ts"]]
	if m == nil {
		return nil, refusal("message_not_found")
	}
	if m.From != BotUserID {
		return nil, notOurs
	}
	return m, nil
}

func (s *Server) fill(m *message, c *content) {
	m.text, m.blocks, m.richOnly = c.text, c.blocks, c.richOnly
	s.report(m, c)
	m.show(c.revision())
}

func (s *Server) describe(m *message) object {
	return object{"channel": m.Channel, "ts": m.TS, "message": s.wire(m)}
}

var metadataType = regexp.MustCompile(`^[\w-]+$`)

// tag sets a message's metadata. Like Slack, it drops what it dislikes and does not fail.
func (m *message) tag(metadata string) {
	var parsed struct {
		Type    string                     `json:"event_type"`
		Payload map[string]json.RawMessage `json:"event_payload"`
	}
	if metadata != "" && json.Unmarshal([]byte(metadata), &parsed) == nil && metadataType.MatchString(parsed.Type) && parsed.Payload != nil {
		m.metadata = json.RawMessage(metadata)
	}
}
