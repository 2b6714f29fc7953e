package agent

import (
	"encoding/json"
	"strings"
	"testing"
)

func mustParse(t testing.TB, text string) Arguments {
	t.Helper()
	arguments, err := ParseArguments(text)
	if err != nil {
		t.Fatal(err)
	}
	return arguments
}

func TestArgumentsKeepOrderAndDigits(t *testing.T) {
	for text, want := range map[string]string{
		``:     `{}`,
		`null`: `{}`,
		` { "z" : 1.50 , "a": 9007199254740993 }`: `{"z":1.50,"a":9007199254740993}`,
		`{"s":"\u003cb\u003e \u00e9"}`:            `{"s":"<b> é"}`,
		`{"list":[{"a":null},{"a":true},[]]}`:     `{"list":[{"a":null},{"a":true},[]]}`,
	} {
		if got := mustParse(t, text).String(); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestAmbiguousArgumentsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"amount":1,"amount":900}`:         "repeats",
		`{"amount":1,"Amount":900}`:         "repeats",
		`{"amount":1,"\u0061mount":900}`:    "repeats",
		`{"o":[{"sk":1,"\u017f\u212a":2}]}`: "repeats",
		`{"a":1}{"a":2}`:                    "text after",
		`[1]`:                               "must be a JSON object",
		`{"a":`:                             "unexpected EOF",
		`{"a":1`:                            "unexpected EOF",
		"{\"a\":\"\xff\"}":                  "UTF-8",
		`{"a":1e99999999}`:                  "too large",
		`{"a":` + strings.Repeat("[", 40):   "nesting",
		`{"a":"` + strings.Repeat("x", MaxArgumentBytes) + `"}`: "over the limit",
	} {
		if _, err := ParseArguments(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzFrozenArgumentsSurviveStorage(f *testing.F) {
	for _, seed := range []string{`{"a":"<\u2028>&"}`, `{"n":-0.0e+01,"k":[{}]}`, `{"\ud800":"\ud83d\ude00"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		frozen, err := ParseArguments(text)
		if err != nil {
			return
		}
		stored, err := json.Marshal(frozen)
		var loaded Arguments
		if err != nil || json.Unmarshal(stored, &loaded) != nil || loaded != frozen || mustParse(t, frozen.String()) != frozen {
			t.Fatalf("%s came back as %s (%v)", frozen, loaded, err)
		}
	})
}
