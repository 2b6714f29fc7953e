// Package markdowntest makes awkward Markdown for property tests.
package markdowntest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode/utf8"
)

var awkward = []string{
	"plain", "**bold**", "`code`", "é€", "👩‍👩‍👧", "@everyone", "@here", "<@&123>", "<!channel>", "<!subteam^S1>", "<@U1>",
	"a<b", "&amp;", "[link](https://example.com)", "https://example.com/x",
}

// Document is about size bytes of paragraphs, lists, tables and code blocks, full of things that
// could ping. It holds the words w1, w2 and so on, in order, by which a reader can tell that it is whole.
func Document(random *rand.Rand, size int) string {
	var text strings.Builder
	numbered := 0
	words := func(most int) string {
		var line []string
		for range 1 + random.IntN(most) {
			numbered++
			line = append(line, fmt.Sprint("w", numbered), awkward[random.IntN(len(awkward))])
		}
		return strings.Join(line, " ")
	}
	for text.Len() < size {
		switch random.IntN(6) {
		case 0:
			fence := []string{"```", "~~~", "````"}[random.IntN(3)]
			text.WriteString(fence + "go\n")
			for range random.IntN(40) {
				text.WriteString(words(4) + "\n")
			}
			text.WriteString(fence + "\n\n")
		case 1:
			fmt.Fprintf(&text, "| %s | %s |\n|---|---|\n| %s | %s |\n\n", words(1), words(1), words(2), words(2))
		case 2:
			fmt.Fprintf(&text, "- %s\n- %s\n\n", words(5), words(5))
		case 3:
			text.WriteString(strings.Repeat("👩‍👩‍👧", random.IntN(90)) + "\n\n")
		default:
			text.WriteString(words(60) + "\n\n")
		}
	}
	return text.String()
}

// Prefix cuts text at a random character, as a stream does.
func Prefix(random *rand.Rand, text string) string {
	cut := 1 + random.IntN(len(text))
	for cut < len(text) && !utf8.RuneStart(text[cut]) {
		cut++
	}
	return text[:cut]
}

// HasOpenFence reports whether text ends inside a code block.
func HasOpenFence(text string) bool {
	open := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
			continue
		}
		if info := strings.TrimLeft(line, line[:1]); open == "" {
			open = strings.TrimSuffix(line, info)
		} else if info == "" && strings.HasPrefix(line, open) {
			open = ""
		}
	}
	return open != ""
}
