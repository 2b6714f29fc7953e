package openai

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

const maxSchemaBytes = 64 << 10

func withTools(tools ...*agent.Tool) agent.Request {
	return agent.Request{Messages: hello.Messages, Tools: tools}
}

func TestSchemasAreRepaired(t *testing.T) {
	root := func(properties string) string { return `{"type":"object","properties":{` + properties + `}}` }
	for name, c := range map[string]struct{ schema, want string }{
		"no properties":       {`{"$schema":"x", "type": "object"}`, root("")},
		"no schema":           {``, `{"properties":{},"type":"object"}`},
		"order and numbers":   {root(`"z":{"maximum":12345678901234567890},"$ref":{"type":"string"}`), root(`"z":{"maximum":12345678901234567890},"$ref":{"type":"string"}`)},
		"array without items": {root(`"a":{"type":["array","null"]}`), root(`"a":{"type":["array","null"],"items":{}}`)},
		"a tuple":             {root(`"a":{"prefixItems":[{"type":"string"},{"type":"number"}],"items":false}`), root(`"a":{"items":{"anyOf":[{"type":"string"},{"type":"number"}]},"type":"array"}`)},
		"a free object":       {root(`"a":{"type":"object"},"b":true`), root(`"a":{"type":"object","properties":{},"additionalProperties":true},"b":{}`)},
		"nested oneOf":        {root(`"a":{"oneOf":[{"enum":["x"]},{"type":"array"}]}`), root(`"a":{"anyOf":[{"enum":["x"],"type":"string"},{"type":"array","items":{}}]}`)},
		"a foreign reference": {root(`"a":{"$ref":"other.json"}`), root(`"a":{}`)},
		"a reference": {
			`{"type":"object","properties":{"a":{"description":"mine","$ref":"#/$defs/a.b~1c"}},"$defs":{"a.b/c":{"type":"string","description":"its"}}}`,
			root(`"a":{"description":"mine","type":"string"}`),
		},
		"recursion": {
			`{"$ref":"#/$defs/n","$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}}}`,
			root(`"next":{"type":"object","properties":{},"additionalProperties":true}`),
		},
		"allOf at the root": {
			`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}],"not":{}}`,
			`{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`,
		},
		"a union at the root": {
			`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":2}},"required":["k"]}]}`,
			`{"properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}},"required":["k"],"type":"object"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, ok)
			ask(t, connect(t, server, Options{}), withTools(tool("s", "t", c.schema)))
			if got := string(wantRequests(t, server, 1)[0].Tools[0].Parameters); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestGeminiGetsNoTypeListsOrAdditionalProperties(t *testing.T) {
	model, err := New(Options{Model: "m", BaseURL: "https://" + geminiHost + "/v1beta/openai/"})
	if err != nil {
		t.Fatal(err)
	}
	got := string(model.begin(withTools(tool("s", "t", `{"properties":{"a":{"type":["null","object"]}},"additionalProperties":false}`))).encodeChat())
	if !strings.Contains(got, `{"properties":{"a":{"type":"object","properties":{}}},"type":"object"}}`) {
		t.Errorf("got %s", got)
	}
}

func TestReferencesThatMultiplyAreCutShort(t *testing.T) {
	var definitions []string
	for level := range 20 {
		var properties []string
		for i := range 10 {
			properties = append(properties, fmt.Sprintf(`"p%d":{"$ref":"#/$defs/d%d"}`, i, level+1))
		}
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"type":"object","properties":{%s}}`, level, strings.Join(properties, ",")))
	}
	schema := `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(definitions, ",") + `}}`
	got := string(connect(t, serve(t, ok), Options{}).begin(withTools(tool("s", "t", schema))).encodeChat())
	if len(got) > maxSchemaBytes || !strings.Contains(got, `"p9"`) {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestAToolBeyondRepairIsLeftOutAndLoggedOnce(t *testing.T) {
	log, logged := captureLog()
	server := serve(t, ok)
	model := connect(t, server, Options{Log: log})
	broken := []*agent.Tool{
		tool("s", "text", `{"type":"string"}`), tool("s", "cut", `{"type":`), tool("s", "a b", ``),
		tool("s", "huge", `{"description":"`+strings.Repeat("x", maxSchemaBytes)+`"}`),
	}
	ask(t, model, withTools(broken...))
	ask(t, model, withTools(append(broken, tool("s", "good", ""))...))
	if got := wantRequests(t, server, 2)[1].ToolNames(); !slices.Equal(got, []string{"s__good"}) {
		t.Errorf("offered %q", got)
	}
	for _, tool := range broken {
		if count := strings.Count(logged.String(), string(tool.ID)); count != 1 {
			t.Errorf("%s is logged %d times", tool.ID, count)
		}
	}
}

func TestTooManyToolsAreTakenFromTheLargestServer(t *testing.T) {
	var tools []*agent.Tool
	for i := range 150 {
		tools = append(tools, tool("big", fmt.Sprintf("t%03d", i), ""))
	}
	tools = append(tools, tool("small", "a", ""), tool("small", "b", ""))
	log, logged := captureLog()
	server := serve(t, ok)
	model := connect(t, server, Options{Log: log})
	ask(t, model, withTools(tools...))
	ask(t, model, withTools(tools...))
	names := wantRequests(t, server, 3)[2].ToolNames()
	if len(names) != wire.MaxTools || !slices.Equal(names[125:], []string{"big__t125", "small__a", "small__b"}) {
		t.Errorf("offered %q", names)
	}
	if strings.Count(logged.String(), "big.t149") != 1 {
		t.Errorf("logged %s", logged)
	}
}

func TestTheCacheForgetsToolsThatAreGone(t *testing.T) {
	cache := connect(t, serve(t, ok), Options{}).endpoint.Tools
	repaired := func(tool *agent.Tool) *wire.Tool { return cache.Offer([]*agent.Tool{tool}, false)[0] }
	kept := tool("s", "kept", "")
	first, gone := repaired(kept), weak.Make(repaired(tool("s", "gone", "")))
	for deadline := time.Now().Add(time.Minute); gone.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the cache still has the tool")
		}
	}
	if repaired(kept) != first {
		t.Error("a tool in use was repaired again")
	}
}
