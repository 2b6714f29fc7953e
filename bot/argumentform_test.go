package bot

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/agent"
)

func TestEditDialog(t *testing.T) {
	registry := agent.NewRegistry()
	if err := registry.Set(agent.Server{Name: "s", Tools: []agent.ToolSpec{{Name: "t", Schema: json.RawMessage(`{"type":"object","required":["id"],
		"properties":{"id":{"type":"integer"},"note":{"type":"string"},"zip":{"type":["string","null"]},"kind":{"enum":["full","part"]},"rush":{"type":"boolean"}}}`)}}}); err != nil {
		t.Fatal(err)
	}
	const before = `{"id":9007199254740993,"note":" a\r\nb "}`
	arguments, _ := agent.ParseArguments(before)
	for _, c := range []struct {
		fields       int
		label, typed string
		want         string
	}{
		{5, "id", " 7 ", `{"id":7,"note":" a\r\nb "}`},
		{5, "note", "", `{"id":9007199254740993}`},
		{5, "note", "a\nb", "Nothing has been changed"},
		{5, "zip", "01234", `{"id":9007199254740993,"note":" a\r\nb ","zip":"01234"}`},
		{5, "kind", "full", `"kind":"full"}`},
		{5, "rush", "true", `"rush":true}`},
		{5, "id", "", "required"},
		{5, "id", "1.5", "id: got number, want integer"},
		{5, "id", `1,"rush":true`, "plain number"},
		{1, "Arguments, as JSON", `{"id":2}`, `{"id":2}`},
		{1, "Arguments, as JSON", `{"id":2,"ID":3}`, "repeats"},
	} {
		form := newArgumentForm(registry.Catalog().Tools[0], arguments, Traits{FormFields: c.fields, FormValueLimit: 1000})
		var values []FormValue
		for _, field := range form.fields() {
			if field.Label == c.label {
				field.Value = c.typed
			}
			values = append(values, FormValue{field.ID, field.Value})
		}
		edited, problems := form.read(values)
		got := edited.String()
		if problems != nil {
			got = fmt.Sprint(problems)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s = %q gave %s, want %s", c.label, c.typed, got, c.want)
		}
	}
}
