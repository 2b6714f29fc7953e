// Package markdown cuts long Markdown into messages.
package markdown

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Part is one message's share of a text.
type Part struct {
	// Opening repeats the fence of a code block that an earlier part began, and Closing ends a code
	// block that is still open. The Body of every part, joined, is the whole text.
	Opening, Body, Closing string
}

// String is what the message shows.
func (p Part) String() string { return p.Opening + p.Body + p.Closing }

// Split cuts text into parts whose measure is within limit. A cut depends only on the text near and
// before it, so the earlier parts of a growing text stay as they are. Blank parts are left out.
func Split(text string, limit int, measure func(string) int) (parts []Part) {
	var open fence
	for text != "" {
		fits := func(length int) bool {
			part, _ := partOf(text[:length], open)
			return measure(part.String()) <= limit
		}
		length := len(text)
		// No character measures less than 1 or takes more than utf8.UTFMax bytes.
		if window := limit * utf8.UTFMax; length > window || !fits(length) {
			length = cutPoint(text, min(length, window), fits)
		}
		part, stillOpen := partOf(text[:length], open)
		if strings.TrimSpace(part.Body) != "" {
			parts = append(parts, part)
		}
		text, open = text[length:], stillOpen
	}
	return parts
}

func partOf(body string, open fence) (Part, fence) {
	part := Part{Body: body}
	if open.marker != "" {
		part.Opening = open.indent + open.marker + open.language + "\n"
	}
	for line := range strings.Lines(body) {
		open = open.after(line)
	}
	if open.marker != "" {
		part.Closing = open.indent + open.marker
		if !strings.HasSuffix(body, "\n") {
			part.Closing = "\n" + part.Closing
		}
	}
	return part, open
}

// cutPoint finds a long start of text that fits and ends at a natural break.
func cutPoint(text string, most int, fits func(int) bool) int {
	most = sort.Search(most, func(length int) bool { return !fits(length + 1) })
	// A longer text can measure less, as when a code block closes, so each candidate is checked.
	for ; most > 1; most = most * 9 / 10 {
		if cut := naturalBreak(text, most); cut > 0 && fits(cut) {
			return cut
		}
	}
	_, size := utf8.DecodeRuneInString(text)
	return size
}

func naturalBreak(text string, most int) int {
	if most >= len(text) {
		return len(text)
	}
	for _, separator := range []string{"\n\n", "\n"} {
		if i := strings.LastIndex(text[:most], separator); i >= most/2 {
			return i + len(separator)
		}
	}
	lineStart := strings.LastIndexByte(text[:most], '\n') + 1
	if i := strings.LastIndexByte(text[:most], ' '); i >= most/2 && canCutLine(text, lineStart, i+1) {
		return i + 1
	}
	for cut := most; cut > max(lineStart, most/2); cut-- {
		if canCutLine(text, lineStart, cut) {
			return cut
		}
	}
	if lineStart > 0 {
		return lineStart
	}
	for !utf8.RuneStart(text[most]) && most > 0 {
		most--
	}
	return most
}

// canCutLine refuses to cut inside what people see as one character, or so that either half of the
// line would be a fence.
func canCutLine(text string, lineStart, cut int) bool {
	if !utf8.RuneStart(text[cut]) {
		return false
	}
	const zeroWidthJoiner = '\u200d'
	before, _ := utf8.DecodeLastRuneInString(text[:cut])
	after, _ := utf8.DecodeRuneInString(text[cut:])
	if before == zeroWidthJoiner || after == zeroWidthJoiner || unicode.In(after, unicode.Mark, unicode.Sk, unicode.Regional_Indicator) {
		return false
	}
	return parseFence(text[lineStart:cut]).marker == "" && !strings.ContainsAny(firstVisible(text[cut:]), "`~")
}

func firstVisible(text string) string {
	text = strings.TrimLeft(text, " \t")
	return text[:min(len(text), 1)]
}
