package discord

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/bot"
)

var longToken = bot.Token(strings.Repeat("t", 100))

// card posts a card in a new thread.
func (r *rig) card() discordtest.Message {
	r.t.Helper()
	thread := r.Thread(r.CreateChannel(discordtest.GuildID, discordtest.Channel{Type: discordtest.PublicThread, Parent: r.general}))
	r.post(bot.Outgoing{Place: r.place(thread), Key: thread.ID, Card: &bot.Card{Title: "Approve?", Buttons: []bot.Button{
		{Label: "Approve", Style: bot.ButtonPrimary, Token: longToken}, {Label: "Edit", Token: "edit"},
	}}})
	return r.only(thread)
}

func TestClickIsAcknowledgedOnlyOnceStored(t *testing.T) {
	r := newRig(t)
	var attempts atomic.Int32
	rec := r.join(r.platform, &recorder{onClick: func(bot.Click) (*bot.Form, error) {
		equal(t, "acknowledgements before storing", r.Calls(discordtest.Callback), 0)
		if attempts.Add(1) == 1 {
			return nil, errors.New("the store is down")
		}
		return nil, nil
	}})
	card := r.card()
	r.Inject(discordtest.Fault{Status: 502}, discordtest.Callback)
	r.ok(r.Click(r.ana, card, "Approve").Wait(r.ctx))
	click := receive(r, rec.clicks)
	equal(t, "click", click, bot.Click{ID: click.ID, From: personID(r.ana), Token: longToken, Place: r.place(r.Thread(card.Channel)), Handle: click.Handle})
	equal(t, "private messages", len(r.Ephemerals(r.ana)), 0)
}

func TestClickThatCannotBeStoredIsToldSo(t *testing.T) {
	r := newRig(t, discordtest.Options{AckTimeout: patience})
	r.join(r.platform, &recorder{onClick: func(bot.Click) (*bot.Form, error) { return nil, errors.New("the store is down") }})
	r.ok(r.Click(r.ana, r.card(), "Approve").Wait(r.ctx))
	equal(t, "told", r.Ephemerals(r.ana)[0].Text, "That may not have been recorded. Please try again.")
}

func TestLoserOfTheCallbackRaceStaysQuiet(t *testing.T) {
	r := newRig(t)
	first, second := r.listen(), r.join(r.replica(discordtest.GuildID), &recorder{})
	r.ok(r.Click(r.ana, r.card(), "Approve").Wait(r.ctx))
	equal(t, "the click on both replicas", receive(r, first.clicks), receive(r, second.clicks))
	first.stop()
	second.stop()
	equal(t, "callbacks", r.Calls(discordtest.Callback), 2)
	equal(t, "private messages", len(r.Ephemerals(r.ana)), 0)
	equal(t, "warnings", strings.Contains(r.logs.String(), "WARN"), false)
}

func TestWhisperAnswersTheClickAndOtherwiseWritesDirectly(t *testing.T) {
	r := newRig(t, discordtest.Options{AckTimeout: patience})
	rec := r.listen()
	ack := r.Inject(discordtest.Fault{Hold: true}, discordtest.Callback)
	r.Click(r.ana, r.card(), "Approve")
	whisper := bot.Whisper{To: personID(r.ana), Handle: receive(r, rec.clicks).Handle, Text: "Only *finance* may: <@&1>"}
	done := make(chan error)
	go func() { done <- r.platform.Whisper(r.ctx, whisper) }()
	r.ok(r.WaitCalls(r.ctx, 1, discordtest.FollowUp)) // it has overtaken the acknowledgement
	ack.Release()
	r.ok(receive(r, done))
	equal(t, "in place", r.Ephemerals(r.ana)[0].Text, whisper.Text)

	r.ExpireInteractions()
	r.ok(r.platform.Whisper(r.ctx, whisper))
	equal(t, "direct", r.only(r.Thread(r.DirectChannel(r.ana))).Text, whisper.Text)
	r.RefuseDMs(r.ana)
	equal(t, "refused", outcome(r.platform.Whisper(r.ctx, whisper)), "refused: Cannot send messages to this user (50007)")
}

func editor(submitted chan<- string) *recorder {
	return &recorder{
		onClick: func(bot.Click) (*bot.Form, error) {
			return &bot.Form{Token: longToken, Title: "Edit", Submit: "Save", Fields: []bot.FormField{
				{ID: "f0", Label: "amount", Hint: "In dollars", Value: "900"},
				{ID: "f1", Label: "note", Multiline: true, Optional: true},
				{ID: "f2", Label: "currency", Value: "EUR", Choices: []string{"USD", "EUR"}, Optional: true},
			}}, nil
		},
		onSubmit: func(click bot.Click, values []bot.FormValue) []bot.FormProblem {
			if values[0].Value != "90" {
				return []bot.FormProblem{{ID: "f0", Text: values[0].Value + " is not a *number* @everyone"}}
			}
			submitted <- fmt.Sprint(click.Token == longToken, click.Place.Thread, values)
			return nil
		},
	}
}

