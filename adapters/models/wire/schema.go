package wire

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxSchemaBytes = 64 << 10
	// maxSchemaSteps stops references that multiply before they have filled memory.
	maxSchemaSteps = 10_000
)

// portableSchema rewrites a tool's schema into the subset that providers agree on. The result may
// accept more than the original, which is still what arguments are checked against.
func portableSchema(original string, narrow bool) (string, error) {
	original = cmp.Or(original, "{}")
	if !gjson.Valid(original) {
		return "", errors.New("its schema is not valid JSON")
	}
	document := gjson.Get(original, "@ugly")
	// A schema that is too large with its references written out gets fewer levels of them.
	for _, refDepth := range []int{8, 4, 2, 1} {
		r := rewriter{document: document, narrow: narrow, refDepth: refDepth}
		portable, err := r.root()
		if err != nil {
			return "", err
		}
		if !r.exhausted() && len(portable) <= maxSchemaBytes {
			return portable, nil
		}
	}
	return "", errors.New("its schema is larger than 64 KiB")
}

type rewriter struct {
	document gjson.Result
	narrow   bool
	refDepth int
	// inlining holds the references that are being written out.
	inlining []string
	steps    int
}

func (r *rewriter) exhausted() bool { return r.steps > maxSchemaSteps }

func (r *rewriter) root() (string, error) {
	root := r.rewrite(r.document)
	if types := root.types(); r.document.Type == gjson.False || (len(types) > 0 && !slices.Contains(types, "object")) {
		return "", errors.New("its schema does not describe an object")
	}
	flattenUnion(&root)
	root.remove("enum", "const", "not")
	root.set("type", `"object"`)
	root.setDefault("properties", "{}")
	return root.String(), nil
}

// nested rewrites a schema below the root.
func (r *rewriter) nested(schema gjson.Result) string {
	out := r.rewrite(schema)
	if implied := impliedType(out); implied != "" {
		out.setDefault("type", `"`+implied+`"`)
	}
	types := out.types()
	if r.narrow && len(types) > 0 {
		// "null" is chosen only if there is nothing else.
		types = []string{types[max(slices.IndexFunc(types, func(t string) bool { return t != "null" }), 0)]}
		out.set("type", string(JSON(nil).Quoted(types[0])))
	}
	if slices.Contains(types, "array") {
		out.setDefault("items", "{}")
	}
	if slices.Contains(types, "object") && out.get("properties") == "" {
		out.set("properties", "{}")
		if !r.narrow {
			// Servers that build a grammar would otherwise allow only the empty object.
			out.setDefault("additionalProperties", "true")
		}
	}
	return out.String()
}

func (r *rewriter) rewrite(schema gjson.Result) (out object) {
	r.steps++
	if r.exhausted() {
		return nil
	}
	var parts []object
	var items []string
	for _, m := range parseObject(schema.Raw) {
		value := gjson.Parse(m.json)
		switch m.key {
		case "$ref":
			parts = append(parts, r.inline(value.Str))
		case "allOf":
			for _, part := range value.Array() {
				parts = append(parts, r.rewrite(part))
			}
		case "anyOf", "oneOf": // Ollama drops oneOf
			out.setDefault("anyOf", jsonArray(r.each(value)))
		case "items", "prefixItems":
			if value.Type != gjson.False {
				items = append(items, r.each(value)...)
			}
		case "properties":
			properties := parseObject(m.json)
			for i, property := range properties {
				properties[i].json = r.nested(gjson.Parse(property.json))
			}
			out.set(m.key, properties.String())
		case "additionalProperties":
			if r.narrow {
				continue
			}
			if value.IsObject() {
				m.json = r.nested(value)
			}
			out.set(m.key, m.json)
		case "type", "title", "description", "default", "examples", "enum", "const", "format", "pattern", "required", "nullable",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
			"minLength", "maxLength", "minItems", "maxItems", "uniqueItems":
			out.set(m.key, m.json)
		}
	}
	if len(items) > 0 {
		out.set("items", anyOf(items))
	}
	for _, part := range parts {
		intersect(&out, part)
	}
	return out
}

// each rewrites a list of schemas, or a single one.
func (r *rewriter) each(schemas gjson.Result) (rewritten []string) {
	for _, schema := range schemas.Array() {
		rewritten = append(rewritten, r.nested(schema))
	}
	return rewritten
}

// inline writes out a reference. One that recurs or lies too deep keeps only its type, and one that
// is not a pointer into this document accepts anything.
func (r *rewriter) inline(ref string) (out object) {
	pointer, err := url.PathUnescape(ref)
	if err != nil || (pointer != "#" && !strings.HasPrefix(pointer, "#/")) {
		return nil
	}
	target := r.document
	for _, token := range strings.Split(pointer, "/")[1:] {
		target = target.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(token)))
	}
	if len(r.inlining) >= r.refDepth || slices.Contains(r.inlining, ref) {
		if kind := target.Get("type"); kind.Exists() {
			out.set("type", kind.Raw)
		}
		return out
	}
	r.inlining = append(r.inlining, ref)
	defer func() { r.inlining = r.inlining[:len(r.inlining)-1] }()
	return r.rewrite(target)
}

// intersect adds what part demands to schema. Where both speak, schema's own word stands.
func intersect(schema *object, part object) {
	for _, m := range part {
		switch m.key {
		case "properties":
			properties := parseObject(schema.get(m.key))
			for _, property := range parseObject(m.json) {
				properties.setDefault(property.key, property.json)
			}
			schema.set(m.key, properties.String())
		case "required":
			schema.set(m.key, jsonArray(distinct(append(schema.list(m.key), part.list(m.key)...))))
		default:
			schema.setDefault(m.key, m.json)
		}
	}
}

// flattenUnion gives schema the properties of all its branches, and requires what they all require.
func flattenUnion(schema *object) {
	var names, required []string
	forms := map[string][]string{}
	for i, raw := range schema.list("anyOf") {
		branch := parseObject(raw)
		flattenUnion(&branch)
		for _, property := range parseObject(branch.get("properties")) {
			names = append(names, property.key)
			forms[property.key] = append(forms[property.key], property.json)
		}
		own := branch.list("required")
		if i == 0 {
			required = own
		}
		required = slices.DeleteFunc(required, func(name string) bool { return !slices.Contains(own, name) })
	}
	schema.remove("anyOf")

	var properties object
	for _, name := range distinct(names) {
		properties.set(name, anyOf(forms[name]))
	}
	intersect(schema, object{{"properties", properties.String()}})
	if len(required) > 0 {
		intersect(schema, object{{"required", jsonArray(required)}})
	}
}

func impliedType(schema object) string {
	values := schema.list("enum")
	if constant := schema.get("const"); constant != "" {
		values = append(values, constant)
	}
	switch {
	case schema.get("properties") != "":
		return "object"
	case schema.get("items") != "":
		return "array"
	case len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return value[0] != '"' }):
		return "string"
	}
	return ""
}

func anyOf(schemas []string) string {
	if schemas = distinct(schemas); len(schemas) == 1 {
		return schemas[0]
	}
	return `{"anyOf":` + jsonArray(schemas) + "}"
}
