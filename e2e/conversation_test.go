package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/internal/rig"
)

func TestStopEndsAnAnswerFromAnyReplica(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"slack", "discord"} {
		t.Run(platform, func(t *testing.T) {
			w := newWorld(t, setup{platform: platform, store: "redis"})
			w.serve()
			w.serve()
			for range 4 {
				thread := w.ask("slow forever")
				w.seePartial(thread, "You said")
				thread.Reply(w.ana, "!stop")
				w.see(thread, "Stopped. The answer above is incomplete.")
				<-w.lastRequest().Context.Done()
				w.settle(thread)
			}
		})
	}
}

func TestStopDuringACallLeavesItsOutcomeUnknownAndWithdrawsTheRest(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask(`call slow_write {} and write_note {}`)
		waiting := w.card(thread, "Approve", "write_note")
		w.click(thread, w.ana, w.card(thread, "Approve", "slow_write"), "Approve")
		w.awaitCall("slow_write", 1)
		thread.Reply(w.ana, "!stop")
		w.see(thread, "Stopped.")
		w.settle(thread)
		w.expectIn(string(w.lastRequest().Body), "Interrupted, outcome unknown")
		w.refusedClick(thread, w.ana, waiting, "Approve", "Withdrawn by Ana")
		w.expectCalls("slow_write", `{}`)
		w.expectCalls("write_note")
	})
}

func TestStopLeavesAnotherPersonsCallToFinish(t *testing.T) {
	w := newWorld(t, setup{})
	w.serve()
	thread := w.ask(`call slow_write {}`)
	w.click(thread, w.ana, w.card(thread, "Approve", ""), "Approve")
	w.awaitCall("slow_write", 1)
	thread.Mention(w.bo, "!stop")
	w.see(thread, "Stopped.")
	w.open()
	w.see(thread, "Results: slow_write did")
	w.expectEvents("requested approved started succeeded")
}

func TestStaysQuietWhilePeopleTalkAndCatchesUpWhenMentioned(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask("hello")
		w.see(thread, "hello. The end.")
		thread.Reply(w.bo, "lunch?")
		thread.Reply(w.ana, "noodles")
		w.settle(thread)
		if requests := w.model.Requests(); len(requests) != 2 {
			w.Errorf("the model was asked %d times", len(requests))
		}
		w.expectIn(string(w.lastRequest().Body), "lunch?", "noodles")

		thread.Reply(w.ana, "!mute")
		w.see(thread, "Muted")
		thread.Reply(w.ana, "thinking aloud")
		w.settle(thread)
		w.expectShown(thread, "thinking aloud", 0)
		thread.Reply(w.ana, "!mute")
		thread.Reply(w.ana, "back again")
		w.see(thread, "back again. The end.")
	})
}

func TestReadsTheThreadThatItIsCalledInto(t *testing.T) {
	w := newWorld(t, setup{})
	w.serve()
	slack := w.chat.(*rig.Slack)
	alert := slack.Send(slacktest.Post{
		From: slack.AddUser("Pager", slacktest.Bot), Channel: w.channel,
		Attachments: `[{"text":"disk full on db-7"}]`,
	})
	thread := slack.Wrap(slack.Thread(w.channel, alert.TS))
	thread.Reply(w.bo, "not again")
	thread.Mention(w.ana, "what happened?")
	w.see(thread, "what happened?. The end.")
	w.expectIn(w.lastRequest().Messages[1].Text, "disk full on db-7", "[Bo ("+w.id(w.bo)+")", "> not again")
}

func TestCommands(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask("remember the milk")
		w.see(thread, "The end.")
		for _, step := range [][2]string{
			{"!help", "!forget"},
			{"!tools", "`shop.write_note` asks first"},
			{"!status", "I remember 2 messages"},
			{"!retry", "try my last request again"},
			{"!new", "Starting again"},
			{"about eggs", "about eggs. The end."},
		} {
			thread.Reply(w.ana, step[0])
			w.see(thread, step[1])
		}
		if strings.Contains(string(w.lastRequest().Body), "milk") {
			w.Error("!new kept the history")
		}
		thread.Reply(w.ana, "!forget")
		w.see(thread, "erased")
		if w.settle(thread); len(w.lastRequest().Messages) != 2 {
			w.Errorf("!forget kept %+v", w.lastRequest().Messages)
		}
	})
}

func TestOutsidersAndBotsGetNoModelCall(t *testing.T) {
	w := newWorld(t, setup{})
	discord := w.addChat("discord", rig.ChatOptions{})
	process := w.serve()
	slack := w.chat.(*rig.Slack)
	w.chat.Mention(slack.AddUser("Loop", slacktest.Bot), w.channel, "hello")
	for _, kind := range []slacktest.UserKind{slacktest.Guest, slacktest.External} {
		person := slack.AddUser("Visitor", kind)
		w.chat.Mention(person, w.channel, "call read_note {}")
		_, err := process.WaitOutput(w.ctx, "turned a person away.*"+person)
		w.must(err)
	}
	stranger := discord.AddOutsider("Stranger")
	w.see(discord.Direct(stranger, "call read_note {}"), "may not use this bot")
	w.see(w.ask("hello"), "The end.")
	if requests := len(w.model.Requests()); requests != 1 {
		t.Errorf("the model was asked %d times", requests)
	}
}

