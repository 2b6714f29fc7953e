package slack

import (
	"cmp"
	"context"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/bot"
)

// twinWindow is how long after one of a mention's two events the other is expected.
const twinWindow = 10 * time.Second

// event has the fields that we use of all the events that we act on. slack-go's types would lose a
// whole message over one block element that they do not know.
type event struct {
	Type        string    `json:"type"`
	Subtype     string    `json:"subtype"`
	User        string    `json:"user"`
	BotID       string    `json:"bot_id"`
	Channel     string    `json:"channel"`
	ChannelType string    `json:"channel_type"`
	TS          string    `json:"ts"`
	ThreadTS    string    `json:"thread_ts"`
	EventTS     string    `json:"event_ts"`
	Text        string    `json:"text"`
	Files       []file    `json:"files"`
	Edited      *struct{} `json:"edited"`
	Tab         string    `json:"tab"`
}

func (in *intake) event(ctx context.Context, payload []byte, done doneFunc) {
	var callback struct {
		Event event `json:"event"`
	}
	e := &callback.Event
	switch {
	case !in.decode(payload, &callback):
		done(nil, nil)
	case e.Type == "message" || e.Type == "app_mention":
		in.message(ctx, e, done)
	case e.Type == "agent_session_stopped":
		in.stop(ctx, e, done)
	case e.Type == "app_home_opened" && e.Tab == "home":
		in.chore(func(ctx context.Context) { in.publishHome(ctx, e.User) })
		done(nil, nil)
	case e.Type == "app_home_opened" && e.Tab == "messages":
		in.suggestPrompts(e.Channel)
		done(nil, nil)
	default:
		done(nil, nil)
	}
}

func (e *event) writtenByPerson() bool {
	fresh := e.Edited == nil && (e.Subtype == "" || e.Subtype == "file_share" || e.Subtype == "thread_broadcast")
	return fresh && e.BotID == "" && e.User != "" && e.User != "USLACKBOT"
}

func (in *intake) message(ctx context.Context, e *event, done doneFunc) {
	if e.ChannelType != "" {
		in.privacy.put(e.Channel, e.ChannelType != "channel")
	}
	if !e.writtenByPerson() || e.User == in.self.UserID {
		done(nil, nil)
		return
	}
	typed := decodeText(e.Text, in.self.UserID)
	mention := typed.mentionsBot || e.Type == "app_mention"
	thread := cmp.Or(e.ThreadTS, e.TS)
	message := bot.Incoming{
		ID: bot.MessageID(e.TS), From: person(e.User), Text: typed.text, Attachments: attachments(e.Files),
		Addressed: mention || isDirect(e.Channel), MentionsOthers: typed.mentionsOthers, InThread: thread != e.TS,
	}
	if !message.Addressed && !message.InThread {
		done(nil, nil)
		return
	}
	in.store(ctx, messageKey(e.Channel, thread), done, func() (*slack.ViewSubmissionResponse, error) {
		key := messageKey(e.Channel, e.TS)
		if mention && in.storedMentions.forget(key) {
			return nil, nil
		}
		message.Place = in.locate(in.ctx, e.Channel, thread)
		err := in.receiver.Message(in.ctx, message)
		if mention && err == nil {
			in.storedMentions.put(key, struct{}{})
		}
		return nil, err
	})
}

func (in *intake) stop(ctx context.Context, e *event, done doneFunc) {
	in.store(ctx, messageKey(e.Channel, e.ThreadTS), done, func() (*slack.ViewSubmissionResponse, error) {
		place := in.locate(in.ctx, e.Channel, e.ThreadTS)
		// The process that showed the status may be gone, and Slack does not clear it.
		in.chore(func(context.Context) { in.clearStatus(place) })
		return nil, in.receiver.Message(in.ctx, bot.Incoming{
			ID: bot.MessageID(e.EventTS), Place: place, From: person(e.User), Text: "!stop", Addressed: true, InThread: true,
		})
	})
}
