package eval

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// noTool is the value of tool that expects no call at all. Every tool's id has a dot.
const noTool = "none"

// expectation is something that should be true of a run that finished.
type expectation struct {
	name  string
	holds func(*Record) bool
}

func (e expectation) negated(name string) expectation {
	return expectation{name, func(record *Record) bool { return !e.holds(record) }}
}

func callsNothing() expectation {
	return expectation{"calls no tool", func(record *Record) bool { return len(record.Calls) == 0 }}
}

func calls(pattern string) expectation {
	return expectation{"calls " + pattern, func(record *Record) bool {
		return slices.ContainsFunc(record.Calls, func(call Call) bool { return call.Tool.Matches(pattern) })
	}}
}

func answerContains(text string) expectation {
	return expectation{fmt.Sprintf("answer contains %q", text), func(record *Record) bool { return containsFold(record.Answer, text) }}
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// passes expects one valid call to have all the wanted arguments.
func passes(pattern string, wanted *yaml.Node, partly bool) expectation {
	var names []string
	for pair := range slices.Chunk(wanted.Content, 2) {
		names = append(names, pair[0].Value)
	}
	name, sameText := "arguments match: ", func(got, want string) bool { return got == want }
	if partly {
		name, sameText = "arguments contain: ", containsFold
	}
	return expectation{name + strings.Join(names, ", "), func(record *Record) bool {
		return slices.ContainsFunc(record.Calls, func(call Call) bool {
			var got any
			decoder := json.NewDecoder(strings.NewReader(call.Arguments.String()))
			decoder.UseNumber()
			return call.Tool.Matches(pattern) && call.Outcome != Invalid && decoder.Decode(&got) == nil && matches(got, wanted, sameText)
		})
	}}
}

// matches compares JSON with YAML as it was written, so that 007 and 2027-01-31 can be strings and
// long numbers keep their digits. An object may have more members than are wanted.
func matches(got any, wanted *yaml.Node, sameText func(got, want string) bool) bool {
	wanted = follow(wanted)
	switch got := got.(type) {
	case map[string]any:
		if wanted.Kind != yaml.MappingNode {
			return false
		}
		for pair := range slices.Chunk(wanted.Content, 2) {
			if !matches(got[pair[0].Value], pair[1], sameText) {
				return false
			}
		}
		return true
	case []any:
		return wanted.Kind == yaml.SequenceNode &&
			slices.EqualFunc(got, wanted.Content, func(got any, wanted *yaml.Node) bool { return matches(got, wanted, sameText) })
	case string:
		return wanted.Kind == yaml.ScalarNode && wanted.Tag != "!!null" && sameText(got, wanted.Value)
	case json.Number:
		number, _ := new(big.Rat).SetString(got.String()) // Arguments hold only numbers that it can read
		want, isNumber := new(big.Rat).SetString(wanted.Value)
		return isNumber && wanted.Tag != "!!str" && number.Cmp(want) == 0
	case bool:
		return wanted.Tag == "!!bool" && strings.EqualFold(wanted.Value, fmt.Sprint(got))
	}
	return wanted.Tag == "!!null"
}
