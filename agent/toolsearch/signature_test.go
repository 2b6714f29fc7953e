package toolsearch

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func described(schema string) string {
	return New([]Tool{{Name: "f", Schema: json.RawMessage(schema)}}).Answer("f")
}

func TestSignatureOfEachKindOfParameter(t *testing.T) {
	for property, want := range map[string]string{
		`true`:                                                             `any`,
		`{"type":["string","null"]}`:                                       `string|null`,
		`{"type":"boolean","default":false}`:                               `bool=false`,
		`{"enum":["a", 1],"default":"a"}`:                                  `"a"|1="a"`,
		`{"type":"string","format":"date"}`:                                `string(date)`,
		`{"type":"string","pattern":"^\\d$"}`:                              `string(/^\d$/)`,
		`{"type":"integer","minimum":1,"maximum":9007199254740991}`:        `int(1..)`,
		`{"type":"integer","default":12345678901234567890}`:                `int=12345678901234567890`,
		`{"type":"array","items":{"enum":["a","b"]}}`:                      `("a"|"b")[]`,
		`{"type":"array","prefixItems":[{"type":"number"},{"const":"m"}]}`: `[number, "m"]`,
		`{"type":"object","additionalProperties":{"type":"number"}}`:       `{[key]:number}`,
		`{"additionalProperties":false,"properties":{"a b":{}}}`:           `{"a b"?:any}`,
		`{"properties":{"a":{},"z":{}},"required":["z"]}`:                  `{z:any, a?:any}`,
		`{"anyOf":[{"type":"string"},{"$ref":"#/definitions/a~1b"}]}`:      `string|number`,
		`{"allOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`:      `{a?:any}&{b?:any}`,
		`{"$ref":"#/$defs/node"}`:                                          `{next?:…}`,
		`{"$ref":"#/$defs/node/properties/next"}`:                          `{next?:…}`,
		`{"$ref":"#/definitions/a~1b"}`:                                    `number /*In cents*/`,
		`{"$ref":"other.json#/$defs/node"}`:                                `any`,
		`{"type":"string","description":"Two\n  lines.","default":null}`:   `string /*Two lines*/`,
	} {
		got := described(`{"properties":{"p":` + property + `},"required":["p"],
			"$defs":{"node":{"properties":{"next":{"$ref":"#/$defs/node"}}}},
			"definitions":{"a/b":{"type":"number","description":"In cents"}}}`)
		if got != "f(p:"+want+")" {
			t.Errorf("%s:\n got %s\nwant f(p:%s)", property, got, want)
		}
	}
}

func TestSignatureOfUnusualRoots(t *testing.T) {
	for schema, want := range map[string]string{
		``:             `f()`,
		`{"broken`:     `f()`,
		`{"$ref":"#"}`: `f(...…)`,
		`{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`:                    `f(...{a?:any}|{b?:any})`,
		`{"properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`: `f(...{a?:any, b?:any}&({a}|{b}))`,
	} {
		if got := described(schema); got != want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

func TestHugeSchemaIsCappedAndKeepsRequiredParameters(t *testing.T) {
	var properties strings.Builder
	for n := range 1000 {
		fmt.Fprintf(&properties, `"p%d":{"type":"string","description":%q},`, n, strings.Repeat("é", 300))
	}
	got := described(`{"properties":{` + properties.String() + `"z":{"type":"number"}},"required":["z"]}`)
	if len(got) > fullSignature+len("f()") || !utf8.ValidString(got) ||
		!strings.HasPrefix(got, "f(z:number, ") || !strings.HasSuffix(got, " more parameters)") {
		t.Errorf("%d bytes: %s", len(got), got)
	}
}

func TestReferencesThatMultiplyAreCutShort(t *testing.T) {
	var definitions strings.Builder
	for n := range 60 {
		fmt.Fprintf(&definitions, `"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]},`, n, n+1)
	}
	got := described(`{"properties":{"p":{"$ref":"#/$defs/d0"}},"$defs":{` + definitions.String() + `"d60":{"type":"string"}}}`)
	if len(got) > fullSignature+len("f()") || !strings.HasPrefix(got, "f(p?:string") {
		t.Errorf("got %s", got)
	}
}
