package slack

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// mentionBreaker is a zero-width space. Unlike "&lt;", it looks the same in code as in prose, so
// safety does not depend on our agreeing with Slack about where code begins.
const mentionBreaker = "\u200b"

// lookahead is the most bytes after "<" or "@" that decide whether it starts a mention.
const lookahead = len("everyone ")

var (
	// harmlessBang is the "<!" of HTML and XML.
	harmlessBang = regexp.MustCompile(`(?i)^!([-\[ ]|doctype)`)
	channelLink  = regexp.MustCompile(`^#[A-Z]`)
	broadcast    = regexp.MustCompile(`(?i)^(here|channel|everyone|group)([^a-z0-9]|$)`)
)

// escapeMarkdown defuses everything that could notify someone, and changes nothing else.
func escapeMarkdown(markdown string) string { return escape(markdown, false) }

// escapeGrowing escapes as much of an unfinished text as later text cannot change.
func escapeGrowing(markdown string) string { return escape(markdown, true) }

func escape(markdown string, growing bool) string {
	if !strings.ContainsAny(markdown, "<@") {
		return markdown
	}
	var escaped strings.Builder
	var code codeSpan
	copied := 0
	for i := 0; i < len(markdown); i++ {
		c := markdown[i]
		if c != '<' && c != '@' {
			i += code.read(markdown[i:]) - 1
			continue
		}
		next := markdown[i+1 : min(i+1+lookahead, len(markdown))]
		if growing && len(next) < lookahead && !strings.ContainsAny(next, " \n") {
			markdown = markdown[:i]
			break
		}
		if c == '<' && startsToken(next) || c == '@' && startsBareMention(markdown[:i], next, code.open()) {
			escaped.WriteString(markdown[copied : i+1])
			escaped.WriteString(mentionBreaker)
			copied = i + 1
		}
	}
	escaped.WriteString(markdown[copied:])
	return escaped.String()
}

func startsToken(next string) bool {
	return strings.HasPrefix(next, "@") || strings.HasPrefix(next, "!") && !harmlessBang.MatchString(next) || channelLink.MatchString(next)
}

// startsBareMention is true of @here and its kind anywhere, and in prose of what may be a group's
// handle. Addresses, URLs, and the decorators and package names in code stay as they are.
func startsBareMention(before, next string, inCode bool) bool {
	previous, _ := utf8.DecodeLastRuneInString(before)
	if previous < utf8.RuneSelf && (unicode.IsLetter(previous) || unicode.IsDigit(previous)) {
		return false
	}
	first, _ := utf8.DecodeRuneInString(next)
	return broadcast.MatchString(next) || !inCode && previous != '/' && (unicode.IsLetter(first) || unicode.IsDigit(first))
}

// codeSpan is the number of backticks that opened the code being read, or 0 in prose.
type codeSpan int

func (c codeSpan) open() bool { return c > 0 }

// read takes one byte or one run of backticks, and returns its length.
func (c *codeSpan) read(text string) int {
	run := 0
	for run < len(text) && text[run] == '`' {
		run++
	}
	switch {
	case run > 0 && !c.open():
		*c = codeSpan(run)
	case run >= int(*c), text[0] == '\n' && *c < 3:
		*c = 0
	}
	return max(run, 1)
}

// shorten cuts text to at most limit characters.
func shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-1]) + "…"
}
