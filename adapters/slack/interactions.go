package slack

import (
	"cmp"
	"context"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// interaction has the fields that we use of block_actions and view_submission.
type interaction struct {
	Type      string `json:"type"`
	TriggerID string `json:"trigger_id"`
	User      struct {
		ID string `json:"id"`
	} `json:"user"`
	Container struct {
		Channel   string `json:"channel_id"`
		MessageTS string `json:"message_ts"`
	} `json:"container"`
	Message struct {
		ThreadTS string `json:"thread_ts"`
	} `json:"message"`
	Actions []struct {
		Value string `json:"value"`
		TS    string `json:"action_ts"`
	} `json:"actions"`
	View submittedView `json:"view"`
}

// origin is a button and where it was. A dialog carries it along, since Slack's submission does not say.
type origin struct {
	Token bot.Token `json:"token"`
	// Channel and Message are empty on the Home tab, and Thread at the top level of a channel.
	Channel string `json:"channel,omitempty"`
	Thread  string `json:"thread,omitempty"`
	Message string `json:"message,omitempty"`
}

func (in *intake) interaction(ctx context.Context, payload []byte, done doneFunc) {
	var i interaction
	var from origin
	switch {
	case !in.decode(payload, &i):
		done(nil, nil)
	case i.Type == "block_actions" && len(i.Actions) > 0:
		from = origin{Token: bot.Token(i.Actions[0].Value), Channel: i.Container.Channel, Message: i.Container.MessageTS}
		if i.Message.ThreadTS != from.Message {
			from.Thread = i.Message.ThreadTS
		}
		in.store(ctx, from.lane(i.User.ID), done, func() (*slack.ViewSubmissionResponse, error) { return nil, in.click(&i, from) })
	case i.Type == "view_submission" && in.decode([]byte(i.View.PrivateMetadata), &from):
		in.store(ctx, from.lane(i.User.ID), done, func() (*slack.ViewSubmissionResponse, error) { return in.submit(&i, from) })
	default:
		done(nil, nil)
	}
}

func (o origin) lane(user string) string {
	return messageKey(cmp.Or(o.Channel, user), cmp.Or(o.Thread, o.Message))
}

func (in *intake) newClick(id, user string, from origin) bot.Click {
	click := bot.Click{ID: id, From: person(user), Token: from.Token, Place: agent.Place{Platform: Name}, Handle: from.Message}
	if from.Channel != "" {
		click.Place = in.knownPlace(from.Channel, from.Thread)
	}
	return click
}

func (in *intake) click(i *interaction, from origin) error {
	form, err := in.receiver.Click(in.ctx, in.newClick(i.User.ID+"-"+i.Actions[0].TS, i.User.ID, from))
	switch {
	case err != nil:
		return err
	case form != nil:
		from.Token = form.Token
		return in.openDialog(in.ctx, i.TriggerID, form, from)
	case from.Channel == "":
		in.refreshHome(i.User.ID)
	}
	return nil
}

func (in *intake) submit(i *interaction, from origin) (*slack.ViewSubmissionResponse, error) {
	values := i.View.values()
	problems, err := in.receiver.SubmitForm(in.ctx, in.newClick(i.View.ID+"-"+i.TriggerID, i.User.ID, from), values)
	switch {
	case err != nil:
		return nil, err
	case len(problems) > 0:
		return showProblems(problems, values), nil
	case from.Channel == "":
		in.refreshHome(i.User.ID)
	}
	return nil, nil
}
