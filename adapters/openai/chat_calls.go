package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

const noIndex = -1

// callPiece is one entry of a delta's tool_calls. Any part of it may be missing.
type callPiece struct {
	index               int64
	id, name, arguments string
	extraContent        json.RawMessage
}

func readCallPiece(delta gjson.Result) callPiece {
	piece := callPiece{index: noIndex, id: delta.Get("id").Str, name: delta.Get("function.name").Str}
	if index := delta.Get("index"); index.Type == gjson.Number {
		piece.index = index.Int()
	}
	// String gives an object's own JSON, so arguments may come as either.
	piece.arguments = delta.Get("function.arguments").String()
	if extra := delta.Get("extra_content"); extra.IsObject() {
		piece.extraContent = json.RawMessage(extra.Raw)
	}
	return piece
}

type partialCall struct {
	index        int64
	id, name     string
	arguments    strings.Builder
	extraContent json.RawMessage
}

// callList assembles calls whose indexes and ids may be missing, constant or repeated.
type callList []*partialCall

func (l *callList) add(piece callPiece) {
	call := l.latestFor(piece)
	if call == nil || call.endsBefore(piece) {
		call = &partialCall{index: piece.index}
		*l = append(*l, call)
	}
	call.id, call.name = cmp.Or(call.id, piece.id), cmp.Or(call.name, piece.name)
	call.arguments.WriteString(piece.arguments)
	if piece.extraContent != nil {
		call.extraContent = piece.extraContent
	}
}

// latestFor finds the call that the piece would continue.
func (l callList) latestFor(piece callPiece) (latest *partialCall) {
	for _, call := range slices.Backward(l) {
		if piece.index != noIndex && piece.index != call.index {
			continue
		}
		if piece.id != "" && piece.id == call.id {
			return call
		}
		latest = cmp.Or(latest, call)
	}
	// A signature in a delta of its own may have an index of its own.
	if latest == nil && len(l) > 0 && piece.id == "" && piece.name == "" && piece.arguments == "" {
		return l[len(l)-1]
	}
	return latest
}

// endsBefore reports whether the piece starts another call.
func (c *partialCall) endsBefore(piece callPiece) bool {
	if piece.id != "" && c.id != "" && piece.id != c.id {
		// Some servers make up a new id for every piece of the arguments.
		return piece.name != "" || piece.arguments == "" || c.hasWholeArguments()
	}
	if piece.name == "" || c.name == "" {
		return false
	}
	if piece.name != c.name || (piece.index == noIndex && piece.id == "") {
		return true
	}
	// The same name again is a second call only if the first has no room for these arguments.
	return strings.HasPrefix(piece.arguments, "{") && c.hasWholeArguments()
}

func (c *partialCall) hasWholeArguments() bool { return wire.IsObject(c.arguments.String()) }

func (l callList) finish(origin string) (calls []agent.ToolCall) {
	for _, call := range l {
		arguments := wire.OrPlaceholder(call.arguments.String(), "")
		if call.name == "" && arguments == "" {
			continue
		}
		calls = append(calls, agent.ToolCall{
			Name:      call.name,
			Arguments: cmp.Or(arguments, "{}"),
			Provider:  providerFields{ExtraContent: call.extraContent}.from(origin),
		})
	}
	return calls
}
