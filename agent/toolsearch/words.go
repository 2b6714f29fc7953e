package toolsearch

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
)

// words splits prose, snake_case and camelCase into lower-case words, leaving out numbers, single
// letters and the likes of "the".
func words(text string) []string {
	var found []string
	keep := func(word string) {
		if word = strings.ToLower(word); len(word) > 1 && !english.IsStopWord(word) {
			found = append(found, word)
		}
	}
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		start, afterLower := 0, false
		for at, r := range run {
			if afterLower && unicode.IsUpper(r) {
				keep(run[start:at])
				start = at
			}
			afterLower = unicode.IsLower(r)
		}
		keep(run[start:])
		if start > 0 {
			keep(run) // "GitHub" must also match "github"
		}
	}
	return found
}

// stemCache spares the stemmer, which would otherwise be most of the cost of indexing.
type stemCache map[string]string

func (c stemCache) terms(text string) []string {
	terms := words(text)
	for n, word := range terms {
		stem, ok := c[word]
		if !ok {
			stem = english.Stem(word, true)
			c[word] = stem
		}
		terms[n] = stem
	}
	return terms
}

// clip shortens text to at most limit bytes and an ellipsis.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
