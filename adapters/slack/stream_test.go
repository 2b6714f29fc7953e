package slack_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// wantFinished checks that the thread has one answer, whole, no longer streaming, and carrying its key.
func (r *rig) wantFinished(thread *slacktest.Thread, answer bot.Outgoing, text string) {
	r.Helper()
	got := r.only(thread)
	if got.Text != text || got.Streaming {
		r.Errorf("got %q, streaming %t; want %q", got.Text, got.Streaming, text)
	}
	// A card is never taken for an untagged stream.
	if id, err := r.platform.Find(r.ctx, withCard(answer, bot.Card{}), time.Now()); string(id) != got.TS {
		r.Errorf("Find gave %q, %v", id, err)
	}
}

func TestADraftStreamsWithItsToolCallsInPlace(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	id := r.post(draft(answer, "Let me"))
	if got := r.only(thread); got.Text != "Let me" || !got.Streaming {
		t.Fatalf("got %+v", got.Revision)
	}
	answer.Activity = []bot.Activity{{ID: "c1", Tool: "shop.find", Arguments: "<!here>", Status: bot.ActivityRunning, After: len("Let me look.")}}
	r.edit(id, draft(answer, "Let me look. It"))
	r.edit(id, draft(answer, "Let me look. It"))
	answer.Activity[0].Status, answer.Activity[0].Detail = bot.ActivityDone, strings.Repeat("<@U1>", 100)
	r.edit(id, final(answer, "Let me look. It is here."))

	r.wantFinished(thread, answer, "Let me look. It is here.")
	if tasks := r.only(thread).Tasks; len(tasks) != 1 || tasks[0].Title != "shop.find" || tasks[0].Status != "complete" || tasks[0].After != len("Let me look.") {
		t.Errorf("got %+v", tasks)
	}
	if r.fake.Calls(slacktest.PostMethods...) != 1 || r.fake.Calls(slacktest.EditMethods...) != 2 {
		t.Errorf("made %v", r.fake.CallsByMethod())
	}
	r.wantQuiet()
}

func TestAFenceThatClosesADraftForNowIsNotStreamed(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	answer.AddedFence = "\n```"
	id := r.post(draft(answer, "```go\na\n```"))
	r.edit(id, final(answer, "```go\nab\n```"))
	r.wantFinished(thread, answer, "```go\nab\n```")
	if r.fake.Calls("chat.update") > 0 {
		t.Error("the stream was rewritten")
	}
}

func TestAToolCallShowsBeforeThereIsText(t *testing.T) {
	for _, noStreaming := range []bool{false, true} {
		r := newRig(t, slacktest.Options{NoStreaming: noStreaming})
		thread, answer := r.question()
		answer.Activity = []bot.Activity{{ID: "c1", Tool: "shop.find", Status: bot.ActivityRunning}}
		id := r.post(draft(answer, ""))
		if got := r.only(thread); !strings.Contains(fmt.Sprint(got.Text, got.Tasks), "shop.find") {
			t.Errorf("got %+v", got.Revision)
		}
		r.edit(id, final(answer, "Found."))
		r.wantFinished(thread, answer, "Found.")
	}
}

func TestAStreamThatCannotGoOnIsFinishedByEdits(t *testing.T) {
	inject := func(fault slacktest.Fault) func(*rig, *slacktest.Thread, *bot.Outgoing) {
		return func(r *rig, _ *slacktest.Thread, _ *bot.Outgoing) { r.fake.Inject(fault, slacktest.EditMethods...) }
	}
	for name, upset := range map[string]func(*rig, *slacktest.Thread, *bot.Outgoing){
		"text restarts": func(_ *rig, _ *slacktest.Thread, m *bot.Outgoing) { m.Markdown = "Afresh" },
		"expired":       func(_ *rig, thread *slacktest.Thread, _ *bot.Outgoing) { thread.ExpireStreams() },
		"stopped":       func(r *rig, thread *slacktest.Thread, _ *bot.Outgoing) { thread.PressStop(r.ana) },
		"other process": func(r *rig, _ *slacktest.Thread, _ *bot.Outgoing) { r.platform = r.newPlatform() },
		"refused":       inject(slacktest.Fault{Error: "msg_too_long"}),
		"rate limited":  inject(slacktest.Fault{RetryAfter: time.Second}),
		"failed before": inject(slacktest.Fault{Status: http.StatusBadGateway}),
		"failed after":  inject(slacktest.Fault{Status: http.StatusBadGateway, AfterEffect: true}),
		"too many tools": func(_ *rig, _ *slacktest.Thread, m *bot.Outgoing) {
			for n := range 100 {
				m.Activity = append(m.Activity, bot.Activity{ID: agent.CallID(fmt.Sprint(n)), Tool: "t", Arguments: strings.Repeat("x", 200)})
			}
		},
	} {
		for _, isDraft := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", draft ", isDraft), func(t *testing.T) {
				r := newRig(t, slacktest.Options{})
				thread, answer := r.question()
				id := r.post(draft(answer, "One"))
				answer.Markdown, answer.Draft = "One two", isDraft
				upset(r, thread, &answer)
				if err := r.platform.Edit(r.ctx, id, answer); err != nil {
					if refusal(err) != "" {
						t.Fatal(err)
					}
					r.edit(id, answer)
				}
				if got := r.only(thread).Text; got != answer.Markdown {
					t.Errorf("got %q", got)
				}
				r.edit(id, final(answer, answer.Markdown+" three"))
				r.wantFinished(thread, answer, answer.Markdown+" three")
			})
		}
	}
}

