package slacktest_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/countersign/countersign/adapters/slack/slacktest"
)

type workspace struct {
	*testing.T
	*slacktest.Server
	ctx    context.Context
	ana    string
	thread *slacktest.Thread
}

func open(t *testing.T, options slacktest.Options) workspace {
	s := slacktest.New(options)
	t.Cleanup(s.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	ana := s.AddUser("Ana", slacktest.Member)
	return workspace{t, s, ctx, ana, s.Mention(ana, s.AddChannel("general"), "hi")}
}

type answer struct{ Error, TS, URL string }

// call takes arguments as names and values in turn, and addresses the workspace's thread.
func (w workspace) call(method string, arguments ...string) (a answer) {
	w.Helper()
	form := url.Values{"token": {slacktest.BotToken}, "channel": {w.thread.Channel}, "thread_ts": {w.thread.TS}}
	for pair := range slices.Chunk(arguments, 2) {
		form.Set(pair[0], pair[1])
	}
	response, err := http.PostForm(w.APIURL()+method, form)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		w.Fatal(err)
	}
	return a
}

func (w workspace) dial() *websocket.Conn {
	conn, response, err := websocket.DefaultDialer.Dial(w.call("apps.connections.open", "token", slacktest.AppToken).URL, nil)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	w.Cleanup(func() { _ = conn.Close() })
	if hello := w.read(conn); hello.Type != "hello" {
		w.Fatalf("got %+v", hello)
	}
	return conn
}

type envelope struct {
	Type    string `json:"type"`
	ID      string `json:"envelope_id"`
	Attempt int    `json:"retry_attempt"`
}

func (w workspace) read(conn *websocket.Conn) (e envelope) {
	if err := errors.Join(conn.SetReadDeadline(time.Now().Add(time.Minute)), conn.ReadJSON(&e)); err != nil {
		w.Fatal(err)
	}
	return e
}

func TestItRefusesWhatSlackRefuses(t *testing.T) {
	w := open(t, slacktest.Options{})
	posted := w.call("chat.postMessage", "markdown_text", "hi").TS
	streaming := w.call("chat.startStream", "recipient_user_id", w.ana, "recipient_team_id", slacktest.TeamID, "markdown_text", "hi").TS
	section := func(n int) string {
		return `[{"type":"section","text":{"type":"mrkdwn","text":"` + strings.Repeat("x", n) + `"}}]`
	}
	for _, c := range [][]string{
		{"no_text", "chat.postMessage"},
		{"channel_not_found", "chat.postMessage", "channel", "C404", "text", "hi"},
		{"markdown_text_conflict", "chat.postMessage", "markdown_text", "hi", "text", "hi"},
		{"msg_too_long", "chat.postMessage", "markdown_text", strings.Repeat("x", 12001)},
		{"invalid_blocks", "chat.postMessage", "blocks", section(3001)},
		{"invalid_blocks", "chat.postMessage", "blocks", "[" + strings.Repeat(`{"type":"divider"},`, 50) + `{"type":"divider"}]`},
		{"msg_too_long", "chat.update", "ts", posted, "text", strings.Repeat("é", 2001)},
		{"block_mismatch", "chat.update", "ts", posted, "blocks", section(1)},
		{"cant_update_message", "chat.update", "ts", w.thread.TS, "text", "hi"},
		{"streaming_state_conflict", "chat.update", "ts", streaming, "text", "hi"},
		{"missing_recipient_user_id", "chat.startStream"},
		{"streaming_mode_mismatch", "chat.appendStream", "ts", streaming, "chunks", `[{"type":"markdown_text","text":"x"}]`},
		{"message_not_in_streaming_state", "chat.stopStream", "ts", posted},
		{"invalid_trigger_id", "views.open", "trigger_id", "x"},
		{"not_allowed_token_type", "apps.connections.open"},
	} {
		if got := w.call(c[1], c[2:]...).Error; got != c[0] {
			t.Errorf("%.40q: got %q", c, got)
		}
	}
}

