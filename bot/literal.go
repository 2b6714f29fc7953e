package bot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/countersign/countersign/agent"
)

// maxShownLength is the most characters of arguments that anyone is asked to read and approve.
const maxShownLength = 32_000

// previewLength is how much of a call's arguments and result an Activity shows.
const previewLength = 200

var plainName = regexp.MustCompile(`^[\w.$@-]{1,64}$`)

// literalFields shows arguments so that no two values look alike: an approver reads what will be sent.
func literalFields(arguments agent.Arguments) (fields []Field) {
	for _, member := range arguments.Members() {
		if !plainName.MatchString(member.Name) {
			return []Field{{"all arguments", literalValue(json.RawMessage(arguments.String()))}}
		}
		fields = append(fields, Field{member.Name, literalValue(member.Value)})
	}
	return fields
}

// literalValue shows text bare, unless it could pass for something else. Then it goes in quotes,
// inside which a backslash starts an escape. Everything but text is JSON.
func literalValue(value json.RawMessage) string {
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		var indented bytes.Buffer
		_ = json.Indent(&indented, value, "", "  ") // frozen arguments are valid
		return Visible(indented.String())
	}
	if text != "" && text[0] != '"' && text == strings.TrimSpace(text) && text == Visible(text) && !json.Valid([]byte(text)) {
		return text
	}
	return `"` + Visible(strings.ReplaceAll(text, `\`, `\\`)) + `"`
}

func shownLength(arguments agent.Arguments) (length int) {
	for _, field := range literalFields(arguments) {
		length += len(field.Name) + utf8.RuneCountInString(field.Value)
	}
	return length
}

// Visible escapes the characters that show as nothing or reorder their neighbours.
func Visible(text string) string {
	if !strings.ContainsFunc(text, isInvisible) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !isInvisible(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func isInvisible(r rune) bool {
	const brailleBlank = '\u2800'
	if r < unicode.MaxASCII {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return !unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// oneLine shortens untrusted text to a line of at most limit bytes, plus an ellipsis.
func oneLine(text string, limit int) string {
	head := agent.CutText(text, 4*limit)
	line := Visible(strings.Join(strings.Fields(head), " "))
	if len(line) <= limit && len(head) == len(text) {
		return line
	}
	return agent.CutText(line, limit) + "…"
}
