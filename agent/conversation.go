package agent

import (
	"slices"
	"time"
)

// State is the part of a Conversation that is not its transcript.
type State struct {
	Turn *Turn `json:"turn,omitempty"`
	// Queue holds what the model has yet to see, oldest first.
	Queue []Pending `json:"queue,omitempty"`
	// Calls are the tool calls that have no outcome yet.
	Calls []*Call `json:"calls,omitempty"`
	// Start is the index of the first transcript entry that the model still sees.
	Start int `json:"start,omitempty"`
	// Summary stands for the entries before Start. Preface is all that the model reads in their place.
	Summary string `json:"summary,omitempty"`
	Preface string `json:"preface,omitempty"`
	// Specialist is who the thread was last handed to.
	Specialist string `json:"specialist,omitempty"`
	// Uncertain lists the tools that had an unknown outcome here.
	Uncertain []ToolID `json:"uncertain,omitempty"`
	Total     Tally    `json:"total,omitzero"`
	// Exposed means that the model has read text that nobody in the thread vouches for.
	Exposed bool `json:"exposed,omitempty"`
}

// Turn is the model's work for one person, from their message to its answer.
type Turn struct {
	For Person `json:"for"`
	// First is the transcript index of the message that began the turn.
	First int   `json:"first,omitempty"`
	Steps int   `json:"steps,omitempty"`
	Spent Tally `json:"spent,omitzero"`
	// Specialist is who made the latest request, and MustCall a tool that the next one has to use.
	Specialist string `json:"specialist,omitempty"`
	MustCall   string `json:"must_call,omitempty"`
	// Repeats counts calls by a digest of their tool, arguments and result.
	Repeats map[string]int `json:"repeats,omitempty"`
	// Halt, once set, ends the turn before its next model request, and says why.
	Halt string `json:"halt,omitempty"`
	// Summarized means that this turn has had its try at a summary.
	Summarized bool `json:"summarized,omitempty"`
	// Squeezed means that the turn's own tool results are cut short to fit the model.
	Squeezed bool `json:"squeezed,omitempty"`
}

// Pending is a person's message, or the late outcome of their call, waiting for a turn of theirs.
type Pending struct {
	For      Person    `json:"for"`
	Messages []Message `json:"messages"`
	Order    *Order    `json:"order,omitempty"`
}

// Order makes sure that a tool is called. With Arguments the model is not asked at all; without, it
// chooses only them. The call still meets the policy.
type Order struct {
	// Tool is a ModelName.
	Tool      string     `json:"tool"`
	Arguments *Arguments `json:"arguments,omitempty"`
}

// Conversation is one thread's dialogue with the model. It is not safe for concurrent use.
type Conversation struct {
	*State
	limits Limits
	// transcript holds the entries from Start on.
	transcript []Message
	unsaved    []Message
	// deadline is not stored, so that neither an approval nor an outage uses up a turn's time.
	deadline time.Time
	now      time.Time
	// summarizing is how many entries the current Summarize step is for.
	summarizing int
}

// Resume continues a conversation from its stored state and its transcript from State.Start on.
func Resume(state *State, transcript []Message, limits Limits) *Conversation {
	for _, call := range state.Calls {
		if call.Phase == CallReading {
			call.Phase = CallProposed
		}
	}
	return &Conversation{State: state, limits: limits, transcript: transcript}
}

// Step is what a Conversation needs next.
type Step int

// The steps.
const (
	// Rest means that there is nothing to do until a person acts.
	Rest Step = iota
	// Think means that the model should get Request, and its answer go to Replied.
	Think
	// Summarize means that the model should get Request, and its answer go to Summarized.
	Summarize
	// Ordered means that an Order has just added to Calls.
	Ordered
	// AwaitCalls means that the turn goes on once its Calls are resolved.
	AwaitCalls
	// Halted means that the turn has just ended at a limit.
	Halted
)

// SetTime tells the conversation what time it is.
func (c *Conversation) SetTime(now time.Time) { c.now = now }

