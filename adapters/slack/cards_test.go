package slack_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

var approval = bot.Card{
	Title:   "Run shop.issue_refund?",
	Buttons: []bot.Button{{Label: "Approve", Style: bot.ButtonPrimary, Token: "yes:1"}, {Label: "Edit", Token: "edit:1"}},
}

func TestACardShowsEverythingLiterallyAndNotifiesOnlyItsPeople(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	value := "```\n*x* &amp; " + noisy
	card := bot.Card{
		Title: noisy,
		Intro: []bot.Line{
			{{Person: person(r.ana), Text: "Ana"}, {Text: " in "}, {Place: &answer.Place, Text: "here"}, {}},
			{},
			{{Person: "discord:1", Text: "Bo"}, {Text: " until "}, {Time: time.Unix(1e9, 0), Text: "noon"}},
		},
		Fields:  []bot.Field{{Name: "<!here>", Value: value}},
		Notes:   []bot.Line{{{Text: noisy}}},
		Buttons: approval.Buttons,
	}
	id := r.post(withCard(answer, card))
	got := r.only(thread)
	want := strings.Join([]string{"🔏 Countersign", noisy, "@Ana Lima in #" + r.channel, "Bo until noon", "<!here>", value, noisy}, "\n")
	if got.Text != want || got.Blocks[0] != "context" || !slices.Equal(got.Notified, []string{r.ana}) {
		t.Errorf("got %+v", got.Revision)
	}
	if !slices.Equal(got.Labels(), []string{"Approve", "Edit"}) || got.Buttons[0].Style != "primary" || got.Buttons[0].Value != "yes:1" {
		t.Errorf("got %+v", got.Buttons)
	}

	for _, message := range []bot.Outgoing{withCard(answer, bot.Card{Title: noisy}), final(answer, "Done."), withCard(answer, bot.Card{})} {
		r.edit(id, message)
		if got := r.only(thread); len(got.Buttons) > 0 || strings.Contains(got.Text, value) {
			t.Errorf("an edit left %+v", got.Revision)
		}
	}
	r.wantQuiet()
}

func TestTheLargestCardFits(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	traits := r.platform.Traits()
	thread, answer := r.question()
	card := bot.Card{Title: strings.Repeat("&", 150), Intro: slices.Repeat([]bot.Line{{{Text: strings.Repeat("🙂", 15)}}}, 100)}
	card.Fields = []bot.Field{{Name: "n", Value: strings.Repeat("<", traits.FieldLimit)}}
	rest := (traits.CardLimit-traits.FieldLimit-1)/(traits.CardFields-1) - 1
	card.Fields = append(card.Fields, slices.Repeat([]bot.Field{{Name: "n", Value: strings.Repeat("🙂", rest)}}, traits.CardFields-1)...)
	for n := range 10 {
		card.Buttons = append(card.Buttons, bot.Button{Label: strings.Repeat("b", n+1), Token: bot.Token(strings.Repeat("t", 100))})
	}
	r.edit(r.post(withCard(answer, card)), withCard(answer, card))
	if got := r.only(thread); len(got.Buttons) != 10 || !strings.Contains(got.Text, card.Fields[0].Value) {
		t.Errorf("got %d buttons and %d bytes", len(got.Buttons), len(got.Text))
	}
}

func TestEachClickArrivesWithItsOwnIDAndItsPlace(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	inThread, answer := r.question()
	for _, thread := range []*slacktest.Thread{inThread, r.fake.Thread(r.channel, "")} {
		answer.Place = placeOf(thread)
		r.post(withCard(answer, approval))
		card := r.only(thread)
		r.fake.Thread(r.channel, card.TS).Reply(r.ana, "so that a card at the top level is a root")
		r.check(r.fake.Click(r.ana, card, "Approve").Wait(r.ctx))
		r.check(r.fake.Click(r.ana, card, "Approve").Wait(r.ctx))
		first, second := next(r, r.clicks), next(r, r.clicks)
		if first.From != person(r.ana) || first.Token != "yes:1" || first.Place != answer.Place || first.ID == second.ID {
			t.Errorf("got %+v and %+v", first, second)
		}
		r.check(r.platform.Whisper(r.ctx, bot.Whisper{Place: first.Place, To: first.From, Handle: first.Handle, Text: "Not you."}))
		if len(thread.Ephemerals()) != 1 || r.fake.Calls("conversations.replies") > 0 {
			t.Errorf("whispered %+v with %v", thread.Ephemerals(), r.fake.CallsByMethod())
		}
	}
}

