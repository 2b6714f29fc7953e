package toolsearch

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
)

// split cuts prose, snake_case and camelCase into lower-case words, leaving out numbers.
func split(text string) []string {
	var found []string
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		start, afterLower := 0, false
		for at, r := range run {
			if afterLower && unicode.IsUpper(r) {
				found = append(found, strings.ToLower(run[start:at]))
				start = at
			}
			afterLower = unicode.IsLower(r)
		}
		found = append(found, strings.ToLower(run[start:]))
		if start > 0 {
			found = append(found, strings.ToLower(run)) // "GitHub" must also match "github"
		}
	}
	return found
}

func isFiller(word string) bool { return len(word) < 2 || english.IsStopWord(word) }

func words(text string) []string { return slices.DeleteFunc(split(text), isFiller) }

// stemCache spares the stemmer, which would otherwise be most of the cost of indexing.
type stemCache map[string]string

func (c stemCache) terms(text string) []string { return c.stems(words(text)) }

func (c stemCache) stems(words []string) []string {
	stems := make([]string, len(words))
	for n, word := range words {
		stem, ok := c[word]
		if !ok {
			stem = stemOf(word)
			c[word] = stem
		}
		stems[n] = stem
	}
	return stems
}

func stemOf(word string) string {
	// The stemmer leaves the plural of an abbreviation with no vowel, such as "PRs", as it is.
	if len(word) > 2 && !strings.ContainsAny(word, "aeiouy") {
		return strings.TrimSuffix(word, "s")
	}
	return english.Stem(word, true)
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
