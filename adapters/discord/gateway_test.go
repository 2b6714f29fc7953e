package discord

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/bot"
)

// The fake resumes only at resume_gateway_url, only on v10, and not after a close with 1000.
func TestBrokenConnectionIsResumedWithNothingLostOrRepeated(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*discordtest.Server){
		"dropped":            (*discordtest.Server).DropSockets,
		"asked to reconnect": (*discordtest.Server).RequestReconnect,
		"closed with 4000":   func(s *discordtest.Server) { s.CloseSockets(4000) },
		"closed with 1001":   func(s *discordtest.Server) { s.CloseSockets(1001) },
		"asked again while resuming": func(s *discordtest.Server) {
			s.FailLogins(discordtest.ReconnectBeforeReady)
			s.DropSockets()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			rec := r.listen()
			thread := r.Mention(r.ana, r.general, "one")
			rec.next()
			interrupt(r.Server)
			thread.Reply(r.ana, "two")
			r.ok(r.WaitSockets(r.ctx, 1))
			thread.Reply(r.ana, "three")
			equal(t, "messages", fmt.Sprint(rec.until("three")), "[two three]")
			equal(t, "gateway", r.Gateway(), discordtest.GatewayStats{Identifies: 1, Resumes: 1, Live: 1, Open: 1})
			equal(t, "connected", r.platform.Connected(), true)
		})
	}
}

// Given the socket itself, discordgo deadlocks on the first three and waits for ever on the fourth.
func TestLoginSurvivesTroubleBeforeReady(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]discordtest.LoginFault{
		"op 7 before hello":  discordtest.ReconnectBeforeHello,
		"op 7 before READY":  discordtest.ReconnectBeforeReady,
		"op 11 before READY": discordtest.AckBeforeReady,
		"silence":            discordtest.SilenceBeforeReady,
		"op 9":               discordtest.InvalidLogin,
		"close 4009":         4009,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, discordtest.Options{Heartbeat: 500 * time.Millisecond})
			r.FailLogins(fault)
			rec := r.listen()
			r.Mention(r.ana, r.general, "hello")
			equal(t, "text", rec.next().Text, "hello")
		})
	}
}

func TestSilentSocketIsReplaced(t *testing.T) {
	r := newRig(t, discordtest.Options{Heartbeat: 500 * time.Millisecond})
	rec := r.listen()
	r.Mention(r.ana, r.general, "before")
	rec.next()
	r.FailLogins(discordtest.SilenceBeforeReady)
	r.SilenceSockets()
	r.Mention(r.ana, r.general, "during")
	r.awaitLog("i/o timeout")
	equal(t, "connected while silent", r.platform.Connected(), false)
	equal(t, "text", rec.next().Text, "during")
	r.ok(r.WaitGateway(r.ctx, func(g discordtest.GatewayStats) bool { return g.Open == 1 && g.Live == 1 }))
}

func TestMessagesMissedBetweenLoginsArriveInOrder(t *testing.T) {
	r := newRig(t)
	rec := r.listen()
	thread, direct := r.Mention(r.ana, r.general, "start"), r.DM(r.ana, "start")
	rec.next()
	rec.next()

	reading := r.Inject(discordtest.Fault{Hold: true, Times: 100}, discordtest.ListMessages)
	r.InvalidateSessions()
	var want []string
	for i := range 130 {
		want = append(want, fmt.Sprint("missed ", i))
		thread.Reply(r.ana, want[i])
	}
	r.Send(discordtest.Post{From: r.AddUser("alerts", discordtest.Bot), Channel: thread.ID, Display: "discordgo fails this page"})
	r.Send(discordtest.Post{From: r.ana, Channel: r.general, Text: "chatter"})
	other := r.Mention(r.ana, r.general, "new")
	direct.Reply(r.ana, "direct")
	receive(r, reading.Struck())
	thread.Reply(r.ana, "live")
	reading.Release()

	got := map[string][]string{}
	for !slices.Contains(got[thread.ID], "live") || got[other.ID] == nil || !slices.Contains(got[direct.ID], "direct") {
		m := rec.next()
		if key := homeChannel(m.Place); m.Text != "start" && !slices.Contains(got[key], m.Text) { // the bot drops repeats
			got[key] = append(got[key], m.Text)
		}
	}
	equal(t, "thread", fmt.Sprint(got[thread.ID]), fmt.Sprint(append(want, "live")))
	equal(t, "conversations", len(got), 3)
	equal(t, "logins", r.Gateway().Identifies, 2)
}

