// Package eval measures how often a model does what a file of prompts expects of it.
package eval

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
)

// File is a list of cases.
type File struct {
	Path  string
	Cases []*Case
}

// Case is one message that starts a thread, and what should come of it.
type Case struct {
	Line   int
	Prompt string

	channel      mention
	tools        []mention
	expectations []expectation
}

// mention is something that the configuration must have, and where the file names it.
type mention struct {
	name string
	line int
}

// Load reads a file. Its mistakes come back together, as config.Problems.
func Load(path string) (*File, error) {
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	var document, another yaml.Node
	stream := yaml.NewDecoder(strings.NewReader(text))
	for _, node := range []*yaml.Node{&document, &another} {
		if err := stream.Decode(node); err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("%s: invalid YAML: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
	}
	r, file := &reader{path: path}, &File{Path: path}
	switch {
	case another.Kind != 0:
		r.fail(another.Line, "a second YAML document starts here; remove the --- line")
	case document.Kind == 0 || document.Content[0].Kind != yaml.SequenceNode || len(document.Content[0].Content) == 0:
		r.fail(max(document.Line, 1), "the file must be a list of cases, each starting with `- prompt:`")
	default:
		for _, node := range document.Content[0].Content {
			file.Cases = append(file.Cases, r.readCase(follow(node)))
		}
	}
	return file, r.err()
}

// Check finds the tools and channels that do not exist. A misspelled not_tool would always hold.
func (f *File) Check(settings bot.Settings, catalog *agent.Catalog) error {
	r := &reader{path: f.Path}
	for _, c := range f.Cases {
		if _, known := settings.Channels[c.channel.name]; c.channel.name != "" && !known {
			r.fail(c.channel.line, "channel: %s is not under channels in the configuration", c.channel.name)
		}
		for _, wanted := range c.tools {
			if !slices.ContainsFunc(catalog.Tools, func(tool *agent.Tool) bool { return tool.ID.Matches(wanted.name) }) {
				r.fail(wanted.line, "no tool matches %s; `countersign tools` lists them, and says which servers are down", wanted.name)
			}
		}
	}
	return r.err()
}

type reader struct {
	path     string
	problems config.Problems
}

func (r *reader) fail(line int, format string, args ...any) {
	r.problems = append(r.problems, config.Problem{Source: r.path, Line: line, Text: fmt.Sprintf(format, args...)})
}

func (r *reader) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b config.Problem) int { return a.Line - b.Line })
	return r.problems
}

var caseKeys = []string{"prompt", "channel", "tool", "not_tool", "arguments", "arguments_contain", "answer_contains", "answer_lacks"}

func (r *reader) readCase(node *yaml.Node) *Case {
	c, fields := &Case{Line: node.Line}, r.fields(node)
	if fields["prompt"] == nil {
		r.fail(node.Line, "a case needs a prompt, written as `- prompt: text`")
	} else {
		c.Prompt = r.text("prompt", fields["prompt"])
	}
	if channel := fields["channel"]; channel != nil {
		c.channel = mention{r.text("channel", channel), channel.Line}
	}
	expect := func(e expectation) { c.expectations = append(c.expectations, e) }

	tools := r.texts("tool", fields["tool"])
	for _, tool := range tools {
		if tool.name == noTool {
			expect(callsNothing())
		} else {
			expect(calls(tool.name))
			c.tools = append(c.tools, tool)
		}
	}
	for _, key := range []string{"arguments", "arguments_contain"} {
		switch wanted := fields[key]; {
		case wanted == nil:
		case len(tools) != 1 || len(c.tools) != 1:
			r.fail(wanted.Line, "%s: needs tool to name exactly one tool", key)
		case wanted.Kind != yaml.MappingNode:
			r.fail(wanted.Line, "%s: must hold names with values, such as {amount: 30}", key)
		default:
			expect(passes(tools[0].name, wanted, key == "arguments_contain"))
		}
	}
	for _, tool := range r.texts("not_tool", fields["not_tool"]) {
		expect(calls(tool.name).negated("does not call " + tool.name))
		c.tools = append(c.tools, tool)
	}
	for _, text := range r.texts("answer_contains", fields["answer_contains"]) {
		expect(answerContains(text.name))
	}
	for _, text := range r.texts("answer_lacks", fields["answer_lacks"]) {
		expect(answerContains(text.name).negated(fmt.Sprintf("answer lacks %q", text.name)))
	}
	if len(c.expectations) == 0 {
		expect(expectation{"finishes", func(*Record) bool { return true }})
	}
	return c
}

func (r *reader) fields(node *yaml.Node) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	if node.Kind != yaml.MappingNode {
		return fields
	}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key := pair[0]; {
		case !slices.Contains(caseKeys, key.Value):
			r.fail(key.Line, "%s: unknown key; the choices are %s", key.Value, strings.Join(caseKeys, ", "))
		case fields[key.Value] != nil:
			r.fail(key.Line, "%s: is set twice in this case", key.Value)
		default:
			fields[key.Value] = follow(pair[1])
		}
	}
	return fields
}

func (r *reader) text(key string, node *yaml.Node) string {
	switch {
	case node.Style&yaml.TaggedStyle != 0: // YAML would drop the "!sales" of `prompt: !sales call me`
		r.fail(node.Line, "%s: put a value that starts with ! in quotes", key)
	case node.Kind != yaml.ScalarNode || strings.TrimSpace(node.Value) == "":
		r.fail(node.Line, "%s: must be some text; put it in quotes if it holds special characters", key)
	}
	return node.Value
}

// texts reads one text or a list of them. node may be nil.
func (r *reader) texts(key string, node *yaml.Node) (all []mention) {
	if node == nil {
		return nil
	}
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items = node.Content
	}
	for _, item := range items {
		all = append(all, mention{r.text(key, follow(item)), item.Line})
	}
	return all
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}
