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

// peekWaiting returns nil unless the request is waiting.
func (r receiver) peekWaiting(ctx context.Context, button button) (*approval.Request, *agent.Tool, error) {
	data, err := r.store.Peek(ctx, button.thread)
	if err != nil {
		return nil, nil, fmt.Errorf("read thread %s: %w", button.thread, err)
	}
	state, err := decodeState(data)
	if err != nil {
		return nil, nil, err
	}
	request := state.request(button.request)
	if request == nil || request.Status != approval.Waiting {
		return nil, nil, nil
	}
	return request, r.options.Tools.Catalog().Tool(state.Talk.Call(request.Call).Name), nil
}

// openDialog returns nil if this person gets no dialog. Their click is then stored like any other,
// so that it is refused with its reason and audited.
func (r receiver) openDialog(ctx context.Context, click Click, button button) (*Form, error) {
	request, tool, err := r.peekWaiting(ctx, button)
	if request == nil {
		return nil, err
	}
	now := time.Now()
	if who, err := r.roster(request.Origin, now.Add(-groupCacheTime)).standing(ctx, click.From, request, now); err != nil || !who.hasSay() {
		return nil, nil //nolint:nilerr // see above
	}
	traits := r.platforms[click.From.Platform()].traits
	if button.action == actionExplain {
		return &Form{Token: click.Token, Title: "Deny with reason", Submit: "Deny", Fields: []FormField{
			{ID: "reason", Label: "Reason", Hint: "The requester and the model will read this.", Multiline: true},
		}}, nil
	}
	if tool == nil {
		return nil, nil
	}
	form := newArgumentForm(tool, request.Arguments, traits)
	if len(form.inputs) == 0 {
		return nil, nil
	}
	return &Form{Token: click.Token, Title: "Edit the request", Submit: "Request again", Fields: form.fields()}, nil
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
	request, tool, err := r.peekWaiting(ctx, button)
	if err != nil {
		return nil, err
	}
	if request != nil && tool != nil {
		arguments, problems := newArgumentForm(tool, request.Arguments, r.platforms[click.From.Platform()].traits).read(values)
		if len(problems) > 0 {
			return problems, nil
		}
		in.Arguments = &arguments
	}
	return nil, r.submitClick(ctx, button.thread, in)
}