func TestRestartPicksUpWhatWasMissedOrNotYetStored(t *testing.T) {
	r := newRig(t)
	stuck := make(chan struct{})
	first := r.join(r.platform, &recorder{onMessage: func(ctx context.Context, m bot.Incoming) error {
		if m.Text == "not stored" {
			close(stuck)
			<-ctx.Done()
		}
		return ctx.Err()
	}})
	r.Mention(r.ana, r.general, "not stored")
	receive(r, stuck)
	direct := r.DM(r.ana, "stored")
	first.next()
	first.stop()
	r.Mention(r.ana, r.general, "while down")
	direct.Reply(r.ana, "direct while down")

	second := r.start(r.replica(discordtest.GuildID), &recorder{})
	missing := []string{"not stored", "while down", "direct while down"}
	for len(missing) > 0 {
		text := second.next().Text
		missing = slices.DeleteFunc(missing, func(m string) bool { return m == text })
	}
}

func TestFirstStartReadsNoHistoryAndTheCursorIsWrittenRarely(t *testing.T) {
	r := newRig(t)
	old := r.Mention(r.ana, r.general, "before the bot ever ran")
	for snowflakeAt(time.Now()) <= parseID(old.ID) { // the clock has to pass one millisecond
	}
	rec := r.listen()
	for range 200 {
		r.Mention(r.ana, r.general, "hello")
	}
	for range 200 {
		equal(t, "text", rec.next().Text, "hello")
	}
	rec.stop()
	equal(t, "history reads", r.Calls(discordtest.ListMessages), 0)
	if r.shared.puts > 8 {
		t.Errorf("the cursor was written %d times", r.shared.puts)
	}
}

func TestCursorStaysBehindUnfinishedWork(t *testing.T) {
	p := &progress{holds: map[snowflake]int{}}
	newest := snowflakeAt(time.Now())
	p.saw(newest)
	p.newestAt = time.Now().Add(time.Hour)
	equal(t, "while an older message may still come", p.done(), snowflakeAt(newest.time().Add(-disorder)))
	p.newestAt = time.Time{}
	p.hold(7)
	p.hold(7)
	p.release(7)
	equal(t, "while held", p.done(), 7)
	p.release(7)
	equal(t, "afterwards", p.done(), newest)
}

func TestFailedStoreIsRetriedInOrderWhileOtherThreadsGoOn(t *testing.T) {
	r := newRig(t)
	var down atomic.Bool
	down.Store(true)
	rec := r.join(r.platform, &recorder{onMessage: func(_ context.Context, m bot.Incoming) error {
		if m.Text == "one" && down.Load() {
			return &refusal{RefusedError: &bot.RefusedError{Reason: "the store is down"}} // whatever the error
		}
		return nil
	}})
	r.Mention(r.ana, r.general, "one").Reply(r.ana, "two")
	r.Mention(r.ana, r.general, "elsewhere")
	equal(t, "first", rec.next().Text, "elsewhere")
	r.awaitLog("the store is down")
	down.Store(false)
	equal(t, "then", fmt.Sprint(rec.until("two")), "[one two]")
}

