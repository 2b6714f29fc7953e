package bot

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// maxReasonLength is the most bytes of a denial's reason that a card shows.
const maxReasonLength = 500

// A platform gives a dialog three seconds, so the replica that got the click opens and checks it from
// a lease-free read. That decides nothing: the thread's holder checks the result again.

// formFor gives the dialog of a waiting request or an open question, as it is for this person. It
// has no inputs if there is none.
func (r receiver) formFor(state *threadState, button button, person agent.PersonID) argumentForm {
	traits := r.platforms[person.Platform()].traits
	if q := state.inquiry(button.request); q != nil && q.Question != nil && q.Outcome == "" && q.For.ID == person {
		if tool, err := agent.FormTool(q.Question.Schema); err == nil {
			form := newArgumentForm(tool, q.Question.Defaults, traits)
			form.answersQuestion = true
			return form
		}
	}
	if request := state.request(button.request); request != nil && request.Status == approval.Waiting {
		if tool := r.options.Tools.Catalog().Tool(state.Talk.Call(request.Call).Name); tool != nil {
			return newArgumentForm(tool, request.Arguments, traits)
		}
	}
	return argumentForm{}
}

// openDialog returns nil if this person gets no dialog. Their click is then stored like any other,
// so that it is refused with its reason and audited.
func (r receiver) openDialog(ctx context.Context, click Click, button button) (*Form, error) {
	state, err := r.peek(ctx, button.thread)
	if err != nil {
		return nil, err
	}
	form := &Form{Token: click.Token, Title: "Answer", Submit: "Send"}
	if button.action != actionAnswer {
		request, now := state.request(button.request), time.Now()
		if request == nil || request.Status != approval.Waiting {
			return nil, nil
		}
		if who, err := r.roster(request.Origin, now.Add(-groupCacheTime)).standing(ctx, click.From, request, now); err != nil || !who.hasSay() {
			return nil, nil //nolint:nilerr // see above
		}
		form.Title, form.Submit = "Edit the request", "Request again"
	}
	if button.action == actionExplain {
		form.Title, form.Submit = "Deny with reason", "Deny"
		form.Fields = []FormField{{ID: "reason", Label: "Reason", Hint: "The requester and the model will read this.", Multiline: true}}
	} else if form.Fields = r.formFor(state, button, click.From).fields(); len(form.Fields) == 0 {
		return nil, nil
	}
	return form, nil
}

func (r receiver) SubmitForm(ctx context.Context, click Click, values []FormValue) ([]FormProblem, error) {
	button, ok := click.Token.parse()
	if !ok || !button.action.opensDialog() || len(values) == 0 {
		return nil, errors.New("the dialog is not one of ours")
	}
	in := input{Click: &click}
	if button.action == actionExplain {
		if in.Reason = strings.TrimSpace(values[0].Value); in.Reason == "" || len(in.Reason) > maxReasonLength {
			return []FormProblem{{values[0].ID, fmt.Sprintf("Give a reason of up to %d bytes.", maxReasonLength)}}, nil
		}
		return nil, r.submitClick(ctx, button.thread, in)
	}
	state, err := r.peek(ctx, button.thread)
	if err != nil {
		return nil, err
	}
	if form := r.formFor(state, button, click.From); len(form.inputs) > 0 {
		arguments, problems := form.read(values)
		if len(problems) > 0 {
			return problems, nil
		}
		in.Arguments = &arguments
	}
	return nil, r.submitClick(ctx, button.thread, in)
}
