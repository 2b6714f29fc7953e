package slack_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const noisy = "<!channel> <!here|x> <!subteam^S1> <@U1> @here _@everyone_ `@channel` https://example.com/x"

func TestAPostIsOneCallAndNeitherItNorAnEditPingsOrUnfurls(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	before := r.fake.Calls()
	id := r.post(final(answer, "**a** "+noisy))
	if calls := r.fake.Calls() - before; calls != 1 || r.only(thread).Text != "**a** "+noisy {
		t.Errorf("%d calls showed %q", calls, r.only(thread).Text)
	}
	r.edit(id, final(answer, "```\n"+noisy+"/y\n```"))
	if got := r.only(thread).Text; got != "```\n"+noisy+"/y\n```" {
		t.Errorf("got %q", got)
	}
	r.wantQuiet()
}

func TestTextAtTheLimitCanBePostedEditedAndStreamed(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	traits := r.platform.Traits()
	for _, unit := range []string{"a", "🙂", "&", "<@"} {
		text := strings.Repeat(unit, traits.TextLimit/traits.Measure(unit))
		for traits.Measure(text) > traits.TextLimit {
			text = text[:len(text)-100*len(unit)]
		}
		thread, answer := r.question()
		r.edit(r.post(final(answer, text)), final(answer, text))
		r.edit(r.post(draft(answer, text)), final(answer, text))
		for _, message := range thread.BotMessages() {
			if message.Text != text {
				t.Errorf("%q: %d of %d bytes arrived", unit, len(message.Text), len(text))
			}
		}
	}
}

func TestErrorsSayWhetherACallHadAnEffect(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	_, answer := r.question()
	answer = final(answer, "text")
	id := r.post(answer)
	for _, c := range []struct {
		fault   slacktest.Fault
		wait    time.Duration
		refusal string
	}{
		{fault: slacktest.Fault{RetryAfter: 2 * time.Second}, wait: 2 * time.Second},
		{fault: slacktest.Fault{Status: http.StatusTooManyRequests}, wait: time.Second},
		{fault: slacktest.Fault{Error: "ratelimited"}, wait: time.Second},
		{fault: slacktest.Fault{Error: "is_archived"}, refusal: "is_archived"},
		{fault: slacktest.Fault{Error: "internal_error"}},
		{fault: slacktest.Fault{Error: " "}},
		{fault: slacktest.Fault{Status: http.StatusBadGateway}},
	} {
		c.fault.Times = 2
		r.fake.Inject(c.fault, "chat.postMessage", "chat.update")
		_, postErr := r.platform.Post(r.ctx, answer)
		for i, err := range []error{postErr, r.platform.Edit(r.ctx, id, answer)} {
			limit := rateLimit(err)
			wrongLimit := (limit != nil) != (c.wait > 0) || limit != nil && *limit != bot.RateLimitError{Wait: c.wait, ChannelOnly: i == 0}
			if err == nil || wrongLimit || refusal(err) != c.refusal {
				t.Errorf("%+v, call %d: got %#v", c.fault, i, err)
			}
		}
	}
}

func TestAReplyToADeletedRootDoesNotStayInTheChannel(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	r.fake.Delete(thread.Messages()[0])
	channel := r.fake.Thread(r.channel, "")
	for _, message := range []bot.Outgoing{final(answer, "secret"), draft(answer, "secret")} {
		if _, err := r.platform.Post(r.ctx, message); refusal(err) != "thread_not_found" || len(channel.Messages()) > 0 {
			t.Errorf("got %v, and the channel has %+v", err, channel.Messages())
		}
	}

	began := time.Now()
	r.fake.Inject(slacktest.Fault{RetryAfter: time.Second}, "chat.delete")
	if _, err := r.platform.Post(r.ctx, final(answer, "secret")); err == nil || refusal(err) != "" || rateLimit(err) != nil {
		t.Fatalf("a post that took effect gave %#v", err)
	}
	if id, err := r.platform.Find(r.ctx, answer, began); id != "" || err != nil || len(channel.Messages()) > 0 {
		t.Errorf("Find gave %q, %v, and the channel has %+v", id, err, channel.Messages())
	}
}

func TestFindKnowsAPostWhoseAnswerWasLost(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	inThread, answer := r.question()
	for _, thread := range []*slacktest.Thread{inThread, r.fake.Thread(r.channel, "")} {
		began, other := time.Now(), answer
		answer.Place, other.Place, other.Key = placeOf(thread), placeOf(thread), "other"
		for range 20 {
			r.post(final(other, "before"))
		}
		if id, err := r.platform.Find(r.ctx, answer, began); id != "" || err != nil {
			t.Errorf("before the post: %q, %v", id, err)
		}
		r.fake.Inject(slacktest.Fault{Status: http.StatusBadGateway, AfterEffect: true}, "chat.postMessage")
		if _, err := r.platform.Post(r.ctx, final(answer, "lost")); err == nil {
			t.Fatal("no error")
		}
		r.fake.Send(slacktest.Post{
			From: r.fake.AddUser("alerts", slacktest.Bot), Channel: r.channel, ThreadTS: thread.TS,
			Blocks: `[{"type":"actions","elements":[{"type":"hologram"}]}]`,
		})
		id, err := r.newPlatform().Find(r.ctx, answer, began)
		if want := thread.BotMessages()[20].TS; string(id) != want || err != nil {
			t.Errorf("got %q, %v; want %q", id, err, want)
		}
	}
}

func TestDeleteSucceedsTwice(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	id := r.post(draft(answer, "oops"))
	r.check(r.platform.Delete(r.ctx, answer.Place, id))
	r.check(r.platform.Delete(r.ctx, answer.Place, id))
	if left := thread.BotMessages(); len(left) > 0 {
		t.Errorf("left %+v", left)
	}
}

func TestAWhisperGoesWhereItsReaderWillSeeIt(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	whisper := bot.Whisper{Place: answer.Place, To: person(r.ana), Text: "*not* " + noisy, Link: "https://example.com/?a=1&b=2"}
	want := []slacktest.Ephemeral{{To: r.ana, Text: whisper.Text + "\n" + whisper.Link}}

	r.check(r.platform.Whisper(r.ctx, whisper))
	if got := r.fake.Thread(r.channel, "").Ephemerals(); !slices.Equal(got, want) {
		t.Errorf("under a root without replies, the channel has %+v", got)
	}
	thread.Reply(r.ana, "anyone?")
	r.check(r.platform.Whisper(r.ctx, whisper))
	if got := thread.Ephemerals(); !slices.Equal(got, want) {
		t.Errorf("the thread has %+v", got)
	}
	whisper.Place = agent.Place{Platform: "slack"}
	r.check(r.platform.Whisper(r.ctx, whisper))
	if got := r.only(r.fake.Thread(r.fake.DirectChannel(r.ana), "")); got.Text != want[0].Text {
		t.Errorf("with no channel, got %q", got.Text)
	}
	r.wantQuiet()
}
