package discord

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestQuickTurnTakesOneThreadAndOnePost(t *testing.T) {
	r := newRig(t)
	rec := r.listen()
	r.ok(r.WaitCalls(r.ctx, 1, discordtest.PutCommands))
	thread := r.Mention(r.ana, r.general, "what is\nthe   time?")
	place, before := rec.next().Place, r.Calls()
	equal(t, "thread before the bot takes the message up", thread.Name(), "")

	r.platform.ShowStatus(place, bot.StatusWorking, "")
	r.post(bot.Outgoing{Place: place, Key: "k", Markdown: "Noon."})
	r.platform.ShowStatus(place, bot.StatusIdle, "")
	equal(t, "name", thread.Name(), "what is the time?")
	equal(t, "answer", r.only(thread).Text, "Noon.")
	equal(t, "calls", r.Calls()-before-r.Calls(discordtest.Typing), 2)
	equal(t, "timers left", len(r.platform.typing.timers), 0)
}

func TestReplicasThatNeverSawTheMentionShareOneThread(t *testing.T) {
	r := newRig(t)
	thread := r.Mention(r.ana, r.general, strings.Repeat("é", 500))
	var posts sync.WaitGroup
	for i := range 4 {
		p := r.replica(discordtest.GuildID)
		posts.Go(func() {
			if _, err := p.Post(r.ctx, bot.Outgoing{Place: r.place(thread), Key: fmt.Sprint(i), Markdown: "x"}); err != nil {
				t.Error(err)
			}
		})
	}
	posts.Wait()
	equal(t, "messages", len(thread.BotMessages()), 4)
}

func TestConversationGoesOnInRepliesWhereNoThreadCanBeMade(t *testing.T) {
	r := newRig(t)
	rec := r.listen()
	for _, description := range []discordtest.Channel{
		{Name: "voice", Type: discordtest.Voice},
		{Name: "no-threads", Overwrites: []discordtest.Overwrite{{ID: discordtest.BotUserID, Deny: discordtest.CreateThreads}}},
	} {
		top := r.Thread(r.CreateChannel(discordtest.GuildID, description))
		root := r.Mention(r.ana, top.ID, "hello")
		outgoing := bot.Outgoing{Place: rec.next().Place, Key: description.Name, Markdown: "draft"}
		id := r.post(outgoing)
		equal(t, "reply to", r.only(top).ReplyTo, root.ID)

		restarted := r.replica(discordtest.GuildID)
		found, err := restarted.Find(r.ctx, outgoing, time.Now())
		r.ok(err)
		equal(t, "found", found, id)
		outgoing.Card = &bot.Card{Buttons: []bot.Button{{Label: "Approve", Token: "t"}}}
		r.ok(restarted.Edit(r.ctx, id, outgoing))

		r.Send(discordtest.Post{From: r.ana, Channel: top.ID, ReplyTo: r.only(top).ID, Text: "more"})
		equal(t, "place of a reply", rec.next().Place, outgoing.Place)
		r.ok(r.Click(r.ana, r.only(top), "Approve").Wait(r.ctx))
		equal(t, "place of a click", receive(r, rec.clicks).Place, outgoing.Place)
	}
	equal(t, "pings", len(r.Pings()), 0)
}

func TestAnswerForADeletedThreadAppearsNowhereElse(t *testing.T) {
	r := newRig(t)
	r.SetOverwrites(r.general, discordtest.Overwrite{ID: discordtest.BotUserID, Deny: discordtest.CreateThreads})
	thread := r.Thread(r.CreateChannel(discordtest.GuildID, discordtest.Channel{Type: discordtest.PrivateThread, Parent: r.general}))
	r.DeleteChannel(thread.ID)
	_, err := r.platform.Post(r.ctx, bot.Outgoing{Place: r.place(thread), Key: "k", Markdown: "private"})
	if _, refused := errors.AsType[*bot.RefusedError](err); !refused {
		t.Errorf("got %v, want a refusal", err)
	}
	equal(t, "messages in the channel", len(r.Thread(r.general).BotMessages()), 0)
}

