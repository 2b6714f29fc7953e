package slack_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/bot"
)

func TestHistoryIsTheRootAndTheLatestBeforeAMessage(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	began := time.Now().Truncate(time.Second)
	thread := r.fake.Thread(r.channel, r.fake.Send(slacktest.Post{From: r.ana, Channel: r.channel, Text: "a &amp; b"}).TS)
	for n := range 40 {
		thread.Reply(r.ana, strconv.Itoa(n))
	}
	call := thread.Mention(r.ana, "sum it up")
	thread.Reply(r.ana, "later")

	past, err := r.platform.History(r.ctx, placeOf(thread), bot.MessageID(call.TS), 3)
	r.check(err)
	var texts []string
	for _, message := range past {
		texts = append(texts, message.Text)
		if message.From != person(r.ana) || message.At.Before(began) || message.At.After(began.Add(time.Hour)) {
			t.Errorf("got %+v", message)
		}
	}
	if !slices.Equal(texts, []string{"a & b", "38", "39"}) {
		t.Errorf("got %q", texts)
	}
}

func TestHistoryReadsAlertsHeldInBlocksAndAttachments(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	alert := r.fake.Send(slacktest.Post{
		From: r.fake.AddUser("Pager", slacktest.Bot), Channel: r.channel, Text: "stand-in",
		Blocks: `[
			{"type":"header","text":{"type":"plain_text","text":"Disk <full>"}},
			{"type":"section","text":{"type":"mrkdwn","text":"<https://g.example|db-1> &gt; 95%"},"fields":[{"type":"mrkdwn","text":"*Since* 9:00"}]},
			{"type":"actions","elements":[{"type":"hologram","name":7},{"type":"button","text":{"type":"plain_text","text":"Mute"},"value":"m"}]},
			{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"ask "},{"type":"user","user_id":"U1"}]}]},
			{"type":"table","rows":[[{"type":"raw_text","text":"a"},{"type":"raw_text","text":"b"}]]}]`,
		Attachments: `[{"title":"Runbook","text":"Free space","fallback":"unused","fields":[{"title":"Severity","value":"high"}]},{"fallback":"only this"}]`,
		Files:       []slacktest.File{{Name: "graph.png"}},
	})
	thread := r.fake.Thread(r.channel, alert.TS)
	past, err := r.platform.History(r.ctx, placeOf(thread), bot.MessageID(thread.Mention(r.ana, "why?").TS), 10)
	r.check(err)
	const want = "Disk <full>\n[db-1](https://g.example) > 95%\n*Since* 9:00\nask @U1\na | b\nRunbook\nFree space\nSeverity\nhigh\nonly this\n[file: graph.png]"
	if len(past) != 1 || past[0].From != "" || past[0].Name != "Pager" || past[0].Text != want {
		t.Errorf("got %#v", past)
	}
}