func TestDialogWithProblemsReopensWithWhatWasTyped(t *testing.T) {
	r := newRig(t)
	submitted := make(chan string, 1)
	r.join(r.platform, editor(submitted))
	card := r.card()
	dialog, err := r.Click(r.ana, card, "Edit").Dialog(r.ctx)
	r.ok(err)
	want := []discordtest.Input{
		{ID: "f0", Label: "amount", Hint: "In dollars", Value: "900"},
		{ID: "f1", Label: "note", Multiline: true, Optional: true},
		{ID: "f2", Label: "currency", Value: "EUR", Choices: []string{"USD", "EUR"}, Optional: true},
	}
	for _, amount := range []string{"lots", "https://example.com"} {
		if !reflect.DeepEqual(dialog.Inputs, want) {
			t.Errorf("inputs:\n got %+v\nwant %+v", dialog.Inputs, want)
		}
		problems, err := dialog.Submit(r.ctx, map[string]string{"amount": amount, "note": "a\nb", "currency": "USD"})
		r.ok(err)
		equal(t, "problems", problems.Text, "Nothing was changed:\n- **amount**: "+amount+" is not a *number* @everyone")
		dialog, err = r.Click(r.ana, *problems, "Reopen").Dialog(r.ctx)
		r.ok(err)
		want[0].Value, want[1].Value, want[2].Value = amount, "a\nb", "USD"
	}
	_, err = dialog.Submit(r.ctx, map[string]string{"amount": "90"})
	r.ok(err)
	equal(t, "submitted", receive(r, submitted), fmt.Sprint(true, card.Channel, []bot.FormValue{{ID: "f0", Value: "90"}, {ID: "f1", Value: "a\nb"}, {ID: "f2", Value: "USD"}}))
	private := r.Ephemerals(r.ana)
	equal(t, "what is left", fmt.Sprint(len(private), private[0].Text, private[0].Labels()), "1Sent.[]")
	equal(t, "public messages", len(r.Thread(card.Channel).BotMessages()), 1)
	equal(t, "pings and unfurls", len(r.Pings())+len(r.Unfurls()), 0)
}

func TestDialogOutlivesARestart(t *testing.T) {
	r := newRig(t, discordtest.Options{AckTimeout: patience})
	submitted := make(chan string, 1)
	first := r.join(r.platform, editor(submitted))
	dialog, err := r.Click(r.ana, r.card(), "Edit").Dialog(r.ctx)
	r.ok(err)
	first.stop()
	r.ok(r.WaitSockets(r.ctx, 0))
	r.join(r.replica(discordtest.GuildID), editor(submitted))

	problems, err := dialog.Submit(r.ctx, map[string]string{"amount": "lots"})
	r.ok(err)
	equal(t, "problems", problems.Text, "Nothing was changed:\n- lots is not a *number* @everyone\nOpen the dialog again from the card.")
	_, err = dialog.Submit(r.ctx, map[string]string{"amount": "90"})
	r.ok(err)
	receive(r, submitted)
}

func TestSlashCommandsArriveAsChatCommands(t *testing.T) {
	r := newRig(t)
	rec := r.listen()
	thread := r.Thread(r.card().Channel)
	for _, command := range bot.Commands {
		words := []string{command.Name}
		if command.Takes != "" {
			words = append(words, `shop.digest note="a *b*"`)
		}
		r.ok(thread.Command(r.ctx, r.ana, command.Name, words[1:]...))
		got := rec.next()
		if want := (bot.Incoming{ID: got.ID, Place: r.place(thread), From: personID(r.ana), Text: "!" + strings.Join(words, " "), Addressed: true}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	direct := r.DirectChannel(r.ana)
	r.ok(r.Thread(direct).Command(r.ctx, r.ana, "new"))
	got := rec.next()
	equal(t, "direct", fmt.Sprint(got.Place, got.From), fmt.Sprint(directPlace(direct), personID(r.ana)))
}

func TestWhisperedLinkStaysWholeAndIsNotFetched(t *testing.T) {
	r := newRig(t)
	whisper := bot.Whisper{To: personID(r.ana), Text: strings.Repeat("Sign in. ", 300), Link: "https://id.example.com/a?state=_x_*y*&b=>@everyone"}
	r.ok(r.platform.Whisper(r.ctx, whisper))
	_, link, _ := strings.Cut(r.only(r.Thread(r.DirectChannel(r.ana))).Text, "…\n")
	equal(t, "link", link, "<https://id.example.com/a?state=_x_*y*&b=%3E@everyone>")
	equal(t, "unfurls and pings", len(r.Unfurls())+len(r.Pings()), 0)

	whisper.Link += strings.Repeat("x", contentLimit)
	equal(t, "too long", outcome(r.platform.Whisper(r.ctx, whisper)), "refused: the link is longer than a Discord message")
}