func TestAccessAndChannelSettings(t *testing.T) {
	w := newWorld(t, setup{})
	guest, dee := w.chat.AddOutsider("Guest"), w.chat.AddPerson("Dee")
	w.config = fmt.Sprintf(`
instructions: Be brief.
access: {allow: ["{finance}", "slack:%s"], deny: ["{cy}"]}
channels:
  "{desk}": {instructions: Talk money., model: thrifty, tools: [shop.read_*]}`, guest)
	process := w.serve()
	for _, person := range []string{dee, w.cy} {
		w.chat.Mention(person, w.channel, "hello")
		_, err := process.WaitOutput(w.ctx, "turned a person away.*"+person)
		w.must(err)
	}
	w.see(w.chat.Mention(guest, w.channel, "hello"), "The end.")

	w.see(w.chat.Mention(w.ana, w.desk, "call write_note {}"), "no tool named")
	request := w.lastRequest()
	if request.Model != "thrifty" || !slices.Equal(request.ToolNames(), []string{"shop__read_note"}) {
		t.Errorf("model %s was offered %s", request.Model, request.ToolNames())
	}
	w.expectIn(request.Messages[0].Text, "Be brief.\n\nTalk money.")
}

func TestImagesAndTextFilesGoInWithinLimits(t *testing.T) {
	w := newWorld(t, setup{})
	w.serve()
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	slack := w.chat.(*rig.Slack)
	sent := slack.Send(slacktest.Post{From: w.ana, Channel: w.channel, Text: slacktest.BotMention + " look", Files: []slacktest.File{
		{Name: "dot.png", MediaType: "image/png", Data: picture.Bytes()},
		{Name: "notes.txt", MediaType: "text/plain", Data: []byte("\xff\xfec\x00a\x00f\x00\xe9\x00")},
		{Name: "big.log", MediaType: "text/plain", Data: bytes.Repeat([]byte("x"), 200_000)},
		{Name: "report.pdf", MediaType: "application/pdf", Data: []byte("%PDF-1.7")},
	}})
	thread := slack.Wrap(slack.Thread(w.channel, sent.TS))
	w.see(thread, "The end.")
	w.expectIn(w.messages(thread)[0].Text, `"big.log": the limit is`, `"report.pdf": only text files`)
	if message := w.lastRequest().Last(); len(message.Images) != 1 || !strings.Contains(message.Text, "\"notes.txt\"]\ncafé") {
		t.Errorf("the model saw %+v", message)
	}
}

func TestHomeTabListsWhatWaitsForMe(t *testing.T) {
	w := newWorld(t, setup{config: refundRules})
	w.serve()
	w.card(w.ask(refund("1500")), "Approve", "")
	w.card(w.chat.Direct(w.ana, refund("2500")), "Confirm", "")
	slack := w.chat.(*rig.Slack)
	for person, want := range map[string][2]bool{w.ana: {true, true}, w.bo: {true, false}, w.chat.AddPerson("Dee"): {false, false}} {
		home, err := slack.OpenHome(w.ctx, person)
		w.must(err)
		if got := [2]bool{strings.Contains(home.Text, "$1500"), strings.Contains(home.Text, "$2500")}; got != want {
			t.Errorf("%s sees %q", person, home.Text)
		}
	}
}

func TestEveryMessageIsAnsweredOnceThroughDiscordsGatewayFaults(t *testing.T) {
	w := newWorld(t, setup{platform: "discord", store: "redis", chat: rig.ChatOptions{Heartbeat: 500 * time.Millisecond}})
	w.serve()
	discord := w.chat.(*rig.Discord)
	var threads []rig.Thread
	for _, fault := range []func(){
		discord.DropSockets,
		func() { discord.FailLogins(discordtest.ReconnectBeforeReady); discord.RequestReconnect() },
		discord.InvalidateSessions,
		discord.SilenceSockets,
	} {
		fault()
		threads = append(threads, w.ask("through"))
		w.see(threads[len(threads)-1], "through. The end.")
	}
	unparsable := discord.Send(discordtest.Post{From: w.ana, Channel: w.channel, Text: discordtest.BotMention + " through", Display: "a newer component"})
	for _, thread := range append(threads, discord.Channel(unparsable.ID)) {
		w.see(thread, "The end.")
		w.settle(thread)
		w.expectShown(thread, "You said: through", 1)
	}
}

func TestSlackEventsOverHTTPWorkAndForgedOnesAreRefused(t *testing.T) {
	w := newWorld(t, setup{})
	w.env = append(w.env, "SLACK_APP_TOKEN=", "SLACK_SIGNING_SECRET="+slacktest.SigningSecret)
	address, err := w.serve().WaitOutput(w.ctx, `address=(\S+)`)
	w.must(err)
	endpoint := "http://" + address[1] + "/slack/events"
	w.chat.(*rig.Slack).SendEventsTo(endpoint)
	thread := w.ask("call write_note {}")
	w.click(thread, w.ana, w.card(thread, "Approve", ""), "Approve")
	w.see(thread, "Results: write_note did")

	body := []byte(`{"type":"event_callback","event":{"type":"app_mention","user":"` + w.ana + `","channel":"` + w.channel + `","ts":"1.1","text":"forged"}}`)
	for name, header := range map[string]http.Header{
		"unsigned": {}, "signed for another body": slacktest.Sign([]byte("{}"), time.Now()), "replayed later": slacktest.Sign(body, time.Now().Add(-10*time.Minute)),
	} {
		request, _ := http.NewRequest(http.MethodPost, endpoint, bytes.NewReader(body))
		request.Header = header
		response, err := http.DefaultClient.Do(request)
		w.must(err)
		if response.Body.Close(); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("an event that was %s got %s", name, response.Status)
		}
	}
}
