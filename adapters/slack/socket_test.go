package slack_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/bot"
)

const openMethod = "apps.connections.open"

func TestBadTokensAreExplained(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	for _, c := range []struct{ bot, app, want string }{
		{"", slacktest.AppToken, "bot token is missing"},
		{slacktest.AppToken, slacktest.BotToken, "swapped"},
		{slacktest.AppToken, "", "is an app-level token"},
		{slacktest.BotToken, slacktest.BotToken, "app token is a bot token"},
		{"xoxb-wrong", slacktest.AppToken, "refused the bot token"},
		{slacktest.BotToken, "xapp-wrong", "refused the app token"},
		{slacktest.BotToken, "", "no way to deliver events"},
	} {
		platform, err := slack.New(r.ctx, slack.Options{BotToken: c.bot, AppToken: c.app, APIURL: strings.TrimSuffix(r.fake.APIURL(), "/")})
		if err == nil {
			err = platform.Run(r.ctx, r.recorder)
			platform.Close()
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "-wrong") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnAppTokenWithoutItsScopeEndsRun(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.fake.Inject(slacktest.Fault{Error: "missing_scope", Times: 1000}, openMethod)
	if err := r.platform.Run(r.ctx, r.recorder); err == nil || !strings.Contains(err.Error(), "connections:write") {
		t.Errorf("got %v", err)
	}
}

func TestALostSocketIsReplaced(t *testing.T) {
	for name, lose := range map[string]func(*slacktest.Server){
		"silent":    (*slacktest.Server).SilenceSockets,
		"dropped":   (*slacktest.Server).DropSockets,
		"refreshed": func(s *slacktest.Server) { s.Disconnect("refresh_requested") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, slacktest.Options{PingInterval: 20 * time.Millisecond}, func(o *slack.Options) { o.PingTimeout = 500 * time.Millisecond })
			r.listen()
			r.fake.Inject(slacktest.Fault{Status: http.StatusServiceUnavailable}, openMethod)
			lose(r.fake)
			r.fake.DM(r.ana, "still there?")
			if got := next(r, r.messages); got.Text != "still there?" || r.fake.Calls(openMethod) < 3 {
				t.Errorf("got %+v after %d dials", got, r.fake.Calls(openMethod))
			}
		})
	}
}

func TestConnectedFollowsTheSocket(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	if r.platform.Connected() {
		t.Error("connected before Run")
	}
	stop := r.listen()
	r.question()
	r.stored()
	if !r.platform.Connected() {
		t.Error("not connected while events arrive")
	}
	// By the third dial, the news of the first has long been read.
	r.fake.Inject(slacktest.Fault{Status: http.StatusBadGateway, Times: 1000}, openMethod)
	r.fake.DropSockets()
	r.check(r.fake.WaitCalls(r.ctx, 4, openMethod))
	if r.platform.Connected() {
		t.Error("connected without a socket")
	}
	stop()
}

func TestRedialsSlowDownWhenSlackHasTooManySockets(t *testing.T) {
	t.Parallel()
	r := newRig(t, slacktest.Options{})
	r.fake.SetCrowded(true)
	began := time.Now()
	r.run()
	r.check(r.fake.WaitCalls(r.ctx, 4, openMethod))
	if took := time.Since(began); took < 700*time.Millisecond {
		t.Errorf("four dials took only %s", took)
	}
	r.fake.SetCrowded(false)
	r.check(r.fake.WaitSockets(r.ctx, 1))
}

func TestRunFinishesStoringBeforeItReturnsAndSendingStillWorks(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	entered, release := make(chan struct{}), make(chan struct{})
	r.onMessage = func(bot.Incoming) error {
		close(entered)
		<-release
		return nil
	}
	stop := r.listen()
	thread := r.fake.DM(r.ana, "last words")
	next(r, entered)
	go close(release)
	stop()
	if len(r.messages) != 1 || r.platform.Connected() {
		t.Fatalf("stored %d, connected %t", len(r.messages), r.platform.Connected())
	}
	r.post(bot.Outgoing{Place: placeOf(thread), Markdown: "goodbye"})
	r.only(thread)
}
