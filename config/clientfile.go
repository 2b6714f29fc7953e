package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// workspaceOf is the project that a file such as .vscode/mcp.json belongs to.
func workspaceOf(path string) string {
	dir := filepath.Dir(path)
	if name := filepath.Base(dir); name == ".vscode" || name == ".cursor" {
		return filepath.Dir(dir)
	}
	return dir
}

// listedServer is a server in another client's file, not yet decoded.
type listedServer struct {
	name, key string
	node      *yaml.Node
}

// clientServers finds the servers in a file of Claude Desktop, VS Code or Cursor. The file's other
// settings are that program's own business.
func (d *decoder) clientServers(text string) []listedServer {
	root := d.parseJSON(text)
	if root == nil {
		return nil
	}
	d.inputs = map[string]input{}
	servers := d.findServers(root, "")
	if len(servers) == 0 {
		d.fail("", `has no MCP servers; they belong under "mcpServers", "servers" or "mcp": {"servers": ...}`)
	}
	return servers
}

func (d *decoder) findServers(section *yaml.Node, key string) (servers []listedServer) {
	for _, e := range d.entries(section, key) {
		sectionKey := child(key, e.name)
		d.places[sectionKey] = place{d.file, e.line}
		switch {
		case isNull(e.value):
		case sectionKey == "mcp":
			servers = append(servers, d.findServers(e.value, sectionKey)...)
		case sectionKey == "mcpServers", sectionKey == "servers", sectionKey == "mcp.servers":
			for _, server := range d.entries(e.value, sectionKey) {
				serverKey := child(sectionKey, server.name)
				d.places[serverKey] = place{d.file, server.line}
				servers = append(servers, listedServer{server.name, serverKey, server.value})
			}
		case sectionKey == "inputs", sectionKey == "mcp.inputs":
			for i, node := range e.value.Content {
				fields := map[string]string{}
				for _, field := range d.entries(node, item(sectionKey, i)) {
					fields[field.name] = field.value.Value
				}
				d.inputs[fields["id"]] = input{fallback: fields["default"], secret: fields["password"] == "true"}
			}
		}
	}
	return servers
}

var (
	otherSpellings = map[string]string{
		"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type",
		"workingDirectory": "cwd", "working_directory": "cwd",
		"disabledTools": "deny_tools", "excludeTools": "deny_tools", "includeTools": "allow_tools",
	}
	// harmlessKeys describe a server or skip that client's own prompts. Ignoring them allows nothing more.
	harmlessKeys = []string{
		"name", "description", "version", "gallery", "dev", "icon", "source", "comment", "_comment", "//",
		"autoApprove", "alwaysAllow", "trust", "watchPaths",
	}
)

// translate turns another client's keys for a server into ours.
func (d *decoder) translate(server listedServer) (ours []entry) {
	for _, e := range d.entries(server.node, server.key) {
		switch {
		case slices.Contains(harmlessKeys, e.name):
		case e.name == "timeout" && e.value.Tag == jsonNumber: // seconds in some clients, milliseconds in others
		case otherSpellings[e.name] != "":
			ours = append(ours, entry{otherSpellings[e.name], e.line, e.value})
		case e.name == "env" && e.value.Kind == yaml.MappingNode:
			ours = append(ours, entry{e.name, e.line, withoutNulls(e.value)})
		default:
			ours = append(ours, e)
		}
	}
	return ours
}

// withoutNulls drops the variables that VS Code would unset.
func withoutNulls(mapping *yaml.Node) *yaml.Node {
	kept := &yaml.Node{Kind: yaml.MappingNode, Line: mapping.Line}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if !isNull(pair[1]) {
			kept.Content = append(kept.Content, pair...)
		}
	}
	return kept
}

const jsonNumber = "!!float"

var jsonErrorPlace = regexp.MustCompile(`line (\d+), column (\d+)`)

// parseJSON reads JSON with comments and trailing commas, as nodes that the decoder can use.
func (d *decoder) parseJSON(text string) *yaml.Node {
	text += "\n" // hujson refuses a comment that the file ends in
	value, err := hujson.Parse([]byte(text))
	if err != nil {
		// The library's message quotes the text it stopped at, which may be a key.
		at, problem := place{source: d.file}, "invalid JSON"
		if match := jsonErrorPlace.FindStringSubmatch(err.Error()); match != nil {
			at.line, _ = strconv.Atoi(match[1])
			problem += " at column " + match[2]
		}
		d.add(at, problem+`; look for a missing comma or bracket, use straight double quotes, and write \ as \\`)
		return nil
	}
	var lineEnds []int
	offset := 0
	for line := range strings.Lines(text) {
		offset += len(line)
		lineEnds = append(lineEnds, offset)
	}
	return jsonNode(value, lineEnds)
}

func jsonNode(value hujson.Value, lineEnds []int) *yaml.Node {
	node := &yaml.Node{Line: sort.SearchInts(lineEnds, value.StartOffset+1) + 1}
	switch value := value.Value.(type) {
	case *hujson.Object:
		node.Kind = yaml.MappingNode
		for _, member := range value.Members {
			node.Content = append(node.Content, jsonNode(member.Name, lineEnds), jsonNode(member.Value, lineEnds))
		}
	case *hujson.Array:
		node.Kind = yaml.SequenceNode
		for _, element := range value.Elements {
			node.Content = append(node.Content, jsonNode(element, lineEnds))
		}
	case hujson.Literal:
		node.Kind, node.Value = yaml.ScalarNode, value.String()
		node.Tag = map[hujson.Kind]string{'n': "!!null", '0': jsonNumber}[value.Kind()]
	}
	return node
}
