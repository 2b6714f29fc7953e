package agent

import (
	"crypto/rand"
	"fmt"
	"slices"
)

// Call is a tool call that has no outcome yet.
type Call struct {
	ID CallID `json:"id"`
	// Name is the ModelName that the model asked for.
	Name      string    `json:"name"`
	Arguments Arguments `json:"arguments"`
	Requester Person    `json:"requester"`
	Phase     CallPhase `json:"phase"`
	// Specialist made the call, so their tools bound it. Personal is its Tool's, once that is known.
	Specialist string  `json:"specialist,omitempty"`
	Personal   bool    `json:"personal,omitempty"`
	Events     []Event `json:"events,omitempty"`
	// SetAside means that the turn moved on without the outcome.
	SetAside bool `json:"set_aside,omitempty"`
	// EditedBy is the last person other than the requester to change Arguments.
	EditedBy *Person `json:"edited_by,omitempty"`
	// Note goes before the outcome, to tell the model what happened on the way.
	Note string `json:"note,omitempty"`
	// Provider and ReplyProvider let a late outcome repeat the call as its provider demands.
	Provider      *ProviderFields `json:"provider,omitempty"`
	ReplyProvider *ProviderFields `json:"reply_provider,omitempty"`
}

// CallPhase says whom a Call is waiting for. The Conversation's caller sets it.
type CallPhase string

// The phases of a Call.
const (
	// CallProposed has not been through the policy.
	CallProposed CallPhase = "proposed"
	// CallReading is read-only and may run. It is proposed again after a restart.
	CallReading CallPhase = "reading"
	// CallWaiting needs people to approve it.
	CallWaiting CallPhase = "waiting"
	// CallSigningIn needs the requester to sign in to its server.
	CallSigningIn CallPhase = "signing_in"
	// CallCleared has what the policy demands, and is about to run or running.
	CallCleared CallPhase = "cleared"
)

// Call finds an open call, or returns nil.
func (s *State) Call(id CallID) *Call {
	for _, call := range s.Calls {
		if call.ID == id {
			return call
		}
	}
	return nil
}

// propose records a reply's calls under our own ids, with arguments that are safe to replay.
func (c *Conversation) propose(message Message, proposals []ToolCall) {
	refusals := make([]error, len(proposals))
	for i, proposal := range proposals {
		call := &Call{
			ID: CallID(rand.Text()[:9]), Name: proposal.Name, Requester: c.Turn.For, Phase: CallProposed,
			Specialist: c.Turn.Specialist, Provider: proposal.Provider, ReplyProvider: message.Provider,
		}
		call.Arguments, refusals[i] = ParseArguments(proposal.Arguments)
		message.Calls = append(message.Calls, call.asToolCall(call.ID))
		if call.Name == callByName && refusals[i] == nil {
			refusals[i] = call.unwrap()
		}
		if i >= maxCallsPerReply {
			refusals[i] = fmt.Errorf("one reply may make at most %d calls", maxCallsPerReply)
		}
		c.Calls = append(c.Calls, call)
	}
	c.record(message)
	for i, refusal := range refusals {
		if refusal != nil {
			c.Refuse(message.Calls[i].ID, "Not run: "+refusal.Error()+".")
		}
	}
}

func (call *Call) asToolCall(id CallID) ToolCall {
	// A made-up name is replayed in a form that providers accept.
	name := unportableRunes.ReplaceAllString(call.Name, "_")
	if name = name[:min(len(name), 64)]; name == "" {
		name = "unnamed"
	}
	return ToolCall{ID: id, Name: name, Arguments: call.Arguments.String(), Provider: call.Provider}
}

// Refuse closes a call that gave no result, with the harness's own account of why.
func (c *Conversation) Refuse(id CallID, why string) {
	c.close(id, Message{Text: capResult(why, c.limits.ResultBytes), IsError: true, FromHarness: true})
}

func (c *Conversation) close(id CallID, outcome Message) {
	call := c.Call(id)
	if call == nil {
		return
	}
	c.Calls = slices.DeleteFunc(c.Calls, func(open *Call) bool { return open == call })
	outcome.Role, outcome.CallID, outcome.Text, outcome.Events = RoleTool, id, call.Note+outcome.Text, call.Events
	if !call.SetAside {
		c.record(outcome)
		c.countRepeat(call, outcome)
		return
	}
	// The call already has its stand-in result, and tool output must never pass for a person's
	// words, so the outcome comes with a copy of the call.
	outcome.CallID = CallID(rand.Text()[:9])
	c.Queue = append(c.Queue, Pending{For: call.Requester, Messages: []Message{
		{Role: RoleUser, FromHarness: true, Text: fmt.Sprintf(
			"[Call %s, made for %s, now has an outcome. It is repeated below with that outcome; it was not made twice.]",
			id, call.Requester.ID)},
		{Role: RoleAssistant, Calls: []ToolCall{call.asToolCall(outcome.CallID)}, Provider: call.ReplyProvider},
		outcome,
	}})
}

func (c *Conversation) awaitsCalls() bool {
	return slices.ContainsFunc(c.Calls, func(call *Call) bool { return !call.SetAside })
}

func (c *Conversation) onlyWaitsForPeople() bool {
	return !slices.ContainsFunc(c.Calls, func(call *Call) bool { return !call.SetAside && !call.waitsForPeople() })
}

func (call *Call) waitsForPeople() bool {
	return call.Phase == CallWaiting || call.Phase == CallSigningIn
}

// Parked reports whether the turn can go no further until people decide.
func (c *Conversation) Parked() bool { return c.awaitsCalls() && c.onlyWaitsForPeople() }

// setAsideCalls gives each open call a stand-in result, so that the dialogue can go on.
func (c *Conversation) setAsideCalls() {
	for _, call := range c.Calls {
		if call.SetAside {
			continue
		}
		call.SetAside = true
		c.record(Message{Role: RoleTool, CallID: call.ID, Text: call.standIn(), FromHarness: true})
	}
}

func (call *Call) standIn() string {
	switch call.Phase {
	case CallWaiting:
		return fmt.Sprintf("Call %s is waiting for approval, not run. Only a click on its card approves it; words do not.", call.ID)
	case CallSigningIn:
		return fmt.Sprintf("Call %s is waiting for the person to sign in, not run.", call.ID)
	default:
		return fmt.Sprintf("Call %s is running. Its outcome will follow.", call.ID)
	}
}