func TestADialogShowsProblemsInPlaceUntilItIsAccepted(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (*rig, func()){
		"socket": func(t *testing.T) (*rig, func()) {
			r := newRig(t, slacktest.Options{})
			return r, func() { r.listen() }
		},
		"HTTP": func(t *testing.T) (*rig, func()) {
			r := newHTTPRig(t)
			return r, r.listenHTTP
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, listen := start(t)
			r.onClick = func(bot.Click) *bot.Form {
				return &bot.Form{Token: "form:1", Title: "Edit", Submit: "Save", Fields: []bot.FormField{
					{ID: "z", Label: "amount", Hint: "A number", Value: "900"},
					{ID: "b", Label: "currency", Value: "EUR", Choices: []string{"EUR", "USD"}},
					{ID: "a", Label: "note", Multiline: true, Optional: true},
				}}
			}
			submitted := make(chan []bot.FormValue, 1)
			r.onSubmit = func(values []bot.FormValue) []bot.FormProblem {
				if values[0].Value == "lots" {
					return []bot.FormProblem{{ID: "z", Text: "Not a number."}, {Text: "Try again."}, {ID: "a", Text: "Say why."}}
				}
				submitted <- values
				return nil
			}
			listen()
			thread, answer := r.question()
			r.stored()
			r.post(withCard(answer, approval))
			dialog, err := r.fake.Click(r.ana, r.only(thread), "Edit").Dialog(r.ctx)
			r.check(err)
			if dialog.Title != "Edit" || dialog.Inputs[0].Hint != "A number" || dialog.Inputs[1].Value != "EUR" || !dialog.Inputs[2].Multiline {
				t.Errorf("got %+v", dialog)
			}

			problems, err := dialog.Submit(r.ctx, map[string]string{"amount": "lots"})
			if err != nil || !maps.Equal(problems, map[string]string{"amount": "Not a number. Try again.", "note": "Say why."}) {
				t.Errorf("got %v, %v", problems, err)
			}
			if problems, err = dialog.Submit(r.ctx, map[string]string{"currency": "USD"}); len(problems) > 0 || err != nil {
				t.Errorf("got %v, %v", problems, err)
			}
			if got := next(r, submitted); !slices.Equal(got, []bot.FormValue{{ID: "z", Value: "900"}, {ID: "b", Value: "USD"}, {ID: "a"}}) {
				t.Errorf("got %+v", got)
			}
			_, refused, accepted := next(r, r.clicks), next(r, r.clicks), next(r, r.clicks)
			if accepted.Token != "form:1" || accepted.Place != answer.Place || accepted.ID == refused.ID {
				t.Errorf("got %+v after %+v", accepted, refused)
			}
		})
	}
}

func TestTheHomeTabListsRequestsAndFollowsAClick(t *testing.T) {
	t.Parallel()
	r := newRig(t, slacktest.Options{})
	card := approval
	card.Intro, card.Notes = []bot.Line{{{Text: noisy}}}, []bot.Line{{{Text: "1 of 2"}}}
	full := slices.Repeat([]bot.Card{card}, 10)
	r.overview = func(who agent.PersonID) bot.Overview {
		if who != person(r.ana) || len(r.clicks) > 0 {
			return bot.Overview{}
		}
		return bot.Overview{ToDecide: full, Requested: full, More: 3}
	}
	r.listen()
	home, err := r.fake.OpenHome(r.ctx, r.ana)
	r.check(err)
	if strings.Count(home.Text, noisy) != 20 || !strings.Contains(home.Text, "3 more") {
		t.Errorf("got %q", home.Text)
	}
	r.fake.Click(r.ana, home, "Approve")
	_, err = r.fake.WaitHome(r.ctx, r.ana, "Nothing needs your decision.")
	r.check(err)
	if click := next(r, r.clicks); click.Place != (agent.Place{Platform: "slack"}) || click.Token != "yes:1" {
		t.Errorf("got %+v", click)
	}
}
