// Package toolsearch lets a model find its way round a catalogue too large to send whole: a short
// listing of what exists, a lexical search, and compact signatures in place of JSON Schema.
package toolsearch

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
)

// Tool is one entry of a catalogue.
type Tool struct {
	Name        string // what the model calls, such as "shop__issue_refund"
	Server      string
	Description string
	Schema      json.RawMessage
}

const serverSeparator = "__"

func (t Tool) shortName() string { return strings.TrimPrefix(t.Name, t.Server+serverSeparator) }

// Index is a searchable catalogue. It is immutable and safe for concurrent use.
type Index struct {
	tools    []Tool
	byName   map[string][]int // lower-case full and short names
	postings map[string][]posting
	listing  string
}

// posting says how well one term describes one tool, from 0 to 1.
type posting struct {
	tool     int32
	strength float32
}

type field int

const (
	nameField field = iota
	descriptionField
	parameterField
	fieldCount
)

// The ranking is BM25F.
var fieldWeights = [fieldCount]float64{nameField: 5, descriptionField: 1, parameterField: 0.4}

const (
	saturation     = 2
	lengthPenalty  = 0.6
	maxIndexedText = 2000 // bytes of each field
	maxQuery       = 2000 // bytes
)

// New indexes tools. It keeps their schemas, which the caller must not change.
func New(tools []Tool) *Index {
	i := &Index{tools: slices.Clone(tools), byName: map[string][]int{}, postings: map[string][]posting{}}
	stems := stemCache{}
	documents := make([][fieldCount][]string, len(tools))
	var meanLength [fieldCount]float64
	for n, tool := range tools {
		for _, name := range slices.Compact([]string{strings.ToLower(tool.Name), strings.ToLower(tool.shortName())}) {
			i.byName[name] = append(i.byName[name], n)
		}
		for f, text := range [fieldCount]string{
			nameField:        tool.Server + " " + tool.shortName(),
			descriptionField: tool.Description,
			parameterField:   parameterText(tool.Schema),
		} {
			documents[n][f] = stems.terms(clip(text, maxIndexedText))
			meanLength[f] += float64(len(documents[n][f])) / float64(len(tools))
		}
	}
	frequency := map[string]float64{}
	for n, document := range documents {
		clear(frequency)
		for f, terms := range document {
			weight := fieldWeights[f] / (1 - lengthPenalty + lengthPenalty*float64(len(terms))/meanLength[f])
			for _, term := range terms {
				frequency[term] += weight
			}
		}
		for term, f := range frequency {
			i.postings[term] = append(i.postings[term], posting{int32(n), float32(f / (f + saturation))})
		}
	}
	i.listing = listing(tools)
	return i
}

// Search returns the positions, among the tools given to New, of at most limit tools that match
// the query, best first. Tools that the query names exactly come before all others.
func (i *Index) Search(query string, limit int) []int {
	query = clip(query, maxQuery)
	scores := i.score(meanings(query))
	for _, n := range i.named(query) {
		scores[n] = math.Inf(1)
	}
	var found []int
	for n, score := range scores {
		if score > 0 {
			found = append(found, n)
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	return found[:min(max(limit, 0), len(found))]
}

// score counts each idea once for each tool, in the sense that suits that tool best.
func (i *Index) score(ideas [][]sense) []float64 {
	scores := make([]float64, len(i.tools))
	best := make([]float64, len(i.tools))
	current := make([]float64, len(i.tools))
	for _, idea := range ideas {
		for _, s := range idea {
			for _, term := range s.terms {
				weight := s.weight * i.rarity(term) / math.Sqrt(float64(len(s.terms)))
				for _, p := range i.postings[term] {
					current[p.tool] += weight * float64(p.strength)
				}
			}
			for _, term := range s.terms {
				for _, p := range i.postings[term] {
					best[p.tool], current[p.tool] = max(best[p.tool], current[p.tool]), 0
				}
			}
		}
		for n := range best {
			scores[n], best[n] = scores[n]+best[n], 0
		}
	}
	return scores
}

func (i *Index) rarity(term string) float64 {
	with := float64(len(i.postings[term]))
	return math.Log(1 + (float64(len(i.tools))-with+0.5)/(with+0.5))
}

// named returns the tools of a query that holds nothing but tool names, and otherwise nil.
func (i *Index) named(query string) []int {
	var found []int
	for name := range strings.FieldsFuncSeq(strings.ToLower(query), separatesNames) {
		tools := i.byName[name]
		if tools == nil {
			return nil
		}
		for _, n := range tools {
			if !slices.Contains(found, n) {
				found = append(found, n)
			}
		}
	}
	return found
}

func separatesNames(r rune) bool { return strings.ContainsRune(", \t\r\n\"'`", r) }
