package bot

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/countersign/countersign/agent"
)

func TestNoTwoValuesLookAlike(t *testing.T) {
	for value, want := range map[string]string{
		`"plain <b>text</b>"`: `plain <b>text</b>`,
		`100`:                 `100`,
		`"100"`:               `"100"`,
		`"true"`:              `"true"`,
		`"\"100\""`:           `""100""`,
		`""`:                  `""`,
		`"a "`:                `"a "`,
		`"two\nlines\n"`:      "\"two\nlines\n\"",
		`"C:\\u202e"`:         `C:\u202e`,
		`"C:\u202e"`:          `"C:\u202e"`,
		`" \\u202e"`:          `" \\u202e"`,
		`"a\u200b\u00a0\u3164\ufe0f\udb40\udc41\r"`: `"a\u200b\u00a0\u3164\ufe0f\udb40\udc41\u000d"`,
		"{\"k\u202e\":[1]}":                         "{\n  \"k\\u202e\": [\n    1\n  ]\n}",
	} {
		if got := literalValue(json.RawMessage(value)); got != want {
			t.Errorf("%s is shown as %s, want %s", value, got, want)
		}
	}
}

func TestOddNamesAreShownAsJSON(t *testing.T) {
	arguments, _ := agent.ParseArguments(`{"amount: 5\nnote":900}`)
	if fields := literalFields(arguments); len(fields) != 1 || fields[0].Value != "{\n  \"amount: 5\\nnote\": 900\n}" {
		t.Errorf("got %q", fields)
	}
}

func TestPagesHoldEverythingAndOnlyTheLastHasButtons(t *testing.T) {
	traits := Traits{CardLimit: 500, CardFields: 3, FieldLimit: 120}
	card := Card{Title: "T", Fields: []Field{{"a", "x"}, {"b", strings.Repeat("😀y", 400)}, {"c", "z"}}, Buttons: []Button{{Label: "Approve"}}}
	pages := paginate(card, traits)
	var values strings.Builder
	for i, page := range pages {
		if len(page.Fields) > 3 || (len(page.Buttons) > 0) != (i == len(pages)-1) {
			t.Errorf("page %d is %+v", i, page)
		}
		for _, field := range page.Fields {
			if values.WriteString(field.Value); utf16Length(field.Value) > 120 {
				t.Errorf("%s is too long", field.Name)
			}
		}
	}
	if values.String() != "x"+card.Fields[1].Value+"z" {
		t.Error("the pages lose text")
	}
}
