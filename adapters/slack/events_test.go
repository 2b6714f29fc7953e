package slack_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestAMentionIsTheSameWhicheverCopiesArrive(t *testing.T) {
	for _, only := range []string{"", slacktest.MessageEvent, slacktest.MentionEvent} {
		for _, private := range []bool{false, true} {
			r := newRig(t, slacktest.Options{})
			r.listen()
			if private {
				r.channel = r.fake.AddPrivateChannel("board")
			}
			for range 2 { // the copies come in either order
				sent := r.fake.Send(slacktest.Post{From: r.ana, Channel: r.channel, Text: slacktest.BotMention + " hello", Only: only})
				want := []bot.Incoming{{
					ID: bot.MessageID(sent.TS), From: person(r.ana), Text: "hello", Addressed: true,
					Place: agent.Place{Platform: "slack", Channel: r.channel, Thread: sent.TS, Private: private},
				}}
				if got := r.stored(); !reflect.DeepEqual(got, want) {
					t.Errorf("only %q: got %+v, want %+v", only, got, want)
				}
			}
			if lookups := r.fake.Calls("conversations.info"); (lookups == 1) != (only == slacktest.MentionEvent) {
				t.Errorf("only %q: the channel was looked up %d times", only, lookups)
			}
		}
	}
}

func TestAChannelOfUnknownKindIsPrivate(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	r.fake.Inject(slacktest.Fault{Error: "missing_scope"}, "conversations.info")
	r.fake.Send(slacktest.Post{From: r.ana, Channel: r.channel, Text: slacktest.BotMention, Only: slacktest.MentionEvent})
	if got := next(r, r.messages); !got.Place.Private {
		t.Errorf("got %+v", got.Place)
	}
}

func TestDirectMessagesAndRepliesArePassedOn(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	dm := r.fake.DM(r.ana, "psst")
	want := agent.Place{Platform: "slack", Channel: dm.Channel, Thread: dm.TS, Private: true, Direct: true}
	if got := next(r, r.messages); got.Place != want || !got.Addressed || got.InThread {
		t.Errorf("direct message: %+v", got)
	}
	dm.Reply(r.ana, "more")
	if got := next(r, r.messages); got.Place != want || !got.Addressed || !got.InThread {
		t.Errorf("direct reply: %+v", got)
	}

	root := r.fake.Send(slacktest.Post{From: r.ana, Channel: r.channel, Text: "not for the bot"})
	r.fake.Send(slacktest.Post{From: r.ana, Channel: r.channel, ThreadTS: root.TS, Text: "<@U0BO> look", Broadcast: true})
	if got := next(r, r.messages); got.Place.Thread != root.TS || got.Addressed || !got.InThread || !got.MentionsOthers {
		t.Errorf("reply: %+v", got)
	}
}

func TestBotsEditsAndUnknownEventsAreAcknowledgedAndDropped(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	thread, answer := r.question()
	r.stored()

	r.edit(r.post(final(answer, "first")), final(answer, "second"))
	thread.Mention(r.fake.AddUser("other bot", slacktest.Bot), "loop")
	r.fake.Edit(thread.Messages()[0], slacktest.BotMention+" edited")
	r.fake.Delete(thread.Messages()[0])
	r.fake.SendEvent(`{"type":"invented_next_year","user":{"id":"U1"}}`)
	r.fake.SendEvent(fmt.Sprintf(`{"type":"message","subtype":"channel_join","user":%q,"channel":"D1","ts":"1.1","text":"joined"}`, r.ana))
	if got := r.stored(); len(got) > 0 || r.fake.Retries() > 0 {
		t.Errorf("stored %+v, with %d retries", got, r.fake.Retries())
	}
}

