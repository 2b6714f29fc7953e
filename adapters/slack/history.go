package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// History reads a thread's root and its latest messages from before one of them.
func (p *Platform) History(ctx context.Context, place agent.Place, before bot.MessageID, limit int) ([]bot.PastMessage, error) {
	if place.Thread == "" || limit <= 0 {
		return nil, nil
	}
	var past []bot.PastMessage
	var newest string
	for message, err := range p.readMessages(ctx, place, url.Values{"latest": {string(before)}, "limit": {strconv.Itoa(pageLimit)}}) {
		if err != nil {
			return nil, translate(err)
		}
		// Slack gives the root whatever the range, and may repeat it on each page.
		if message.TS <= newest || message.TS == string(before) || message.Subtype == "tombstone" {
			continue
		}
		newest = message.TS
		if past = append(past, message.past()); len(past) > limit {
			past = slices.Delete(past, 1, 2)
		}
	}
	return past, nil
}

func (m storedMessage) past() bot.PastMessage {
	past := bot.PastMessage{At: parseTS(m.TS)}
	text := decodeText(m.Text, "").text
	if m.BotID == "" && m.User != "" {
		past.From = person(m.User)
	} else {
		// An app's text is only a stand-in for its blocks. A person's says the same as theirs.
		past.Name, text = cmp.Or(m.Username, m.BotProfile.Name, m.BotID), cmp.Or(m.Blocks.text(), text)
	}
	lines := []string{text, m.Attachments.text()}
	for _, f := range m.Files {
		lines = append(lines, "[file: "+cmp.Or(f.Name, f.ID)+"]")
	}
	past.Text = joinLines(lines...)
	return past
}

// node is any part of a message's blocks or attachments: a string, a list or an object.
type node struct {
	literal string
	list    []node
	object  *nodeObject
}

// nodeObject has the fields that hold readable text, whatever the type, so new types are read too.
type nodeObject struct {
	Type string `json:"type"`

	Pretext  node `json:"pretext"`
	Author   node `json:"author_name"`
	Title    node `json:"title"`
	Text     node `json:"text"`
	Value    node `json:"value"`
	Fields   node `json:"fields"`
	Elements node `json:"elements"`
	Rows     node `json:"rows"`
	Blocks   node `json:"blocks"`
	Footer   node `json:"footer"`
	AltText  node `json:"alt_text"`
	Fallback node `json:"fallback"`

	URL       string `json:"url"`
	TitleLink string `json:"title_link"`
	UserID    string `json:"user_id"`
	ChannelID string `json:"channel_id"`
	GroupID   string `json:"usergroup_id"`
	Range     string `json:"range"`
	Name      string `json:"name"`
}

// UnmarshalJSON never fails: a part of an unexpected shape just has no text.
func (n *node) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		_ = json.Unmarshal(data, &n.literal)
	case '[':
		_ = json.Unmarshal(data, &n.list)
	case '{':
		_ = json.Unmarshal(data, &n.object)
	}
	return nil
}

func (n node) text() string {
	switch {
	case n.object != nil:
		return n.object.text()
	case n.list != nil:
		return joinLines(n.texts()...)
	}
	return decodeText(n.literal, "").text
}

func (n node) texts() []string {
	texts := make([]string, len(n.list))
	for i, item := range n.list {
		texts[i] = item.text()
	}
	return texts
}

func (o *nodeObject) text() string {
	switch o.Type {
	case "text", "raw_text", "plain_text", "markdown":
		return o.Text.literal
	case "rich_text_section", "rich_text_preformatted", "rich_text_quote":
		return strings.Join(o.Elements.texts(), "")
	case "link", "button":
		if o.URL == "" {
			return ""
		}
		return readToken(o.URL, o.Text.text())
	case "user", "usergroup", "broadcast":
		return "@" + o.UserID + o.GroupID + o.Range
	case "channel":
		return "#" + o.ChannelID
	case "emoji":
		return ":" + o.Name + ":"
	}
	lines := []string{o.Pretext.text(), o.Author.text(), o.Title.text(), o.TitleLink, o.Text.text(), o.Value.text(), o.Fields.text(), o.Elements.text()}
	for _, row := range o.Rows.list {
		lines = append(lines, strings.Join(row.texts(), " | "))
	}
	return cmp.Or(joinLines(append(lines, o.Blocks.text(), o.AltText.text(), o.Footer.text())...), o.Fallback.text())
}

func joinLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
