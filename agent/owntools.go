package agent

import (
	"encoding/json"
	"fmt"
	"slices"
)

// The harness's own tools. They touch nothing outside the thread, so they need no gate. No server's
// tool can have one of these names, which have neither "__" nor a suffix.
const (
	searchTools = "search_tools"
	callByName  = "call_tool"
	readResult  = "read_result"
	handOff     = "hand_off"
	withdraw    = "withdraw_request"
)

var (
	callTool = ownTool(callByName, "Call a tool that search_tools has described.",
		`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":true}},"required":["name","arguments"]}`)
	readResultTool = ownTool(readResult, "Read on in a tool result that was cut.",
		`{"type":"object","properties":{"call_id":{"type":"string"},"offset":{"type":"integer"}},"required":["call_id","offset"]}`)
	withdrawTool = ownTool(withdraw, "Withdraw a call of this person's that is waiting, when they no longer want it as it is.",
		`{"type":"object","properties":{"call_id":{"type":"string"}},"required":["call_id"]}`)
)

func ownTool(name, description, schema string) *Tool {
	return &Tool{ToolSpec: ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)}, ID: ToolID(name), ModelName: name}
}

// ownArguments are the arguments of all of the harness's own tools.
type ownArguments struct {
	Query     string          `json:"query"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	CallID    CallID          `json:"call_id"`
	Offset    int             `json:"offset"`
	To        string          `json:"to"`
}

// unwrap makes a call_tool the call that it stands for, so that everything after sees the real tool.
func (call *Call) unwrap() (err error) {
	var wrapper ownArguments
	if json.Unmarshal([]byte(call.Arguments.String()), &wrapper) != nil || wrapper.Name == "" {
		return fmt.Errorf("%s takes a name and an object of arguments", callByName)
	}
	// Some providers cannot describe an open object, and their models send it as a string.
	text := string(wrapper.Arguments)
	_ = json.Unmarshal(wrapper.Arguments, &text)
	call.Name = wrapper.Name
	call.Arguments, err = ParseArguments(text)
	return err
}

// CarryOut deals with a proposed call if it is for one of the harness's own tools. If that withdraws
// a waiting call, the caller must take down its card.
func (c *Conversation) CarryOut(call *Call, offer *Offer) (own bool, withdrawn CallID) {
	if !slices.Contains([]string{searchTools, readResult, handOff, withdraw}, call.Name) {
		return false, ""
	}
	var arguments ownArguments
	if err := json.Unmarshal([]byte(call.Arguments.String()), &arguments); err != nil {
		c.Refuse(call.ID, "Not run. The arguments do not fit the tool's schema.")
		return true, ""
	}
	switch target := c.Call(arguments.CallID); {
	case call.Name == searchTools && offer.index != nil:
		c.confirm(call.ID, offer.index.Answer(arguments.Query))
	case call.Name == readResult:
		c.readOn(call, arguments.CallID, arguments.Offset)
	case call.Name == handOff && slices.Contains(offer.others, arguments.To):
		c.Specialist = arguments.To
		c.confirm(call.ID, fmt.Sprintf("You are now %s, with that specialist's instructions and tools. Carry on.", arguments.To))
	case call.Name == withdraw && target != nil && target.SetAside && target.waitsForPeople() && target.Requester.ID == call.Requester.ID:
		c.Calls = slices.DeleteFunc(c.Calls, func(open *Call) bool { return open == target })
		c.confirm(call.ID, fmt.Sprintf("Call %s is withdrawn and will not run.", target.ID))
		return true, target.ID
	case call.Name == withdraw:
		c.Refuse(call.ID, "Not run. This person has no waiting call with that call_id.")
	default:
		c.Refuse(call.ID, "Not run. That is not on offer here.")
	}
	return true, ""
}

func (c *Conversation) confirm(id CallID, what string) {
	c.close(id, Message{Text: what, FromHarness: true})
}
