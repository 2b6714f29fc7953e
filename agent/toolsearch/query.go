package toolsearch

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// sense is one thing that a word of a query may mean.
type sense struct {
	terms  []string
	weight float64
}

const synonymWeight = 0.8

//go:embed synonyms.txt
var synonymTable string

// synonyms maps a stem, or two with a space between, to what else it may mean.
var synonyms = sync.OnceValue(func() map[string][]sense {
	table := map[string][]sense{}
	for row := range strings.Lines(synonymTable) {
		if strings.HasPrefix(row, "#") {
			continue
		}
		said, meant, oneWay := strings.Cut(row, ":")
		if !oneWay {
			meant = said
		}
		for word := range strings.FieldsSeq(said) {
			key := strings.Join(stemCache{}.stems(strings.Split(word, "_")), " ")
			table[key] = append(table[key], senses(meant)...)
		}
	}
	return table
})

func senses(phrases string) []sense {
	var out []sense
	for phrase := range strings.FieldsSeq(phrases) {
		out = append(out, sense{stemCache{}.terms(phrase), synonymWeight})
	}
	return out
}

// shapes are values that say what kind of thing they are. Their own words would only mislead.
var shapes = []struct {
	pattern *regexp.Regexp
	means   string
}{
	{regexp.MustCompile(`\S+@\S+\.\w+`), "email"},
	{regexp.MustCompile(`https?://\S+|[\w.-]+\.(com|org|net|io)\b\S*`), "url"},
	{regexp.MustCompile(`\S+\.(png|jpe?g|gif)\b`), "image file"},
	{regexp.MustCompile(`\S*\.[a-z]{2,4}\b`), "file"},
	{regexp.MustCompile(`#\d+`), "number"},
	{regexp.MustCompile(`#[a-z][\w-]*`), "channel"},
}

// question is how a request to read, not to change, begins.
var question = regexp.MustCompile(`(?i)^\s*(what|which|who|when|where|why|how|is|are|was|did|does|do|has|have|any)\b`)

// meanings turns a query into its ideas, each with the senses that it may have.
func meanings(query string) [][]sense {
	var ideas [][]sense
	if question.MatchString(query) {
		ideas = append(ideas, senses("get read list retrieve search"))
	}
	for _, shape := range shapes {
		query = shape.pattern.ReplaceAllLiteralString(query, " "+shape.means+" ")
	}
	said := split(query)
	stems := stemCache{}.stems(said)
	for n, stem := range stems {
		if slices.Contains(stems[:n], stem) {
			continue
		}
		idea := slices.Clone(synonyms()[stem])
		if n+1 < len(stems) {
			idea = append(idea, synonyms()[stem+" "+stems[n+1]]...)
		}
		if !isFiller(said[n]) {
			idea = append(idea, sense{[]string{stem}, 1})
		}
		ideas = append(ideas, idea)
	}
	return ideas
}
