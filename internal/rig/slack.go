package rig

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/slack/slacktest"
)

// Slack is the Chat for slacktest.
type Slack struct {
	*slacktest.Server

	mu     sync.Mutex
	groups map[string][]string
}

func newSlack(options ChatOptions) *Slack {
	return &Slack{
		Server: slacktest.New(slacktest.Options{RateLimits: options.RateLimits, Minute: options.minute(), AckTimeout: options.AckTimeout}),
		groups: map[string][]string{},
	}
}

// Name implements Chat.
func (*Slack) Name() string { return "slack" }

// Env implements Chat.
func (s *Slack) Env() []string {
	return []string{"SLACK_API_URL=" + s.APIURL(), "SLACK_BOT_TOKEN=" + slacktest.BotToken, "SLACK_APP_TOKEN=" + slacktest.AppToken}
}

// AddPerson implements Chat.
func (s *Slack) AddPerson(name string) string { return s.AddUser(name, slacktest.Member) }

// AddOutsider implements Chat.
func (s *Slack) AddOutsider(name string) string { return s.AddUser(name, slacktest.Guest) }

// AddGroup implements Chat.
func (s *Slack) AddGroup(members ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	principal := "slack:" + s.Server.AddGroup(members...)
	s.groups[principal] = slices.Clone(members)
	return principal
}

// LeaveGroup implements Chat.
func (s *Slack) LeaveGroup(principal, person string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[principal] = slices.DeleteFunc(slices.Clone(s.groups[principal]), func(member string) bool { return member == person })
	s.SetGroup(strings.TrimPrefix(principal, "slack:"), s.groups[principal]...)
}

// AddChannel implements Chat.
func (s *Slack) AddChannel(name string) string { return s.Server.AddChannel(name) }

// Mention implements Chat.
func (s *Slack) Mention(person, channel, text string) Thread {
	return s.Wrap(s.Server.Mention(person, channel, text))
}

// Direct implements Chat.
func (s *Slack) Direct(person, text string) Thread { return s.Wrap(s.DM(person, text)) }

// Channel implements Chat.
func (s *Slack) Channel(id string) Thread { return s.Wrap(s.Thread(id, "")) }

// Wrap gives the Thread for one of the fake's own.
func (s *Slack) Wrap(thread *slacktest.Thread) Thread { return slackThread{s.Server, thread} }

// WaitConnected implements Chat.
func (s *Slack) WaitConnected(ctx context.Context, replicas int) error {
	return s.WaitSockets(ctx, replicas)
}

// ThrottleEdits implements Chat.
func (s *Slack) ThrottleEdits(times int, wait time.Duration) {
	s.Inject(slacktest.Fault{RetryAfter: wait, Times: times}, slacktest.EditMethods...)
}

// LosePostReply implements Chat.
func (s *Slack) LosePostReply() {
	s.Inject(slacktest.Fault{Status: http.StatusBadGateway, AfterEffect: true}, slacktest.PostMethods...)
}

// Calls implements Chat.
func (s *Slack) Calls() int { return s.Server.Calls() }

// Faults implements Chat.
func (s *Slack) Faults() []string {
	faults := s.Unfurls()
	for _, ping := range s.Pings() {
		faults = append(faults, "ping of "+ping.Target)
	}
	return faults
}

type slackThread struct {
	server *slacktest.Server
	thread *slacktest.Thread
}

func (t slackThread) Reply(person, text string)   { t.thread.Reply(person, text) }
func (t slackThread) Mention(person, text string) { t.thread.Mention(person, text) }
func (t slackThread) Redeliver()                  { t.server.Redeliver(t.thread.Messages()[0]) }

func (t slackThread) Wait(ctx context.Context, done func([]Message) bool) (messages []Message, err error) {
	_, err = t.thread.Wait(ctx, func(native []slacktest.Message) bool {
		messages = make([]Message, len(native))
		for i, m := range native {
			messages[i] = Message{Text: m.Text, Buttons: m.Labels(), IsCard: len(m.Blocks) > 0, Streaming: m.Streaming, Changed: m.At, native: m, Files: len(m.Files)}
			for _, task := range m.Tasks {
				messages[i].Progress += task.Title
			}
			if first := slices.IndexFunc(m.Revisions, func(r slacktest.Revision) bool { return r.Text != "" }); first >= 0 {
				messages[i].FirstText = m.Revisions[first].At
			}
		}
		return done(messages)
	})
	return messages, err
}

func (t slackThread) Click(ctx context.Context, person string, on Message, label string) error {
	return t.server.Click(person, on.native.(slacktest.Message), label).Wait(ctx)
}

func (t slackThread) Fill(ctx context.Context, person string, on Message, label string, values map[string]string) (string, error) {
	dialog, err := t.server.Click(person, on.native.(slacktest.Message), label).Dialog(ctx)
	if err != nil {
		return "", fmt.Errorf("open the dialog: %w", err)
	}
	problems, err := dialog.Submit(ctx, values)
	return strings.Join(slices.Sorted(maps.Values(problems)), "\n"), err
}

func (t slackThread) WaitWhisper(ctx context.Context, person, text string) (string, error) {
	whisper, err := t.thread.WaitEphemeral(ctx, person, text)
	return whisper.Text, err
}
