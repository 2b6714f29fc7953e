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
	// Exposed means that the model has read text that nobody in the thread vouches for.
	Exposed bool `json:"exposed,omitempty"`
}

// Turn is the model's work for one person, from their message to its answer.
type Turn struct {
	For Person `json:"for"`
	// First is the transcript index of the message that began the turn.
	First int `json:"first,omitempty"`
	Steps int `json:"steps,omitempty"`
	// Repeats counts calls by a digest of their tool, arguments and result.
	Repeats map[string]int `json:"repeats,omitempty"`
	// Halt, once set, ends the turn before its next model request, and says why.
	Halt string `json:"halt,omitempty"`
	// Squeezed means that the turn's own tool results are cut short to fit the model.
	Squeezed bool `json:"squeezed,omitempty"`
}

// Pending is a person's message, or the late outcome of their call, waiting for a turn of theirs.
type Pending struct {
	For      Person    `json:"for"`
	Messages []Message `json:"messages"`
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
	// AwaitCalls means that the turn goes on once its Calls are resolved.
	AwaitCalls
	// Halted means that the turn has just ended at a limit.
	Halted
)

// Advance moves to the next step. It must not be called while the model is answering. With Halted
// comes the reason, for the people in the thread.
func (c *Conversation) Advance(now time.Time) (step Step, reason string) {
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
	c.steer()
	if c.deadline.IsZero() {
		c.deadline = now.Add(c.limits.TurnTime)
	}
	if reason := c.limitReached(now); reason != "" {
		c.endTurn()
		return Halted, reason
	}
	c.trim()
	return Think, ""
}

// steer shows the model whatever is queued for the person whose turn it is. That makes it a new
// task, so the limits start again.
func (c *Conversation) steer() {
	c.Queue = slices.DeleteFunc(c.Queue, func(pending Pending) bool {
		if pending.For.ID != c.Turn.For.ID {
			return false
		}
		c.record(pending.Messages...)
		c.Turn, c.deadline = &Turn{For: pending.For, First: c.Turn.First}, time.Time{}
		return true
	})
}

// Deadline is when the current turn runs out of time.
func (c *Conversation) Deadline() time.Time { return c.deadline }

// Replied takes the model's answer. Without calls, it ends the turn.
func (c *Conversation) Replied(reply Reply) {
	c.Turn.Steps++
	message := Message{Role: RoleAssistant, Text: reply.Text, Provider: reply.Provider}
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

// StartOver hides the transcript so far from the model. It must follow EndTurn.
func (c *Conversation) StartOver() {
	c.dropBefore(c.end())
	c.Exposed = false
}

// Forget is StartOver for a caller that also erases the stored transcript.
func (c *Conversation) Forget() {
	c.StartOver()
	c.Start, c.unsaved = 0, nil
}

// TakeUnsaved hands over the transcript entries added since it was last called.
func (c *Conversation) TakeUnsaved() []Message {
	unsaved := c.unsaved
	c.unsaved = nil
	return unsaved
}

// Remembered is how many transcript entries the model still sees.
func (c *Conversation) Remembered() int { return len(c.transcript) }

func (c *Conversation) endTurn() { c.Turn, c.deadline = nil, time.Time{} }

func (c *Conversation) end() int { return c.Start + len(c.transcript) }

func (c *Conversation) record(messages ...Message) {
	c.transcript = append(c.transcript, messages...)
	c.unsaved = append(c.unsaved, messages...)
	for _, message := range messages {
		c.Exposed = c.Exposed || message.Role == RoleTool && !message.FromHarness
	}
}
