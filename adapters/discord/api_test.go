package discord

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/bot"
)

// discordgo would resend after the 502s, and sleep for an hour after the 429s.
func TestPostMakesOneAttemptAndSaysWhetherItMayHaveWorked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault discordtest.Fault
		want  string
	}{
		"502":              {discordtest.Fault{Status: 502, HTML: true}, "unknown"},
		"502 after effect": {discordtest.Fault{Status: 502, AfterEffect: true}, "unknown"},
		"500":              {discordtest.Fault{Status: 500}, "unknown"},
		"dropped":          {discordtest.Fault{AfterEffect: true}, "unknown"},
		"403":              {discordtest.Fault{Status: 403, Code: 50013}, "refused: Forbidden (50013)"},
		"403 page":         {discordtest.Fault{Status: 403, HTML: true}, "refused: Forbidden (403)"},
		"429":              {discordtest.Fault{RetryAfter: time.Hour + 500*time.Millisecond}, "wait 1h0m0.5s, channel only true"},
		"global 429":       {discordtest.Fault{RetryAfter: time.Hour, Global: true}, "wait 1h0m0s, channel only false"},
		"429 page":         {discordtest.Fault{RetryAfter: time.Hour, HTML: true}, "wait 1h0m0s, channel only false"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Inject(c.fault, discordtest.CreateMessage)
			_, err := r.platform.Post(r.ctx, bot.Outgoing{Place: topLevel(r.general), Key: "k", Markdown: "hello"})
			equal(t, "outcome", outcome(err), c.want)
			equal(t, "attempts", r.Calls(discordtest.CreateMessage), 1)
		})
	}
}

func outcome(err error) string {
	if limit, ok := errors.AsType[*bot.RateLimitError](err); ok {
		return fmt.Sprintf("wait %v, channel only %v", limit.Wait, limit.ChannelOnly)
	}
	if refused, ok := errors.AsType[*bot.RefusedError](err); ok {
		return "refused: " + refused.Reason
	}
	if err != nil {
		return "unknown"
	}
	return "sent"
}

// discordgo would sleep in the bucket, whatever the context says.
func TestSpentRouteFailsAtOnceWithoutAskingDiscord(t *testing.T) {
	r := newRig(t, discordtest.Options{RateLimits: true, Minute: 12 * time.Hour})
	var last bot.MessageID
	for i := range 5 {
		last = r.post(bot.Outgoing{Place: topLevel(r.general), Key: fmt.Sprint(i), Markdown: "hello"})
	}
	_, err := r.platform.Post(r.ctx, bot.Outgoing{Place: topLevel(r.general), Key: "sixth", Markdown: "hello"})
	if limit, ok := errors.AsType[*bot.RateLimitError](err); !ok || !limit.ChannelOnly || limit.Wait < 50*time.Minute {
		t.Errorf("got %v, want about an hour in this channel", err)
	}
	r.ok(r.platform.Edit(r.ctx, last, bot.Outgoing{Place: topLevel(r.general), Markdown: "edits have their own limit"}))
	r.post(bot.Outgoing{Place: topLevel(r.AddChannel("other")), Key: "other", Markdown: "hello"})
	equal(t, "429s", r.Throttled(), 0)
}

func TestGlobalLimitHoldsBackEverythingButInteractions(t *testing.T) {
	r := newRig(t)
	r.listen()
	card := r.card()
	r.Inject(discordtest.Fault{RetryAfter: time.Hour, Global: true}, discordtest.CreateMessage)
	for _, channelID := range []string{r.general, r.AddChannel("other")} {
		_, err := r.platform.Post(r.ctx, bot.Outgoing{Place: topLevel(channelID), Markdown: "hello"})
		equal(t, "limited", strings.HasSuffix(outcome(err), "channel only false"), true)
	}
	equal(t, "posts", r.Calls(discordtest.CreateMessage), 2)
	r.ok(r.Click(r.ana, card, "Approve").Wait(r.ctx))
}

func TestLookupWaitsOutAShortLimit(t *testing.T) {
	r := newRig(t)
	r.Inject(discordtest.Fault{RetryAfter: time.Millisecond}, discordtest.GetMember)
	account, err := r.platform.Account(r.ctx, personID(r.ana), topLevel(r.general))
	r.ok(err)
	equal(t, "member", account.Member, true)
}

func TestCallEndsWithItsContextAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	held := r.Inject(discordtest.Fault{Hold: true}, discordtest.CreateMessage)
	ctx, cancel := context.WithCancel(r.ctx)
	failed := make(chan error)
	go func() {
		_, err := r.platform.Post(ctx, bot.Outgoing{Place: topLevel(r.general), Markdown: "stuck"})
		failed <- err
	}()
	receive(r, held.Struck())
	r.post(bot.Outgoing{Place: topLevel(r.general), Markdown: "discordgo would queue this on the same bucket"})
	cancel()
	equal(t, "cancelled", errors.Is(receive(r, failed), context.Canceled), true)
}

func TestNoBucketOutlivesItsLimit(t *testing.T) {
	r := newRig(t)
	r.platform.api.session.Ratelimiter = nil // any use of discordgo's ever-growing table would panic
	r.post(bot.Outgoing{Place: topLevel(r.general), Markdown: "hello"})
	limits := r.platform.api.session.Client.Transport.(*rateLimits)
	equal(t, "routes kept", len(limits.spent), 0)
	for i := range 100 {
		limits.note(fmt.Sprint("route ", i), &bot.RateLimitError{Wait: -time.Second, ChannelOnly: true})
	}
	equal(t, "refilled routes kept", len(limits.spent), 1)
}

func TestErrorsHoldNoInteractionToken(t *testing.T) {
	r := newRig(t)
	for _, fault := range []discordtest.Fault{{}, {Status: 502}, {Status: 500}, {RetryAfter: time.Hour}} {
		r.Inject(fault, discordtest.FollowUp)
		err := r.platform.Whisper(r.ctx, bot.Whisper{To: personID(r.ana), Handle: "interaction-token", Text: "no"})
		if err == nil || strings.Contains(err.Error(), "interaction-token") {
			t.Errorf("%+v gave %v", fault, err)
		}
	}
}

// discordgo's endpoints are variables of the whole process, and name v9. The fake serves only v10.
func TestTwoPlatformsKeepTheirOwnAddresses(t *testing.T) {
	r := newRig(t)
	other := discordtest.New(discordtest.Options{})
	defer other.Close()
	_, err := New(r.ctx, Options{Token: "Bot " + discordtest.BotToken, APIURL: other.APIURL() + "v10", Shared: r.shared})
	r.ok(err)
	r.post(bot.Outgoing{Place: topLevel(r.general), Markdown: "hello"})
	equal(t, "here", r.Calls(discordtest.CreateMessage), 1)
	equal(t, "there", other.Calls(discordtest.CreateMessage), 0)
}
