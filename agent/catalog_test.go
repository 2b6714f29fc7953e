package agent

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func toolWith(t testing.TB, schema string) *Tool {
	t.Helper()
	tool, err := newTool(Server{Name: "s"}, ToolSpec{Name: "t", Schema: json.RawMessage(schema)})
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func TestModelNamesAreUniquePortableAndStable(t *testing.T) {
	long := strings.Repeat("n", 70)
	servers := map[string][]string{
		"Team Wiki (EU)": {"list", "a.b", "a_b", long, long + "2"},
		"tracker":        {"list", "a.b", "a_b", "x__y"},
		"tracker__x":     {"y"},
		"日本":             {"検索"},
	}
	registry, portable := NewRegistry(), regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)
	for name, tools := range servers {
		server := Server{Name: name}
		for _, tool := range tools {
			server.Tools = append(server.Tools, ToolSpec{Name: tool})
		}
		if err := registry.Set(server); err != nil {
			t.Fatal(err)
		}
	}
	for server, tools := range servers {
		for _, name := range tools {
			found := registry.Catalog().Tool(modelName(server, name))
			if found == nil || found.Server != server || found.Name != name || !portable.MatchString(found.ModelName) {
				t.Errorf("%s.%s resolves to %+v", server, name, found)
			}
		}
	}
	if got := modelName("shop", "issue_refund"); got != "shop__issue_refund" {
		t.Errorf("a plain name became %s", got)
	}
}

func TestBrokenSchemaHidesOnlyItsTool(t *testing.T) {
	registry := NewRegistry()
	err := registry.Set(Server{Name: "s", Tools: []ToolSpec{
		{Name: "broken", Schema: json.RawMessage(`{"type":"nonsense"}`)},
		{Name: "outside", Schema: json.RawMessage(`{"$ref":"file:///nowhere/schema.json"}`)},
		{Name: "lookahead", Schema: json.RawMessage(`{"properties":{"mail":{"pattern":"^(?!\\.)x"}}}`)},
		{Name: "fine"},
	}})
	if tools := registry.Catalog().Tools; len(tools) != 2 || !strings.Contains(err.Error(), "s.broken") || !strings.Contains(err.Error(), "s.outside") {
		t.Fatalf("%d tools, error %v", len(tools), err)
	}
}

func TestValidationNamesTheArgument(t *testing.T) {
	tool := toolWith(t, `{"type":"object","required":["amount"],"$defs":{"item":{"properties":{"sku":{"type":"string"}}}},
		"properties":{"amount":{"type":"number","maximum":9007199254740992},"purge":{"type":"boolean"},"items":{"items":{"$ref":"#/$defs/item"}}}}`)
	for text, want := range map[string]string{
		`{"amount":5,"other":1}`:             "",
		`{}`:                                 "missing property 'amount'",
		`{"amount":"5"}`:                     "amount: got string, want number",
		`{"amount":9007199254740993}`:        "amount: maximum",
		`{"amount":5,"PURGE":true}`:          `PURGE: must be spelled "purge"`,
		`{"amount":5,"items":[{"Sku":"x"}]}`: `items.0.Sku: must be spelled "sku"`,
	} {
		err := tool.Validate(mustParse(t, text))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestToolPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"files.move_file": true, "*": true, "files.*": true, "*.move_*": true, "f*e*e": true, "files.move_file*": true,
		"files.move": false, "files": false, "*.move": false, "files.move_file*e": false, "": false, "files.move?file": false,
	} {
		if got := ToolID("files.move_file").Matches(pattern); got != want {
			t.Errorf("%q: got %t", pattern, got)
		}
	}
}