func TestAMessageWithAnUnknownBlockElementIsNotLost(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	r.fake.Send(slacktest.Post{
		From: r.ana, Channel: r.fake.DirectChannel(r.ana), Text: "see this",
		Blocks: `[{"type":"actions","elements":[{"type":"hologram"}]}]`,
	})
	if got := r.stored(); len(got) != 1 || got[0].Text != "see this" {
		t.Errorf("got %+v", got)
	}
}

func TestTextArrivesAsItWasTyped(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	for wire, want := range map[string]string{
		"<@U0BOT> a &lt; b &amp;&amp; c &gt; d":                         "a < b && c > d",
		"&amp;lt; stays, as does &lt;@U0BOT&gt;":                        "&lt; stays, as does <@U0BOT>",
		"ask <@U0BOT|countersign> about it":                             "ask about it",
		"<@U0BOT>\n!stop":                                               "!stop",
		"<https://a.example/?x=1&amp;y=2> <https://b.example|the docs>": "https://a.example/?x=1&y=2 [the docs](https://b.example)",
		"write <http://notes.md|notes.md> to <mailto:a@b.co|a@b.co>":    "write notes.md to a@b.co",
		"<@U12> <#C12|ops> <#C13|> <!here> <!subteam^S1|@finance>":      "@U12 #ops #C13 @here @finance",
		"<!date^1^{date}|1 January> and a stray <":                      "1 January and a stray <",
	} {
		r.fake.DM(r.ana, wire)
		if got := next(r, r.messages).Text; got != want {
			t.Errorf("%q arrived as %q, want %q", wire, got, want)
		}
	}
}

func TestAnEventIsAcknowledgedOnlyOnceItIsStored(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	var attempts atomic.Int32
	failed := make(chan struct{})
	r.onMessage = func(bot.Incoming) error {
		if attempts.Add(1) == 1 {
			close(failed)
			return errors.New("the store is down")
		}
		return nil
	}
	stop := r.listen()
	r.fake.DM(r.ana, "keep me")
	next(r, failed)
	stop()
	if r.fake.Unacked() != 1 {
		t.Fatal("an event that was not stored was acknowledged")
	}
	r.run()
	if got := r.stored(); len(got) != 1 || got[0].Text != "keep me" {
		t.Errorf("got %+v", got)
	}
}

func TestTheTwinOfAMentionThatFailedIsPassedOn(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	var attempts atomic.Int32
	r.onMessage = func(bot.Incoming) error {
		if attempts.Add(1) == 1 {
			return errors.New("the store is down")
		}
		return nil
	}
	r.listen()
	r.question()
	if got := next(r, r.messages); got.Text != "hello" {
		t.Errorf("got %+v", got)
	}
}

func TestThreadsOverlapAndEachKeepsItsOrder(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	release := make(chan struct{})
	r.onMessage = func(message bot.Incoming) error {
		if message.Text == "0" {
			<-release
		}
		return nil
	}
	r.listen()
	slow, want := r.fake.DM(r.ana, "0"), []string{"0"}
	for n := 1; n < 100; n++ {
		want = append(want, strconv.Itoa(n))
		slow.Reply(r.ana, want[n])
	}
	r.fake.DM(r.ana, "other")
	if got := next(r, r.messages); got.Text != "other" {
		t.Errorf("first came %+v", got)
	}
	close(release)
	var got []string
	for _, message := range r.stored() {
		got = append(got, message.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestABurstLargerThanTheIntakeArrivesWhole(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	for range 600 {
		r.question()
	}
	r.run()
	if got := r.stored(); len(got) != 600 {
		t.Errorf("stored %d of 600", len(got))
	}
}

// BenchmarkQuickTurn is Slack's part of a turn: two copies in, one post out, one echo. It includes the fake.
func BenchmarkQuickTurn(b *testing.B) {
	r := newRig(b, slacktest.Options{})
	r.listen()
	b.ReportAllocs()
	for b.Loop() {
		_, answer := r.question()
		next(r, r.messages)
		r.post(final(answer, "The **answer** is in [the docs](https://example.com)."))
	}
}
