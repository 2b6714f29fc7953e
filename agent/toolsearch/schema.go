package toolsearch

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that a signature shows.
type schema struct {
	Ref         string            `json:"$ref"`
	Type        typeNames         `json:"type"`
	Description string            `json:"description"`
	Format      string            `json:"format"`
	Pattern     string            `json:"pattern"`
	Enum        []json.RawMessage `json:"enum"`
	Const       json.RawMessage   `json:"const"`
	Default     json.RawMessage   `json:"default"`
	Minimum     json.Number       `json:"minimum"`
	Maximum     json.Number       `json:"maximum"`
	Properties  map[string]schema `json:"properties"`
	Required    []string          `json:"required"`
	Values      *schema           `json:"additionalProperties"`
	Items       *schema           `json:"items"`
	PrefixItems []schema          `json:"prefixItems"`
	AnyOf       []schema          `json:"anyOf"`
	OneOf       []schema          `json:"oneOf"`
	AllOf       []schema          `json:"allOf"`
	Defs        map[string]schema `json:"$defs"`
	Definitions map[string]schema `json:"definitions"`
}

// typeNames is the "type" keyword, which is a name or a list of names.
type typeNames []string

func (t *typeNames) UnmarshalJSON(data []byte) error {
	for name := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r < 'a' || r > 'z' }) {
		*t = append(*t, name)
	}
	return nil
}

// parseSchema keeps what it understands. The decoder skips a keyword of another shape, such as
// "additionalProperties": false, and carries on; judging schemas is the validator's job.
func parseSchema(raw json.RawMessage) (s schema) {
	_ = json.Unmarshal(raw, &s)
	return s
}

// resolve follows a reference within s. Any other leads to the empty schema.
func (s schema) resolve(ref string) schema {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return schema{}
	}
	for steps = steps[1:]; len(steps) > 0; {
		if steps[0] == "items" && s.Items != nil {
			s, steps = *s.Items, steps[1:]
			continue
		}
		if len(steps) < 2 {
			return schema{}
		}
		s, steps = s.child(steps[0], pointerEscapes.Replace(steps[1])), steps[2:]
	}
	return s
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (s schema) child(keyword, name string) schema {
	switch keyword {
	case "$defs":
		return s.Defs[name]
	case "definitions":
		return s.Definitions[name]
	case "properties":
		return s.Properties[name]
	}
	return schema{}
}

// propertyNames puts the required ones first, so that a cap cuts optional ones.
func (s schema) propertyNames() []string {
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if slices.Contains(s.Required, name) {
			required = append(required, name)
		} else {
			optional = append(optional, name)
		}
	}
	return append(required, optional...)
}

// parameterText is what search knows of a tool's parameters: names, descriptions and choices.
func parameterText(raw json.RawMessage) string {
	s := parseSchema(raw)
	var text []string
	for _, name := range s.propertyNames() {
		p := s.Properties[name]
		text = append(text, name, p.Description)
		for _, choice := range p.Enum {
			text = append(text, string(choice))
		}
	}
	return strings.Join(text, " ")
}

func literal(value json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Compact(&out, value) // it came out of the decoder, so it is valid
	return out.String()
}
