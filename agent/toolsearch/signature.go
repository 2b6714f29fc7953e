package toolsearch

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// detail is how much of a schema a signature shows.
type detail struct {
	depth   int // levels of objects spelled out
	notes   int // bytes of each parameter's description
	choices int // bytes of each enum
}

// details run from the fullest to the barest. A signature takes the first that fits.
var details = []detail{{6, 400, 1500}, {5, 120, 600}, {4, 60, 300}, {4, 0, 300}, {2, 0, 120}, {1, 0, 80}}

// maxNodes bounds the work on a schema whose references multiply.
const maxNodes = 2000

// signature writes a schema much as TypeScript would write parameters, in at most limit bytes.
func signature(root schema, details []detail, limit int) string {
	var parameters []string
	for _, d := range details {
		w := writer{root: root, detail: d}
		if parameters = w.parameters(); len(strings.Join(parameters, ", ")) <= limit {
			break
		}
	}
	return "(" + joinWithin(parameters, ", ", limit, "parameters") + ")"
}

type writer struct {
	detail
	root      schema
	expanding []string // the references being followed
	nodes     int
}

func (w *writer) parameters() []string {
	if w.root.Ref == "" && len(w.root.AnyOf)+len(w.root.OneOf)+len(w.root.AllOf) == 0 {
		return w.properties(w.root, 1)
	}
	return []string{"..." + w.typeOf(w.root, 0)}
}

func (w *writer) properties(s schema, depth int) []string {
	var out []string
	for _, name := range s.propertyNames() {
		p := s.Properties[name]
		text := name
		if strings.ContainsFunc(name, unicode.IsSpace) {
			text = strconv.Quote(name)
		}
		if !slices.Contains(s.Required, name) {
			text += "?"
		}
		text += ":" + w.typeOf(p, depth)
		if p.Default != nil && string(p.Default) != "null" {
			text += "=" + clip(literal(p.Default), w.choices)
		}
		note := strings.TrimSuffix(oneLine(cmp.Or(p.Description, w.root.resolve(p.Ref).Description)), ".")
		if w.notes > 0 && !restates(note, name) {
			text += " /*" + clip(note, w.notes) + "*/"
		}
		out = append(out, text)
	}
	return out
}

// restates reports whether a note, such as "The order ID", says no more than the name.
func restates(note, name string) bool {
	known := words(name)
	for word := range strings.FieldsSeq(strings.ToLower(note)) {
		if word != "the" && word != "a" && !slices.Contains(known, word) {
			return false
		}
	}
	return true
}

func (w *writer) typeOf(s schema, depth int) string {
	if w.nodes++; w.nodes > maxNodes {
		return "…"
	}
	var parts []string
	if own := w.ownType(s, depth); own != "" {
		parts = append(parts, own)
	}
	if s.Ref != "" {
		parts = append(parts, w.reference(s.Ref, depth))
	}
	for _, part := range s.AllOf {
		parts = append(parts, w.typeOf(part, depth))
	}
	if alternatives := w.typesOf(slices.Concat(s.AnyOf, s.OneOf), depth); len(alternatives) > 0 {
		parts = append(parts, strings.Join(slices.Compact(alternatives), "|"))
	}
	if len(parts) > 1 {
		for n := range parts {
			parts[n] = grouped(parts[n])
		}
	}
	return cmp.Or(strings.Join(parts, "&"), "any")
}

func (w *writer) typesOf(schemas []schema, depth int) []string {
	types := make([]string, len(schemas))
	for n, s := range schemas {
		types[n] = w.typeOf(s, depth)
	}
	return types
}

func (w *writer) reference(ref string, depth int) string {
	if slices.Contains(w.expanding, ref) {
		return "…"
	}
	w.expanding = append(w.expanding, ref)
	defer func() { w.expanding = w.expanding[:len(w.expanding)-1] }()
	return w.typeOf(w.root.resolve(ref), depth)
}

// ownType is what s says without its references and combinations.
func (w *writer) ownType(s schema, depth int) string {
	if s.Const != nil {
		s.Enum = []json.RawMessage{s.Const}
	}
	var types []string
	for _, choice := range s.Enum {
		types = append(types, literal(choice))
	}
	if len(types) > 0 {
		return joinWithin(types, "|", w.choices, "values")
	}
	if s.Type == nil && (s.Properties != nil || s.Required != nil) {
		s.Type = typeNames{"object"}
	}
	for _, name := range s.Type {
		switch name {
		case "object":
			name = w.object(s, depth)
		case "array":
			name = w.array(s, depth)
		case "integer":
			name = "int" + bounds(s)
		case "number":
			name += bounds(s)
		case "boolean":
			name = "bool"
		case "string":
			if s.Format != "" {
				name += "(" + oneLine(s.Format) + ")"
			} else if s.Pattern != "" && len(s.Pattern) <= w.notes {
				name += "(/" + s.Pattern + "/)"
			}
		}
		types = append(types, name)
	}
	return strings.Join(types, "|")
}

func (w *writer) object(s schema, depth int) string {
	switch {
	case len(s.Properties) > 0 && depth >= w.depth:
		return "{…}"
	case len(s.Properties) > 0:
		return "{" + strings.Join(w.properties(s, depth+1), ", ") + "}"
	case len(s.Required) > 0:
		return "{" + strings.Join(s.Required, ", ") + "}"
	case s.Values != nil:
		if values := w.typeOf(*s.Values, depth+1); values != "any" {
			return "{[key]:" + values + "}"
		}
	}
	return "object"
}

func (w *writer) array(s schema, depth int) string {
	if len(s.PrefixItems) > 0 {
		return "[" + strings.Join(w.typesOf(s.PrefixItems, depth), ", ") + "]"
	}
	if s.Items == nil {
		return "any[]"
	}
	return grouped(w.typeOf(*s.Items, depth)) + "[]"
}

// grouped brackets a type that has an operator outside all braces.
func grouped(text string) string {
	open := 0
	for _, r := range text {
		switch {
		case r == '{':
			open++
		case r == '}':
			open--
		case open == 0 && (r == '|' || r == '&'):
			return "(" + text + ")"
		}
	}
	return text
}

func bounds(s schema) string {
	// Schema generators write JavaScript's largest integer to mean no bound.
	const unbounded = "9007199254740991"
	low, high := s.Minimum, s.Maximum
	if low == "-"+unbounded {
		low = ""
	}
	if high == unbounded {
		high = ""
	}
	if low == "" && high == "" {
		return ""
	}
	return "(" + string(low) + ".." + string(high) + ")"
}
