package slack_test

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/bot"
)

const statusMethod = "agents.sessions.setStatus"

func (r *rig) waitStatus(thread *slacktest.Thread, status string) slacktest.Session {
	r.Helper()
	session, err := thread.WaitStatus(r.ctx, status)
	r.check(err)
	return session
}

func TestOnlyASlowTurnShowsItsStatus(t *testing.T) {
	t.Parallel()
	r := newRig(t, slacktest.Options{Agent: true})
	_, quick := r.question()
	r.platform.ShowStatus(quick.Place, bot.StatusWorking, "")
	r.platform.ShowStatus(quick.Place, bot.StatusIdle, "")

	thread, slow := r.question()
	r.platform.ShowStatus(slow.Place, bot.StatusWorking, "Refund order 7")
	if got := r.waitStatus(thread, "processing"); got.Title != "Refund order 7" {
		t.Errorf("got %+v", got)
	}
	r.fake.Inject(slacktest.Fault{RetryAfter: time.Second}, statusMethod)
	r.platform.ShowStatus(slow.Place, bot.StatusWaiting, "")
	r.waitStatus(thread, "active")
	if calls := r.fake.Calls(statusMethod); calls != 3 {
		t.Errorf("%d calls, want one to show and two to clear", calls)
	}
}

func TestCloseClearsAStatus(t *testing.T) {
	t.Parallel()
	r := newRig(t, slacktest.Options{Agent: true})
	thread, answer := r.question()
	r.platform.ShowStatus(answer.Place, bot.StatusWorking, "")
	r.waitStatus(thread, "processing")
	r.platform.Close()
	r.waitStatus(thread, "active")
}

func TestAnAppThatIsNoAgentIsAskedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, slacktest.Options{})
	learned := make(chan string, 10)
	r.platform = r.newPlatform(logInfoTo(learned))
	r.listen()
	next(r, learned) // the socket
	for round := range 2 {
		_, answer := r.question()
		r.platform.ShowStatus(answer.Place, bot.StatusWorking, "")
		r.fake.OpenMessages(r.fake.AddUser("Bo", slacktest.Member))
		if round == 0 {
			next(r, learned)
			next(r, learned)
		}
	}
	// A slow turn on a second process is the clock: by its call, the first would have made another.
	_, answer := r.question()
	r.newPlatform().ShowStatus(answer.Place, bot.StatusWorking, "")
	r.check(r.fake.WaitCalls(r.ctx, 2, statusMethod))
	r.stored()
	r.platform.Close()
	if calls := r.fake.CallsByMethod(); calls[statusMethod] != 2 || calls["assistant.threads.setSuggestedPrompts"] != 1 {
		t.Errorf("made %v", calls)
	}
}

func TestTheStopButtonIsTheStopCommand(t *testing.T) {
	r := newRig(t, slacktest.Options{Agent: true})
	r.listen()
	thread, answer := r.question()
	question := next(r, r.messages)
	thread.PressStop(r.ana)
	got := next(r, r.messages)
	if got.Text != "!stop" || got.Place != answer.Place || got.From != person(r.ana) || !got.Addressed || got.ID == "" || got.ID == question.ID {
		t.Errorf("got %+v", got)
	}
	r.waitStatus(thread, "active")
}

func TestOpeningTheMessagesTabSuggestsPrompts(t *testing.T) {
	r := newRig(t, slacktest.Options{Agent: true})
	r.listen()
	r.fake.OpenMessages(r.ana)
	if prompts, err := r.fake.WaitPrompts(r.ctx, r.ana); !slices.Contains(prompts, "!help") {
		t.Errorf("got %q, %v", prompts, err)
	}
}

type lineWriter chan<- string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}

func logInfoTo(lines chan<- string) func(*slack.Options) {
	return func(o *slack.Options) { o.Log = slog.New(slog.NewTextHandler(lineWriter(lines), nil)) }
}
