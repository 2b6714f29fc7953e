package slack

import (
	"cmp"
	"strings"
)

var unescape = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")

type typedText struct {
	text                        string
	mentionsBot, mentionsOthers bool
}

// decodeText turns Slack's wire form back into what was typed, less the mentions of botUser.
func decodeText(wire, botUser string) typedText {
	var typed typedText
	var text strings.Builder
	for {
		before, rest, _ := strings.Cut(wire, "<")
		token, after, found := strings.Cut(rest, ">")
		if !found {
			text.WriteString(wire)
			break
		}
		text.WriteString(before)
		wire = after
		target, label, _ := strings.Cut(token, "|")
		if botUser != "" && target == "@"+botUser {
			typed.mentionsBot = true
			if strings.HasSuffix(before, " ") {
				wire = strings.TrimPrefix(wire, " ")
			}
			continue
		}
		if strings.HasPrefix(target, "@") || strings.HasPrefix(target, "!") && !strings.HasPrefix(target, "!date^") {
			typed.mentionsOthers = true
		}
		text.WriteString(readToken(target, label))
	}
	typed.text = strings.TrimSpace(unescape.Replace(text.String()))
	return typed
}

// readToken spells out <target|label>. Where Slack gives no name the id stays, and Destination accepts it.
func readToken(target, label string) string {
	switch {
	case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
		return target[:1] + cmp.Or(label, target[1:])
	case strings.HasPrefix(target, "!date^"):
		return label
	case strings.HasPrefix(target, "!"):
		return "@" + strings.TrimPrefix(cmp.Or(label, strings.TrimPrefix(target[1:], "subteam^")), "@")
	case label == "" || label == target:
		return target
	case target == "http://"+label, target == "mailto:"+label, target == "tel:"+label:
		return label // Slack made the link, as it does even of "notes.md"
	}
	return "[" + label + "](" + target + ")"
}
