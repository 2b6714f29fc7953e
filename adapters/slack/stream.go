package slack

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const (
	// Slack is reported to end a stream after about 5 minutes, and at about 10,600 bytes if it has tasks.
	streamLifetime = 4 * time.Minute
	streamBytes    = 10000
	// taskTextLimit keeps a task's fields within Slack's 256 characters even once they are escaped.
	taskTextLimit = 120
	// refusalPause is how long a channel that refused a stream is not asked again.
	refusalPause = 10 * time.Minute
	anyChannel   = "*"
)

// shown is what a stream holds so far.
type shown struct {
	text      string
	tasks     map[agent.CallID]task
	taskBytes int
}

type task struct {
	id     string
	status bot.ActivityStatus
	detail string
}

// advance gives the chunks that make the stream show a message, and what it shows then. It is not ok
// if adding cannot do that.
func (s shown) advance(message bot.Outgoing) (next shown, chunks []slack.StreamChunk, ok bool) {
	text := escapeMarkdown(message.Markdown)
	if message.Draft {
		text = escapeGrowing(strings.TrimSuffix(message.Markdown, message.AddedFence))
	}
	if message.Card != nil || !strings.HasPrefix(text, s.text) {
		return s, nil, false
	}
	growTo := func(prefix string) {
		if len(prefix) > len(s.text) && strings.HasPrefix(text, prefix) {
			chunks = append(chunks, slack.NewMarkdownTextChunk(prefix[len(s.text):]))
			s.text = prefix
		}
	}
	before := s.tasks
	s.tasks = make(map[agent.CallID]task, len(message.Activity))
	maps.Copy(s.tasks, before)
	for _, activity := range message.Activity {
		t, known := s.tasks[activity.ID]
		if known && t.status == activity.Status && t.detail == activity.Detail {
			continue
		}
		if !known {
			t.id = "task" + strconv.Itoa(len(s.tasks))
			growTo(escapeMarkdown(message.Markdown[:min(max(activity.After, 0), len(message.Markdown))]))
		}
		chunk := taskChunk(t.id, activity, !known)
		chunks = append(chunks, chunk)
		s.tasks[activity.ID] = task{t.id, activity.Status, activity.Detail}
		s.taskBytes += len(chunk.Title) + len(chunk.Details) + len(chunk.Output)
	}
	growTo(text)
	return s, chunks, len(s.text)+s.taskBytes <= streamBytes
}

// taskChunk sends each text once, because it is not documented whether Slack replaces or appends.
func taskChunk(id string, activity bot.Activity, first bool) slack.TaskUpdateChunk {
	field := func(text string) string { return escapeMarkdown(shorten(text, taskTextLimit)) }
	chunk := slack.NewTaskUpdateChunk(id, field(string(activity.Tool)))
	if first {
		chunk.Details = field(activity.Arguments)
	}
	switch activity.Status {
	case bot.ActivityDone:
		chunk.Status, chunk.Output = slack.TaskCardStatusComplete, field(activity.Detail)
	case bot.ActivityFailed:
		chunk.Status, chunk.Output = slack.TaskCardStatusError, field(activity.Detail)
	default:
		// Progress goes in the title, which every update has to repeat anyway.
		chunk.Status, chunk.Title = slack.TaskCardStatusInProgress, field(strings.TrimSpace(string(activity.Tool)+" "+activity.Detail))
	}
	return chunk
}

// startStream returns neither a timestamp nor an error if the message is to be posted plainly.
func (p *Platform) startStream(ctx context.Context, message bot.Outgoing) (ts string, err error) {
	place, hasRecipient := message.Place, message.For.Platform() == Name
	if !message.Draft || place.Thread == "" || !hasRecipient && !isDirect(place.Channel) || p.streamsPaused(place.Channel) {
		return "", nil
	}
	started, chunks, ok := shown{}.advance(message)
	if !ok || len(chunks) == 0 {
		return "", nil
	}
	options := []slack.MsgOption{slack.MsgOptionTS(place.Thread), slack.MsgOptionChunks(chunks...)}
	if hasRecipient {
		options = append(options, slack.MsgOptionRecipientUserID(message.For.Account()), slack.MsgOptionRecipientTeamID(p.self.TeamID))
	}
	_, ts, err = p.api.StartStreamContext(ctx, place.Channel, options...)
	switch {
	case retryAfter(err) > 0:
		p.noStreamsUntil.put(anyChannel, time.Now().Add(retryAfter(err)))
	case hasCode(err, "invalid_thread_ts", "thread_not_found"):
		// The fault of this thread, not of the channel.
	case refused(err):
		p.log.InfoContext(ctx, "streaming was refused, so answers here grow by edits", "channel", place.Channel, "error", err)
		p.noStreamsUntil.put(place.Channel, time.Now().Add(refusalPause))
	case err != nil:
		return "", err
	case ts == "":
		return "", errEmptyAnswer
	default:
		p.streams.put(messageKey(place.Channel, ts), &started)
		p.owners.put(messageKey(place.Channel, ts), message.Key)
		return ts, nil
	}
	return "", nil
}

func (p *Platform) streamsPaused(channel string) bool {
	here, _ := p.noStreamsUntil.get(channel)
	everywhere, _ := p.noStreamsUntil.get(anyChannel)
	return time.Now().Before(here) || time.Now().Before(everywhere)
}

// continueStream adds to a stream that this process opened, and stops it unless the message is a
// draft. If it is not done, the message has to be rewritten.
func (p *Platform) continueStream(ctx context.Context, ts string, message bot.Outgoing) (done bool, err error) {
	channel := message.Place.Channel
	key := messageKey(channel, ts)
	current, open := p.streams.get(key)
	if !open {
		return false, nil
	}
	next, chunks, ok := current.advance(message)
	switch {
	case !ok:
		err = p.endStream(ctx, channel, ts, tag(message))
	case message.Draft && len(chunks) == 0:
	case message.Draft:
		err = p.send(ctx, channel, slack.MsgOptionAppendStream(ts), slack.MsgOptionChunks(chunks...))
	case len(chunks) == 0:
		err = p.send(ctx, channel, slack.MsgOptionStopStream(ts), tag(message))
	default:
		err = p.send(ctx, channel, slack.MsgOptionStopStream(ts), tag(message), slack.MsgOptionChunks(chunks...))
	}
	switch {
	case retryAfter(err) > 0:
		return true, err
	case ok && err == nil && message.Draft:
		*current = next
		return true, nil
	}
	// The stream is over, or may hold text that we do not know of: appends are not idempotent.
	p.streams.forget(key)
	if err == nil {
		return ok, nil
	}
	return !refused(err), err
}

// endStream stops a stream as it stands, if it is still open.
func (p *Platform) endStream(ctx context.Context, channel, ts string, options ...slack.MsgOption) error {
	err := p.send(ctx, channel, slack.MsgOptionStopStream(ts), slack.MsgOptionCompose(options...))
	if hasCode(err, "message_not_in_streaming_state", "stopped_by_user") {
		return nil
	}
	return err
}
