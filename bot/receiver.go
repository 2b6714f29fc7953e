package bot

import (
	"context"
	"fmt"
	"time"

	"github.com/countersign/countersign/agent"
)

// input is one entry of an inbox.
type input struct {
	At        time.Time       `json:"at"`
	Message   *Incoming       `json:"message,omitempty"`
	Click     *Click          `json:"click,omitempty"`
	SignedIn  *signedIn       `json:"signed_in,omitempty"`
	Schedules *scheduleChange `json:"schedules,omitempty"`
	// Arguments and Reason come from a dialog.
	Arguments *agent.Arguments `json:"arguments,omitempty"`
	Reason    string           `json:"reason,omitempty"`
}

// receiver stores what platforms hand over. It decides nothing: that is for the thread's one writer.
type receiver struct{ *Bot }

func (r receiver) Message(ctx context.Context, message Incoming) error {
	// One byte over the limit is enough for the worker to refuse it.
	if len(message.Text) > maxMessageBytes {
		message.Text = agent.CutText(message.Text, maxMessageBytes+4)
	}
	_, _, isCommand := commandIn(message.Text)
	return r.submit(ctx, Submission{
		Thread: ThreadAt(message.Place), Key: "m:" + string(message.ID), OnlyIfKnown: !message.Addressed,
	}, input{Message: &message}, isCommand)
}

func (r receiver) Click(ctx context.Context, click Click) (*Form, error) {
	button, ok := click.Token.parse()
	if !ok {
		return nil, nil
	}
	if button.action.opensDialog() {
		if form, err := r.openDialog(ctx, click, button); form != nil || err != nil {
			return form, err
		}
	}
	return nil, r.submitClick(ctx, button.thread, input{Click: &click})
}

func (r receiver) submitClick(ctx context.Context, thread ThreadID, in input) error {
	return r.submit(ctx, Submission{Thread: thread, Key: "c:" + in.Click.ID}, in, true)
}

// submit claims the thread in the same step if there is room. A decision is urgent: it needs no slot.
func (r receiver) submit(ctx context.Context, submission Submission, in input, urgent bool) error {
	in.At = time.Now()
	submission.Now, submission.Data = in.At, encode(in)
	if r.platforms[submission.Thread.Platform()] != nil && (r.room() > 0 || urgent && !r.isDraining()) {
		submission.ClaimUntil = in.At.Add(r.options.Lease)
	}
	receipt, err := r.store.Submit(ctx, submission)
	if err != nil {
		return fmt.Errorf("store input for thread %s: %w", submission.Thread, err)
	}
	if receipt.Claimed != nil {
		r.hold(*receipt.Claimed, submission.ClaimUntil)
	} else if receipt.Accepted && submission.ClaimUntil.IsZero() && in.Message != nil && in.Message.Addressed && !r.isDraining() {
		r.sayBusy(*in.Message)
	}
	return nil
}
