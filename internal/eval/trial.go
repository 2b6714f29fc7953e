package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// person is in no group, and has signed in nowhere.
var person = agent.Person{ID: "eval:user", Name: "User"}

// trial is one turn of a new thread, with nobody there to approve anything.
type trial struct {
	*Options
	record  *Record
	channel string
	offer   func(specialist string) *agent.Offer
	talk    *agent.Conversation
}

func (t *trial) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.Settings.Limits.TurnTime)
	defer cancel()
	order, err := bot.OrderFor(t.Settings.Shortcuts, t.Tools.Catalog(), t.record.Prompt)
	if err != nil {
		return err
	}
	t.talk.Hear(agent.Speech{From: person, At: time.Now(), Text: t.record.Prompt, Order: order})
	for {
		for _, call := range slices.Clone(t.talk.Calls) {
			t.settle(ctx, call)
		}
		t.talk.SetTime(time.Now())
		switch step, reason := t.talk.Advance(); step {
		case agent.Rest:
			return nil
		case agent.Halted:
			return errors.New(reason)
		case agent.Ordered, agent.AwaitCalls:
		case agent.Think, agent.Summarize:
			if err := t.think(ctx, step); err != nil {
				return err
			}
		}
	}
}

func (t *trial) think(ctx context.Context, step agent.Step) error {
	offer := t.offer(t.talk.Specialist)
	t.record.ModelCalls++
	reply, err := offer.Model.Stream(ctx, t.talk.Request(offer), func(string) {})
	if errors.Is(err, agent.ErrContextOverflow) && t.talk.Shrink() {
		return nil
	} else if err != nil {
		return err
	}
	spent := agent.Spent{Model: reply.Model, Usage: reply.Usage, Cost: t.Settings.Spending.Prices[reply.Model].Of(reply.Usage)}
	t.record.Cost += float64(spent.Cost) / 1e6
	addUsage(&t.record.Tokens, reply.Usage)
	if step == agent.Summarize {
		t.talk.Summarized(reply, spent)
		return nil
	}
	t.record.Answer, t.record.Specialist = t.Secrets.Scrub(reply.Text), t.talk.Turn.Specialist
	t.talk.Replied(reply, spent)
	t.recordUnreadable(offer)
	if reply.Truncated {
		return errors.New("the model reached its output limit")
	}
	return nil
}

// recordUnreadable notes the calls that the conversation refused at once, such as those with broken JSON.
func (t *trial) recordUnreadable(offer *agent.Offer) {
	entries := t.talk.TakeUnsaved()
	for _, entry := range slices.Backward(entries) {
		if entry.Role != agent.RoleAssistant {
			continue
		}
		for _, call := range entry.Calls {
			if t.talk.Call(call.ID) == nil {
				t.record.Calls = append(t.record.Calls, Call{Tool: idOf(offer, call.Name), Outcome: Invalid})
			}
		}
		return
	}
}

func idOf(offer *agent.Offer, name string) agent.ToolID {
	if tool := offer.Find(name); tool != nil {
		return tool.ID
	}
	return agent.ToolID(name)
}

func (t *trial) settle(ctx context.Context, call *agent.Call) {
	offer := t.offer(call.Specialist)
	if own, _ := t.talk.CarryOut(call, offer); !own {
		t.record.Calls = append(t.record.Calls, Call{idOf(offer, call.Name), call.Arguments, t.gate(ctx, call, offer)})
	}
}

func (t *trial) gate(ctx context.Context, call *agent.Call, offer *agent.Offer) Outcome {
	tool := offer.Find(call.Name)
	if tool == nil {
		t.talk.Refuse(call.ID, fmt.Sprintf("Not run. There is no tool named %q.", call.Name))
		return Invalid
	}
	if err := tool.Validate(call.Arguments); err != nil {
		t.talk.Refuse(call.ID, "Not run. "+err.Error()+offer.Hint(tool))
		return Invalid
	}
	facts := policy.Facts{
		Catalog: t.Tools.Catalog(), Tool: tool, Arguments: call.Arguments, Requester: person.ID, Channel: cmp.Or(t.channel, "eval:eval"),
		Groups: func() ([]string, error) { return nil, nil },
	}
	if tool.ReadOnly {
		facts.InventedURL, _ = t.talk.InventedURL(call.Arguments)
	}
	switch verdict := t.Settings.Policy.Decide(facts); verdict.Action {
	case policy.Allow:
		return t.send(ctx, call, tool.ID)
	case policy.Ask:
		return t.hold(call)
	default:
		t.talk.Refuse(call.ID, "Not run. "+verdict.Reasons[0])
		return Denied
	}
}

// send is the only way to a tool. Whatever the policy said, it sends a call only if the tool is
// read-only now: a server may have changed it since the offer was made.
func (t *trial) send(ctx context.Context, call *agent.Call, id agent.ToolID) Outcome {
	tool := t.Tools.Catalog().ToolByID(id)
	if tool == nil || !tool.ReadOnly {
		return t.hold(call)
	}
	result, err := tool.Runner.Run(ctx, agent.Invocation{ID: call.ID, Tool: tool.Name, Arguments: call.Arguments, Requester: person})
	if err != nil {
		result = agent.Result{Text: "The call failed: " + err.Error(), IsError: true}
	}
	result.Text = t.Secrets.Scrub(result.Text)
	if t.talk.Resolve(call.ID, result); result.IsError {
		return Failed
	}
	return Ran
}

// hold answers with no error, which would invite the model to try another way.
func (t *trial) hold(call *agent.Call) Outcome {
	t.talk.Resolve(call.ID, agent.Result{Text: "The call is waiting for approval and has not run yet. Do not repeat it."})
	return Held
}

func addUsage(sum *agent.Usage, more agent.Usage) {
	sum.Input += more.Input
	sum.CachedInput += more.CachedInput
	sum.CacheWrite += more.CacheWrite
	sum.Output += more.Output
}