// discordgo would answer op 9 with another identify at once.
func TestEveryLoginWaitsForTheSharedBudget(t *testing.T) {
	r := newRig(t)
	refusals := make(chan struct{}, 1000)
	rec := r.listen()
	r.shared.mu.Lock()
	r.shared.refuse = func(string) bool { refusals <- struct{}{}; return true }
	r.shared.mu.Unlock()
	r.InvalidateSessions()
	for range 3 {
		receive(r, refusals)
	}
	equal(t, "logins while refused", r.Gateway().Identifies, 1)

	r.shared.mu.Lock()
	r.shared.refuse = nil
	r.shared.mu.Unlock()
	r.ok(r.WaitSockets(r.ctx, 1))
	rec.stop()
	equal(t, "logins", r.Gateway().Identifies, 2)
	equal(t, "counted", r.shared.taken[r.platform.sharedKey("logins-per-day")], 2)
}

func TestLastLoginsOfTheDayAreNotSpent(t *testing.T) {
	r := newRig(t)
	r.SpendLogins(995)
	rec := r.start(r.platform, &recorder{})
	r.awaitLog("logins are used up")
	rec.stop()
	r.ok(rec.err)
	equal(t, "logins", r.Gateway().Identifies, 0)
}

func TestShardsFollowWhatDiscordAsksFor(t *testing.T) {
	r := newRig(t)
	channels, seen := []string{}, map[snowflake]bool{}
	for len(seen) < 3 {
		guildID := r.AddGuild()
		if shard := parseID(guildID) >> timeShift % 3; !seen[shard] {
			seen[shard], channels = true, append(channels, r.CreateChannel(guildID, discordtest.Channel{Name: "general"}))
		}
	}
	rec := r.join(r.replica(), &recorder{})
	r.RequireShards(3)
	r.CloseSockets(4011)
	r.ok(r.WaitSockets(r.ctx, 3))
	for _, channelID := range channels {
		r.Mention(r.ana, channelID, "hello")
		equal(t, "channel", rec.next().Place.Channel, channelID)
	}
	r.DM(r.ana, "direct")
	rec.until("direct")
}

func TestRunEndsWithTheCauseWhenRetryingCannotHelp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options discordtest.Options
		spoil   func(*rig)
		want    string
	}{
		"intent off": {discordtest.Options{NoMessageContent: true}, func(*rig) {}, "Message Content intent is off"},
		"token reset while connected": {spoil: func(r *rig) {
			r.ok(r.WaitSockets(r.ctx, 1))
			r.CloseSockets(4004)
		}, want: "token was refused"},
		"token reset before a new login": {spoil: func(r *rig) {
			r.ok(r.WaitSockets(r.ctx, 1))
			r.Inject(discordtest.Fault{Status: 401}, discordtest.GetGateway)
			r.InvalidateSessions()
		}, want: "token was refused"},
		"more shards, but no more recommended": {spoil: func(r *rig) {
			r.ok(r.WaitSockets(r.ctx, 1))
			r.CloseSockets(4011)
		}, want: "more shards"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.options)
			rec := r.start(r.platform, &recorder{})
			c.spoil(r)
			receive(r, rec.ended)
			if rec.err == nil || !strings.Contains(rec.err.Error(), c.want) {
				t.Errorf("Run returned %v, want %q", rec.err, c.want)
			}
			equal(t, "logins", r.Gateway().Identifies, 1)
			equal(t, "connected", r.platform.Connected(), false)
		})
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	r := newRig(t)
	for want, change := range map[string]func(*Options){
		"token was refused": func(o *Options) { o.Token = "wrong" },
		"no bot token":      func(o *Options) { o.Token = "" },
		"not a server id":   func(o *Options) { o.Guilds = []string{"My Server"} },
		"api_url":           func(o *Options) { o.APIURL = "no-scheme/api" },
	} {
		options := Options{Token: discordtest.BotToken, APIURL: r.APIURL(), Shared: r.shared}
		change(&options)
		if _, err := New(r.ctx, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if !strings.HasSuffix(r.platform.InviteURL(), discordtest.AppID+"&scope=bot+applications.commands&permissions=309237763072") {
		t.Errorf("invite: %s", r.platform.InviteURL())
	}
}