func TestARefusedOrLimitedStartIsNotTriedAgainAtOnce(t *testing.T) {
	for _, fault := range []slacktest.Fault{{Error: "channel_type_not_supported"}, {RetryAfter: time.Hour / 10}} {
		r := newRig(t, slacktest.Options{})
		r.fake.Inject(fault, "chat.startStream")
		for range 2 {
			thread, answer := r.question()
			r.edit(r.post(draft(answer, "One")), final(answer, "One two"))
			r.wantFinished(thread, answer, "One two")
		}
		if starts := r.fake.Calls("chat.startStream"); starts != 1 {
			t.Errorf("%+v: %d starts", fault, starts)
		}
	}
}

func TestFindAdoptsOnlyTheStreamThatACrashLeftOpen(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	began := time.Now()
	id := r.post(draft(answer, "Half an"))
	r.check(r.platform.Upload(r.ctx, answer.Place, agent.File{Name: "a.txt", Data: []byte("a")}))

	notice := answer
	notice.Key = "notice"
	if found, err := r.platform.Find(r.ctx, notice, began); found != "" || err != nil {
		t.Errorf("another message took a live stream: %q, %v", found, err)
	}
	r.platform = r.newPlatform()
	if found, err := r.platform.Find(r.ctx, notice, began.Add(time.Hour/20)); found != "" || err != nil {
		t.Errorf("a later message took the stream: %q, %v", found, err)
	}
	if found, err := r.platform.Find(r.ctx, answer, began); found != id {
		t.Fatalf("got %q, %v; want %q", found, err, id)
	}
	r.edit(id, final(answer, "A whole answer"))
	r.fake.Delete(thread.BotMessages()[1])
	r.wantFinished(thread, answer, "A whole answer")
}

func TestFindTellsTheStreamsOfOneThreadApart(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	_, first := r.question()
	second, never := first, first
	second.Key, never.Key = "second", "never"
	firstID, secondID := r.post(draft(first, "One")), r.post(draft(second, "Two"))
	sinceEpoch, err := time.ParseDuration(string(firstID) + "s")
	r.check(err)
	began := time.Unix(0, 0).Add(sinceEpoch)

	r.platform = r.newPlatform()
	if found, err := r.platform.Find(r.ctx, first, began); found != firstID {
		t.Errorf("got %q, %v; want %q", found, err, firstID)
	}
	// These edits fail, so both streams stay without a key.
	r.fake.Inject(slacktest.Fault{RetryAfter: time.Second, Times: 2}, slacktest.EditMethods...)
	for id, message := range map[bot.MessageID]bot.Outgoing{firstID: first, secondID: second} {
		if err := r.platform.Edit(r.ctx, id, final(message, "Done")); rateLimit(err) == nil {
			t.Fatalf("got %v", err)
		}
	}
	if found, err := r.platform.Find(r.ctx, never, began); found != "" || err != nil {
		t.Errorf("a post that never landed took another's stream: %q, %v", found, err)
	}
}

func TestTextCutAnywhereStreamsWholeAndNeverPings(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	pieces := slices.Concat(strings.Fields(noisy), []string{
		" ", " ", "\n", "`", "```", "<", "@", "!", ">", "here", "by", "<!doctype", "<!-", "<#C1>", "é", "🙂", "/", "_", "a",
	})
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var built strings.Builder
		built.WriteString("So ")
		for range 15 {
			built.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := []rune(built.String())
		thread, answer := r.question()
		id := r.post(draft(answer, "So"))
		for cut := 3; cut < len(text); cut += 1 + random.IntN(6) {
			r.edit(id, draft(answer, string(text[:cut])))
		}
		r.edit(id, final(answer, string(text)))
		if got := r.only(thread).Text; got != string(text) || r.fake.Calls("chat.update") > 0 || len(r.fake.Pings()) > 0 {
			t.Fatalf("%q arrived as %q after %d rewrites, pinging %v", string(text), got, r.fake.Calls("chat.update"), r.fake.Pings())
		}
	}
}