// Advance moves to the next step. It must not be called while the model is answering. With Halted
// comes the reason, for the people in the thread.
func (c *Conversation) Advance() (step Step, reason string) {
	if c.Turn != nil && c.awaitsCalls() {
		if !c.onlyWaitsForPeople() {
			return AwaitCalls, ""
		}
		c.deadline = time.Time{}
		if len(c.Queue) == 0 {
			return Rest, ""
		}
		c.setAsideCalls()
		c.endTurn()
	}
	if c.Turn == nil {
		if len(c.Queue) == 0 {
			return Rest, ""
		}
		c.Turn = &Turn{For: c.Queue[0].For, First: c.end()}
	}
	if c.steer() {
		return Ordered, ""
	}
	if c.deadline.IsZero() {
		c.deadline = c.now.Add(c.limits.TurnTime)
	}
	if reason := c.limitReached(); reason != "" {
		c.endTurn()
		return Halted, reason
	}
	if c.summarizing = c.oldEntries(); c.summarizing > 0 {
		return Summarize, ""
	}
	return Think, ""
}

// steer shows the model whatever is queued for the person whose turn it is, up to the first Order.
// That makes it a new task, so the limits start again.
func (c *Conversation) steer() (ordered bool) {
	var order *Order
	c.Queue = slices.DeleteFunc(c.Queue, func(pending Pending) bool {
		if pending.For.ID != c.Turn.For.ID || order != nil || c.Turn.MustCall != "" {
			return false
		}
		c.record(pending.Messages...)
		c.Turn, c.deadline, order = &Turn{For: pending.For, First: c.Turn.First, Specialist: c.Specialist}, time.Time{}, pending.Order
		return true
	})
	if order == nil {
		return false
	} else if order.Arguments == nil {
		c.Turn.MustCall = order.Tool
		return false
	}
	c.propose(Message{Role: RoleAssistant}, []ToolCall{{Name: order.Tool, Arguments: order.Arguments.String()}})
	return true
}

// RestartClock gives the turn its full time again, after a person has kept it waiting.
func (c *Conversation) RestartClock() { c.deadline = time.Time{} }

// Deadline is when the current turn runs out of time.
func (c *Conversation) Deadline() time.Time { return c.deadline }

// Replied takes the model's answer. Without calls, it ends the turn.
func (c *Conversation) Replied(reply Reply, spent Spent) {
	c.Turn.Steps, c.Turn.MustCall = c.Turn.Steps+1, ""
	c.Turn.Spent.add(spent)
	c.Total.add(spent)
	message := Message{Role: RoleAssistant, Text: reply.Text, Provider: reply.Provider, Spent: &spent}
	if len(reply.Calls) == 0 {
		if reply.Text != "" {
			c.record(message)
		}
		c.endTurn()
		return
	}
	c.propose(message, reply.Calls)
}

// EndTurn gives up the current turn, if there is one. Its calls that have not been decided will not
// run. The others are set aside, and their outcomes arrive in a later turn.
func (c *Conversation) EndTurn() {
	for _, call := range slices.Clone(c.Calls) {
		if call.Phase == CallProposed || call.Phase == CallReading {
			c.Refuse(call.ID, "Interrupted: the turn was stopped before this call gave a result.")
		}
	}
	c.setAsideCalls()
	c.endTurn()
}

// Dismiss starts no turn for what a person has queued. The model will still read it as history, so
// Dismiss must follow EndTurn.
func (c *Conversation) Dismiss(person PersonID) {
	c.Queue = slices.DeleteFunc(c.Queue, func(pending Pending) bool {
		if pending.For.ID == person {
			c.record(pending.Messages...)
		}
		return pending.For.ID == person
	})
}

// TakeUnsaved hands over the transcript entries added since it was last called.
func (c *Conversation) TakeUnsaved() []Message {
	unsaved := c.unsaved
	c.unsaved = nil
	return unsaved
}

// Remembered is how many transcript entries the model still sees.
func (c *Conversation) Remembered() int { return len(c.transcript) }

func (c *Conversation) endTurn() { c.Turn, c.deadline, c.summarizing = nil, time.Time{}, 0 }

func (c *Conversation) end() int { return c.Start + len(c.transcript) }

func (c *Conversation) record(messages ...Message) {
	for _, message := range messages {
		if message.At.IsZero() {
			message.At = c.now.UTC().Truncate(time.Millisecond)
		}
		c.transcript, c.unsaved = append(c.transcript, message), append(c.unsaved, message)
		c.Exposed = c.Exposed || message.Role == RoleTool && !message.FromHarness
	}
}
