package discord

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const (
	contentLimit = 2000
	// deepestHeading is the last level that Discord draws.
	deepestHeading = 3
)

var markdownParser = goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()

func measure(markdown string) int {
	return utf8.RuneCountInString(layOut(markdown)) + 1 + markLength
}

// layOut rewrites what Discord cannot draw, tables and deep headings, and leaves the rest as it is.
// Pings and unfurls need no escaping: the payload turns them off.
func layOut(markdown string) string {
	mayHoldTable := strings.Contains(markdown, "|") && strings.Contains(markdown, "-")
	if !mayHoldTable && !strings.Contains(markdown, "####") {
		return strings.TrimSpace(markdown)
	}
	source := []byte(markdown)
	var out strings.Builder
	copied := 0
	replace := func(start, end int, with string) {
		if start >= copied {
			out.Write(source[copied:start])
			out.WriteString(with)
			copied = end
		}
	}
	_ = ast.Walk(markdownParser.Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *extast.Table:
			if t, ok := readTable(node, source); ok {
				replace(t.start, t.end, t.layOut())
			}
			return ast.WalkSkipChildren, nil
		case *ast.Heading:
			if node.Level > deepestHeading && node.Lines().Len() > 0 {
				end := bytes.LastIndexByte(source[:node.Lines().At(0).Start], '#') + 1
				replace(end-node.Level+deepestHeading, end, "")
			}
		}
		return ast.WalkContinue, nil
	})
	out.Write(source[copied:])
	return strings.TrimSpace(out.String())
}

// literal escapes text so that Discord shows it as it is. It at most doubles the length.
func literal(text string) string {
	var out strings.Builder
	out.Grow(len(text) + 8)
	// lineStart is true while the line has had only what may come before a list's or a heading's sign.
	lineStart := true
	for i := range len(text) {
		c := text[i]
		var special bool
		switch c {
		case '\\', '*', '~', '`', '|', '[', '<', '@':
			special = true
		case '_':
			special = i == 0 || i+1 == len(text) || !isAlphanumeric(text[i-1]) || !isAlphanumeric(text[i+1])
		case ':': // links and emoji
			special = i+1 == len(text) || text[i+1] != ' '
		case '#', '>', '-', '+', '.':
			special = lineStart
		}
		if special {
			out.WriteByte('\\')
		}
		out.WriteByte(c)
		lineStart = c == '\n' || lineStart && (c == ' ' || c == '\t' || '0' <= c && c <= '9')
	}
	return out.String()
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// fenced shows text in a code block. Discord has no longer fences and no escapes inside one, and trims
// its blank first and last lines. A character of no width parts the backticks and guards the lines.
func fenced(text string) string {
	const guard = "\u200b"
	var out strings.Builder
	out.WriteString("```\n")
	if strings.HasPrefix(text, "\n") {
		out.WriteString(guard)
	}
	backticks := 0
	for i := range len(text) {
		if text[i] != '`' {
			backticks = 0
		} else if backticks++; backticks == 3 {
			out.WriteString(guard)
			backticks = 1
		}
		out.WriteByte(text[i])
	}
	if strings.HasSuffix(text, "\n") {
		out.WriteString(guard)
	}
	out.WriteString("\n```")
	return out.String()
}
