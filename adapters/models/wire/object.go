package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// object is a JSON object that keeps its order, because models write arguments in the order that
// a schema lists them, and its values' bytes, so that large numbers stay exact.
type object []member

type member struct{ key, json string }

// parseObject gives nothing for any other kind of value.
func parseObject(text string) (o object) {
	if value := gjson.Parse(text); value.IsObject() {
		value.ForEach(func(key, value gjson.Result) bool {
			o = append(o, member{key.Str, value.Raw})
			return true
		})
	}
	return o
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

// get returns a value's JSON, or nothing.
func (o object) get(key string) string {
	if i := o.index(key); i >= 0 {
		return o[i].json
	}
	return ""
}

// list returns the JSON of each item under key. A single value counts as one item.
func (o object) list(key string) (items []string) {
	for _, item := range gjson.Parse(o.get(key)).Array() {
		items = append(items, item.Raw)
	}
	return items
}

// types lists the JSON types that a schema names.
func (o object) types() []string {
	types := o.list("type")
	for i := range types {
		types[i] = strings.Trim(types[i], `"`)
	}
	return types
}

func (o *object) set(key, json string) {
	o.setDefault(key, json)
	(*o)[o.index(key)].json = json
}

func (o *object) setDefault(key, json string) {
	if o.index(key) < 0 {
		*o = append(*o, member{key, json})
	}
}

func (o *object) remove(keys ...string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(keys, m.key) })
}

func (o object) String() string {
	text := JSON("{")
	for _, m := range o {
		text = text.Comma().Quoted(m.key).Raw(":").Raw(m.json)
	}
	return string(text.Raw("}"))
}

func jsonArray(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func distinct(items []string) (kept []string) {
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