func TestPostingAKeyAgainUpdatesTheFirstMessage(t *testing.T) {
	r := newRig(t)
	thread := r.Mention(r.ana, r.general, "hello")
	outgoing := bot.Outgoing{Place: r.place(thread), Key: strings.Repeat("k", 25), Markdown: "The ans"}
	first := r.post(outgoing)
	equal(t, "same text", r.post(outgoing), first)
	equal(t, "edits", r.Calls(discordtest.EditMessage), 0)
	outgoing.Markdown = "The answer."
	equal(t, "more text", r.post(outgoing), first)
	equal(t, "shown", r.only(thread).Text, "The answer.")
}

func TestAPostThatIsShowingIsNeverReportedAsUnsent(t *testing.T) {
	r := newRig(t)
	outgoing := bot.Outgoing{Place: r.place(r.Mention(r.ana, r.general, "hello")), Key: "k", Markdown: "The ans"}
	r.post(outgoing)
	outgoing.Markdown = "The answer."
	for _, fault := range []discordtest.Fault{{Status: http.StatusForbidden, Code: 50013}, {RetryAfter: time.Second}} {
		r.Inject(fault, discordtest.EditMessage)
		_, err := r.platform.Post(r.ctx, outgoing)
		_, limited := errors.AsType[*bot.RateLimitError](err)
		if _, refused := errors.AsType[*bot.RefusedError](err); err == nil || limited || refused {
			t.Errorf("%+v: got %#v", fault, err)
		}
	}
}

// embedDropper makes the fake take a message and leave its embeds out.
type embedDropper struct{ next http.RoundTripper }

func (d embedDropper) RoundTrip(request *http.Request) (*http.Response, error) {
	var body payload
	if request.Method == http.MethodPost || request.Method == http.MethodPatch {
		if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
			return nil, err
		}
		body.Embeds = []embed{}
		encoded, _ := json.Marshal(body)
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(encoded)), int64(len(encoded))
	}
	return d.next.RoundTrip(request)
}

func TestButtonsDoNotStayWithoutTheirCard(t *testing.T) {
	r := newRig(t)
	outgoing := bot.Outgoing{Place: topLevel(r.general), Key: "before", Card: &bot.Card{
		Intro:  []bot.Line{{{Person: personID(r.ana)}}},
		Fields: []bot.Field{{Name: "amount", Value: "900"}}, Buttons: []bot.Button{{Label: "Approve", Token: "t"}},
	}}
	id := r.post(outgoing)
	client := r.platform.api.session.Client
	client.Transport = embedDropper{client.Transport}
	equal[error](t, "edit", r.platform.Edit(r.ctx, id, outgoing), errNoEmbeds)
	outgoing.Key = "after"
	_, err := r.platform.Post(r.ctx, outgoing)
	equal[error](t, "post", err, errNoEmbeds)
	equal(t, "messages", len(r.Thread(r.general).BotMessages()), 0)
}

func TestFindKnowsAMessageByItsKeyLongAfterTheNonce(t *testing.T) {
	r := newRig(t)
	thread := r.Mention(r.ana, r.general, "hello")
	place, since := r.place(thread), time.Now()
	for range 120 {
		thread.Reply(r.ana, "a copy "+markOf("text"))
	}
	r.Send(discordtest.Post{From: r.ana, Channel: thread.ID, Display: "unparsable"})
	want := map[string]bot.MessageID{"never": ""}
	want["twin"] = r.post(bot.Outgoing{Place: place, Key: "twin", Markdown: "Done."})
	want["text"] = r.post(bot.Outgoing{Place: place, Key: "text", Markdown: "Done."})
	want["card"] = r.post(bot.Outgoing{Place: place, Key: "card", Card: &bot.Card{Title: "Approve?"}})
	r.ExpireNonces()
	for key, id := range want {
		found, err := r.replica().Find(r.ctx, bot.Outgoing{Place: place, Key: key, Markdown: "other text"}, since)
		r.ok(err)
		equal(t, key, found, id)
	}
}

