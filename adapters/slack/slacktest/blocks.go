package slacktest

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

const maxBlocksText = 13000

var (
	entities = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	unseen   = strings.NewReplacer("\u200b", "")
)

// block is any part of Block Kit: a block, an element, an option or a text object.
type block struct {
	Type     string    `json:"type"`
	BlockID  string    `json:"block_id"`
	ActionID string    `json:"action_id"`
	Text     textField `json:"text"`
	Verbatim bool      `json:"verbatim"`
	Fields   []block   `json:"fields"`
	Elements []block   `json:"elements"`
	Value    string    `json:"value"`
	// Style is a string on a button and an object on rich text.
	Style json.RawMessage `json:"style"`

	UserID      string `json:"user_id"`
	ChannelID   string `json:"channel_id"`
	UsergroupID string `json:"usergroup_id"`
	Range       string `json:"range"`
	URL         string `json:"url"`
	Fallback    string `json:"fallback"`

	Label         *block  `json:"label"`
	Hint          *block  `json:"hint"`
	Element       *block  `json:"element"`
	Optional      bool    `json:"optional"`
	Multiline     bool    `json:"multiline"`
	MaxLength     int     `json:"max_length"`
	InitialValue  string  `json:"initial_value"`
	InitialOption *block  `json:"initial_option"`
	Options       []block `json:"options"`
}

// textField is a string in text objects and rich text, and a text object everywhere else.
type textField struct {
	literal string
	object  *block
}

func (t *textField) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.literal)
	}
	return json.Unmarshal(data, &t.object)
}

// content gathers what a message or a view shows, and what it sets off.
type content struct {
	Revision
	users        map[string]*user
	lines        []string
	pings, links []string
	inputs       []Input
	invalid      bool

	text     string
	blocks   json.RawMessage
	richOnly bool
}

func (c *content) revision() Revision {
	r := c.Revision
	r.Text = unseen.Replace(strings.Join(c.lines, "\n"))
	return r
}

func (c *content) require(ok bool) { c.invalid = c.invalid || !ok }

func within(text string, least, most int) bool {
	n := utf8.RuneCountInString(text)
	return least <= n && n <= most
}

func (c *content) addMarkdown(markdown string) {
	c.scan(markdown, true)
	c.lines = append(c.lines, entities.Replace(markdown))
}

// addBlocks reports whether the blocks are valid.
func (c *content) addBlocks(blocks []block, limit int) bool {
	c.require(len(blocks) <= limit)
	ids := map[string]bool{}
	for _, b := range blocks {
		c.require(within(b.BlockID, 0, 255) && (b.BlockID == "" || !ids[b.BlockID]))
		ids[b.BlockID] = true
		c.Blocks = append(c.Blocks, b.Type)
		c.addBlock(b)
	}
	return !c.invalid
}

func (c *content) addBlock(b block) {
	switch b.Type {
	case "divider":
	case "header":
		c.lines = append(c.lines, c.plain(b.Text.object, 150))
	case "markdown":
		c.require(within(b.Text.literal, 1, maxMarkdown))
		c.addMarkdown(b.Text.literal)
	case "section":
		c.require((b.Text.object != nil || len(b.Fields) > 0) && len(b.Fields) <= 10)
		if b.Text.object != nil {
			c.addText(b.Text.object, 3000)
		}
		for _, field := range b.Fields {
			c.addText(&field, 2000)
		}
	case "context":
		c.require(len(b.Elements) > 0 && len(b.Elements) <= 10)
		for _, element := range b.Elements {
			c.addText(&element, 3000)
		}
	case "rich_text":
		c.require(len(b.Elements) > 0)
		for _, part := range b.Elements {
			c.require(strings.HasPrefix(part.Type, "rich_text_"))
			c.lines = append(c.lines, c.rich(part))
		}
	case "actions":
		c.addButtons(b)
	case "input":
		c.addInput(b)
	default:
		c.invalid = true
	}
}

func (c *content) plain(text *block, limit int) string {
	if text == nil {
		c.invalid = true
		return ""
	}
	c.require(text.Type == "plain_text" && within(text.Text.literal, 1, limit))
	return text.Text.literal
}

func (c *content) addText(text *block, limit int) {
	if text.Type != "mrkdwn" {
		c.lines = append(c.lines, c.plain(text, limit))
		return
	}
	c.require(within(text.Text.literal, 1, limit))
	c.scan(text.Text.literal, !text.Verbatim)
	c.lines = append(c.lines, entities.Replace(text.Text.literal))
}

func (c *content) rich(b block) string {
	switch b.Type {
	case "rich_text_section", "rich_text_preformatted", "rich_text_quote", "rich_text_list":
		c.require(len(b.Elements) > 0)
		var text strings.Builder
		for _, element := range b.Elements {
			text.WriteString(c.rich(element))
		}
		return text.String()
	case "text":
		c.require(b.Text.literal != "")
		return b.Text.literal
	case "link":
		c.links = append(c.links, b.URL)
		return cmp.Or(b.Text.literal, b.URL)
	case "user":
		c.Notified = append(c.Notified, b.UserID)
		if u := c.users[b.UserID]; u != nil {
			return "@" + u.name
		}
		return "@" + b.UserID
	case "broadcast", "usergroup":
		c.pings = append(c.pings, b.Range+b.UsergroupID)
		return "@" + b.Range + b.UsergroupID
	case "channel":
		return "#" + b.ChannelID
	case "date":
		return b.Fallback
	}
	c.invalid = true
	return ""
}

func (c *content) addButtons(actions block) {
	c.require(len(actions.Elements) > 0 && len(actions.Elements) <= 25)
	ids := map[string]bool{}
	for _, b := range actions.Elements {
		style := strings.Trim(string(b.Style), `"`)
		c.require(b.Type == "button" && (style == "" || style == "primary" || style == "danger"))
		c.require(within(b.Value, 0, 2000) && within(b.ActionID, 0, 255) && (b.ActionID == "" || !ids[b.ActionID]))
		ids[b.ActionID] = true
		c.Buttons = append(c.Buttons, Button{
			Label: c.plain(b.Text.object, 75), Style: style, Value: b.Value,
			actionID: b.ActionID, blockID: cmp.Or(actions.BlockID, "auto"),
		})
	}
}

func (c *content) addInput(b block) {
	e := b.Element
	if e == nil {
		c.invalid = true
		return
	}
	input := Input{
		Label: c.plain(b.Label, 2000), Value: e.InitialValue, Multiline: e.Multiline, Optional: b.Optional,
		blockID: b.BlockID, actionID: e.ActionID,
	}
	if b.Hint != nil {
		input.Hint = c.plain(b.Hint, 2000)
	}
	c.require(e.Type == "plain_text_input" || e.Type == "static_select" && len(e.Options) > 0 && len(e.Options) <= 100)
	c.require(e.MaxLength <= 3000 && within(e.InitialValue, 0, 3000))
	for _, option := range e.Options {
		c.require(within(option.Value, 1, 150))
		input.Choices = append(input.Choices, c.plain(option.Text.object, 75))
		input.values = append(input.values, option.Value)
		if e.InitialOption != nil && e.InitialOption.Value == option.Value {
			input.Value = input.Choices[len(input.Choices)-1]
		}
	}
	c.require(e.InitialOption == nil || input.Value != "")
	c.inputs = append(c.inputs, input)
}
