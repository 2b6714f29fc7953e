package config

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills structs from one file's nodes, by their yaml tags. The YAML library's own decoding
// cannot expand variables after parsing, suggest a key, or keep values out of its errors.
type decoder struct {
	*loader
	file string
	// workspace and inputs give placeholders their values.
	workspace string
	inputs    map[string]input

	// places says where each key was set. A key is a path such as "rules[2].when".
	places map[string]place
	// failed holds the keys that have a problem, so that one mistake is reported once.
	failed map[string]bool
	steps  int
}

func (l *loader) newDecoder(file, workspace string) *decoder {
	return &decoder{loader: l, file: file, workspace: workspace, places: map[string]place{}, failed: map[string]bool{}}
}

// rawNode is a value that is decoded later.
type rawNode struct{ *yaml.Node }

// pathList is one path or a list of them.
type pathList []string

func child(key, name string) string { return strings.TrimPrefix(key+"."+name, ".") }
func item(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i+1) }

func parent(key string) string { return key[:max(strings.LastIndexAny(key, ".["), 0)] }

// fail reports a problem at the key, or at the nearest key above it that was written.
func (d *decoder) fail(key, format string, args ...any) {
	if d.failed[key] {
		return
	}
	var at place
	for above := key; above != ""; above = parent(above) {
		if d.failed[above] {
			return
		}
		at = cmp.Or(at, d.places[above])
	}
	d.failed[key] = true
	d.add(cmp.Or(at, place{source: d.file}), cmp.Or(key, "the file")+": "+fmt.Sprintf(format, args...))
}

// has reports whether the key was written, even if its value could not be read.
func (d *decoder) has(key string) bool { return d.places[key] != place{} }

func (d *decoder) decode(node *yaml.Node, target any, key string) {
	d.value(node, reflect.ValueOf(target).Elem(), key)
}

func (d *decoder) value(node *yaml.Node, target reflect.Value, key string) {
	if node = d.follow(node); node == nil {
		return
	}
	if isNull(node) {
		// In these places, leaving something out would allow more than the writer meant.
		if strings.Contains(key, "[") || strings.HasPrefix(key, "access.") || strings.HasSuffix(key, "tools") {
			d.fail(key, "has no value; give it one or remove it")
		}
		return
	}
	switch {
	case target.Type() == reflect.TypeFor[rawNode]():
		target.Set(reflect.ValueOf(rawNode{node}))
	case target.Type() == reflect.TypeFor[JSONObject]():
		if target.SetString(d.jsonOf(rawNode{node}, key, 0)); node.Kind != yaml.MappingNode {
			d.fail(key, "must hold keys with values, each written as `key: value`")
		}
	case target.Kind() == reflect.Struct:
		d.fillStruct(d.entries(node, key), target, key)
	case target.Kind() == reflect.Map:
		d.fillMap(node, target, key)
	case target.Kind() == reflect.Slice:
		d.fillList(node, target, key)
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.value(node, target.Elem(), key)
	case node.Kind != yaml.ScalarNode:
		d.fail(key, `must be a single value; put it in quotes if it starts with { or [, or holds ": "`)
	default:
		d.scalar(node.Value, target, key)
	}
}

// follow resolves an alias. It returns nil once aliases have multiplied beyond any real file.
func (d *decoder) follow(node *yaml.Node) *yaml.Node {
	const maxSteps = 100_000
	if d.steps++; d.steps > maxSteps {
		if d.steps == maxSteps+1 {
			d.add(place{source: d.file}, "the file has more than 100,000 values, counting those that aliases repeat")
		}
		return nil
	}
	return cmp.Or(node.Alias, node)
}

type entry struct {
	name  string
	line  int
	value *yaml.Node
}

// entries lists a mapping's own keys, and then those that it merges in with "<<".
func (d *decoder) entries(node *yaml.Node, key string) (all []entry) {
	seen := map[string]bool{}
	for pending := []*yaml.Node{node}; len(pending) > 0; pending = pending[1:] {
		mapping := d.follow(pending[0])
		if mapping == nil {
			return nil
		}
		if mapping.Kind != yaml.MappingNode {
			d.fail(key, "must hold keys with values, each written as `key: value`")
			return nil
		}
		own := map[string]int{}
		for pair := range slices.Chunk(mapping.Content, 2) {
			name, value := pair[0], pair[1]
			switch {
			case d.follow(name) == nil:
				return nil
			case name.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				pending = append(pending, value.Content...)
			case name.Tag == "!!merge":
				pending = append(pending, value)
			case own[name.Value] > 0:
				d.add(place{d.file, name.Line}, fmt.Sprintf("%s: is already set on line %d; keep one of the two",
					child(key, printable(name.Value)), own[name.Value]))
			case !seen[name.Value]:
				all = append(all, entry{name.Value, name.Line, value})
			}
			own[name.Value], seen[name.Value] = name.Line, true
		}
	}
	return all
}

func (d *decoder) fillStruct(entries []entry, target reflect.Value, key string) {
	var names []string
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name := field.Tag.Get("yaml"); name != "" && name != "-" {
			names, fields[name] = append(names, name), field.Index
		}
	}
	for _, e := range entries {
		at, name := place{d.file, e.line}, printable(e.name)
		index, known := fields[e.name]
		switch {
		case known:
			// An empty value leaves a variable's in force.
			if !isNull(e.value) || !d.has(child(key, name)) {
				d.places[child(key, name)] = at
			}
			d.value(e.value, target.FieldByIndex(index), child(key, name))
		case fields[name] != nil:
			d.add(at, child(key, name)+": must be followed by a colon and a space")
		default:
			d.add(at, child(key, name)+": unknown key; "+suggest(name, names))
		}
	}
}

var keyStart = regexp.MustCompile(`^[^:=\s]{0,40}`)

// printable cuts a key short, since `{api_key:sk-1}` makes the secret a part of it.
func printable(name string) string { return keyStart.FindString(name) }

func (d *decoder) fillMap(node *yaml.Node, target reflect.Value, key string) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, e := range d.entries(node, key) {
		name := e.name
		if isNull(e.value) && target.Type().Elem().Kind() == reflect.String {
			name = printable(name)
			d.add(place{d.file, e.line}, child(key, name)+`: has no value; write NAME: value, or NAME: "" for an empty one`)
			continue
		}
		d.places[child(key, name)] = place{d.file, e.line}
		element := reflect.New(target.Type().Elem()).Elem()
		d.value(e.value, element, child(key, name))
		target.SetMapIndex(reflect.ValueOf(name), element)
	}
}

func (d *decoder) fillList(node *yaml.Node, target reflect.Value, key string) {
	items := node.Content
	if node.Kind == yaml.ScalarNode && target.Type() == reflect.TypeFor[pathList]() {
		items = []*yaml.Node{node}
	} else if node.Kind != yaml.SequenceNode {
		d.fail(key, "must be a list, written as [a, b] or with one `- item` a line")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, node := range items {
		d.places[item(key, i)] = place{d.file, node.Line}
		d.value(node, target.Index(i), item(key, i))
	}
}