func TestItRecordsPingsAndUnfurls(t *testing.T) {
	w := open(t, slacktest.Options{})
	w.call("chat.postMessage", "text", "<!channel> @everyone &lt;!here&gt; https://a.example", "unfurl_links", "false")
	w.call("chat.postMessage", "blocks", `[{"type":"section","text":{"type":"mrkdwn","text":"@here <@U1>"}}]`)
	ts := w.call("chat.startStream", "recipient_user_id", w.ana, "recipient_team_id", slacktest.TeamID, "markdown_text", "<!sub").TS
	w.call("chat.appendStream", "ts", ts, "markdown_text", "team^S1> https://b.example")
	w.call("chat.stopStream", "ts", ts)
	var targets []string
	for _, ping := range w.Pings() {
		targets = append(targets, ping.Target)
	}
	if !slices.Equal(targets, []string{"channel", "U1", "here", "S1"}) || !slices.Equal(w.Unfurls(), []string{"https://a.example"}) {
		t.Errorf("pinged %v and unfurled %v", targets, w.Unfurls())
	}
}

func TestRateLimitsArePerMethodAndForPostsPerChannel(t *testing.T) {
	w := open(t, slacktest.Options{RateLimits: true, Minute: time.Hour})
	var ts string
	for range 3 {
		ts = w.call("chat.postMessage", "text", "hi").TS
	}
	for range 50 {
		w.call("chat.update", "ts", ts, "text", "hi")
	}
	got := []string{
		w.call("chat.postMessage", "text", "hi").Error,
		w.call("chat.postMessage", "text", "hi", "channel", w.AddChannel("other")).Error,
		w.call("chat.update", "ts", ts, "text", "hi").Error,
	}
	if !slices.Equal(got, []string{"ratelimited", "", "ratelimited"}) || w.Throttled() != 2 {
		t.Errorf("got %q, with %d throttled", got, w.Throttled())
	}
}

func TestAHeldCallTakesEffectWhenReleased(t *testing.T) {
	w := open(t, slacktest.Options{})
	hold := w.Inject(slacktest.Fault{Hold: true, Skip: 1}, slacktest.PostMethods...)
	w.call("chat.postMessage", "text", "first")
	go func() {
		<-hold.Struck()
		if got := w.thread.BotMessages(); len(got) != 1 {
			t.Errorf("while held: %+v", got)
		}
		hold.Release()
	}()
	w.call("chat.postMessage", "text", "second")
	if _, err := w.thread.WaitText(w.ctx, "second"); err != nil {
		t.Error(err)
	}
}

func TestEachEventGoesToOneSocket(t *testing.T) {
	w := open(t, slacktest.Options{AckTimeout: time.Hour})
	first := w.dial()
	for range 2 {
		if e := w.read(first); e.Attempt != 1 || first.WriteJSON(e) != nil {
			t.Errorf("an event that waited for a socket came as %+v", e)
		}
	}
	second := w.dial()
	w.thread.Mention(w.ana, "again")
	kept, lost := w.read(first), w.read(second)
	_ = second.Close()
	if retried := w.read(first); kept.ID == lost.ID || retried.ID != lost.ID || retried.Attempt != 1 {
		t.Errorf("got %+v, %+v and %+v", kept, lost, retried)
	}
}

func TestAnUnacknowledgedEventIsRetriedThreeTimesAndThenLost(t *testing.T) {
	w := open(t, slacktest.Options{AckTimeout: time.Millisecond, Minute: time.Millisecond})
	conn := w.dial()
	var attempts []int
	for range 6 {
		attempts = append(attempts, w.read(conn).Attempt)
	}
	slices.Sort(attempts)
	if err := w.WaitAcked(w.ctx); err != nil || !slices.Equal(attempts, []int{1, 1, 2, 2, 3, 3}) {
		t.Errorf("got %v, %v", attempts, err)
	}
}