func TestNothingPingsOrUnfurls(t *testing.T) {
	r := newRig(t)
	bo := r.AddUser("bo", discordtest.Member)
	hostile := "@everyone @here <@&123> <@" + bo + "> https://example.com/x"
	thread := r.Mention(r.ana, r.general, hostile)
	place := r.place(thread)
	card := &bot.Card{Title: hostile, Intro: []bot.Line{{{Text: hostile}}}, Fields: []bot.Field{{Name: hostile, Value: hostile}}}

	id := r.post(bot.Outgoing{Place: place, Key: "a", Markdown: hostile})
	r.ok(r.platform.Edit(r.ctx, id, bot.Outgoing{Place: place, Key: "a", Card: card}))
	r.ok(r.platform.Edit(r.ctx, id, bot.Outgoing{Place: place, Key: "a", Markdown: hostile}))
	r.ok(r.platform.Whisper(r.ctx, bot.Whisper{To: personID(r.ana), Text: hostile}))
	equal(t, "pings", len(r.Pings()), 0)

	card.Notes = []bot.Line{{{Text: "Ana", Person: personID(r.ana)}, {Text: "Cy", Person: "slack:U1"}}}
	id = r.post(bot.Outgoing{Place: place, Key: "b", Card: card})
	equal(t, "pings of a card", fmt.Sprint(r.Pings()), fmt.Sprint([]discordtest.Ping{{MessageID: string(id), Target: r.ana}}))
	equal(t, "unfurls", len(r.Unfurls()), 0)
}

func TestEditLeavesNothingOfTheOldMessageEvenInAnArchivedThread(t *testing.T) {
	r := newRig(t)
	thread := r.Mention(r.ana, r.general, "hello")
	place := r.place(thread)
	id := r.post(bot.Outgoing{Place: place, Key: "k", Card: &bot.Card{
		Title: "Approve?", Intro: []bot.Line{{{Person: personID(r.ana)}}}, Buttons: []bot.Button{{Label: "Approve", Token: "t"}},
	}})
	r.Archive(thread.ID)
	r.ok(r.platform.Edit(r.ctx, id, bot.Outgoing{Place: place, Key: "k", Card: &bot.Card{Title: "Expired"}}))
	equal(t, "text", r.only(thread).Text, "Expired\nCountersign")
	equal(t, "buttons", len(r.only(thread).Buttons), 0)

	r.Archive(thread.ID)
	r.ok(r.platform.Delete(r.ctx, place, id))
	r.ok(r.platform.Delete(r.ctx, place, id))
	equal(t, "messages", len(thread.BotMessages()), 0)
}

func TestTypingBeginsAfterASecondOfWork(t *testing.T) {
	r := newRig(t)
	thread := r.Mention(r.ana, r.general, "hello")
	began := time.Now()
	r.platform.ShowStatus(r.place(thread), bot.StatusWorking, "")
	r.ok(thread.WaitTyping(r.ctx))
	if took := time.Since(began); took < typingDelay {
		t.Errorf("typing after %v", took)
	}
	r.platform.ShowStatus(r.place(thread), bot.StatusWaiting, "")
	equal(t, "still due", r.platform.typing.postpone(r.place(thread)), false)
}

func BenchmarkMentionAndAnswer(b *testing.B) {
	r := newRig(b)
	rec := r.listen()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		r.Mention(r.ana, r.general, "what is the time?")
		r.post(bot.Outgoing{Place: rec.next().Place, Key: fmt.Sprint(i), Markdown: "It is noon in Lisbon."})
	}
}

func topLevel(channelID string) agent.Place {
	return agent.Place{Platform: Name, Space: discordtest.GuildID, Channel: channelID}
}

func TestMessageForNobodyGrowsAtTheTopOfAChannel(t *testing.T) {
	r := newRig(t)
	to, err := r.platform.Destination(r.ctx, r.general, "", agent.Place{})
	r.ok(err)
	digest, began := bot.Outgoing{Place: to.Place, Key: "digest", Markdown: "Monday", Draft: true}, time.Now()
	r.platform.ShowStatus(digest.Place, bot.StatusWorking, "Digest")
	id := r.post(digest)
	digest.Markdown, digest.Draft = "Monday's digest", false
	r.ok(r.platform.Edit(r.ctx, id, digest))
	r.platform.ShowStatus(digest.Place, bot.StatusIdle, "")
	found, err := r.platform.Find(r.ctx, digest, began)
	r.ok(err)
	equal(t, "found", found, id)
	equal(t, "shown", r.only(r.Thread(r.general)).Text, digest.Markdown)
	equal(t, "threads made", r.Calls(discordtest.StartThread), 0)
}
