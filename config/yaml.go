package config

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// parseYAML returns nil for a file that is empty or broken.
func (d *decoder) parseYAML(text string) (root *yaml.Node) {
	lines := strings.Split(text, "\n")
	for stream := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		err := stream.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			d.reportSyntax(err.Error(), lines)
			return nil
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			d.add(place{d.file, doc.Line}, "a second YAML document starts here; remove the --- line")
		default:
			root = doc.Content[0]
			d.refuseTags(root, lines)
		}
	}
}

func (d *decoder) reportSyntax(message string, lines []string) {
	at := place{source: d.file}
	if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
		at.line, _ = strconv.Atoi(match[1]) // the library gives no number for the first line
		at.line, message = max(at.line, 1), message[len(match[0]):]
	}
	// The library's line is often the one before the mistake.
	nearby := strings.Join(lines[min(max(at.line-1, 0), len(lines)):min(at.line+1, len(lines))], "\n")
	switch {
	case strings.HasPrefix(message, "unknown anchor"): // it quotes the value, which may be a password
		at.line, message = 0, "an alias has no anchor; put a value that starts with * in quotes"
	case strings.Contains(nearby, "\t"):
		message += "; indent with spaces, not tabs"
	case slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "\u00a0") }):
		message += "; there is a no-break space, as web pages have, so type the spaces again"
	case strings.Contains(nearby, "```"):
		message += "; remove the ``` lines"
	case strings.Contains(nearby, "${") && strings.Contains(message, "expected ','"):
		message += `; inside [ ] or { }, write "${NAME}" in quotes`
	case strings.Contains(message, "escape"), strings.Contains(message, "hexdecimal"):
		message += "; put text with backslashes in single quotes"
	default:
		message += "; check the indentation, and quote values that hold special characters"
	}
	d.add(at, "invalid YAML: "+message)
}

// refuseTags stops YAML from taking the "!" of `when: !args.dry_run` for a tag, which would empty
// or invert the condition. A lone "!" leaves no trace in the node, so the source is checked.
func (d *decoder) refuseTags(node *yaml.Node, lines []string) {
	tagged := node.Style&yaml.TaggedStyle != 0
	loneBang := !tagged && node.Kind == yaml.ScalarNode && node.Line <= len(lines) && startsWithBang(lines[node.Line-1], node.Column)
	if loneBang || (tagged && node.Tag != "!!str") {
		d.add(place{d.file, node.Line}, "put a value that starts with ! in quotes")
	}
	for _, child := range node.Content {
		d.refuseTags(child, lines)
	}
}

func startsWithBang(line string, column int) bool {
	if !strings.Contains(line, "!") {
		return false
	}
	characters := []rune(line)
	return column <= len(characters) && characters[column-1] == '!'
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
