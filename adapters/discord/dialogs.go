package discord

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// headStart lets a replica that remembers a dialog answer before one that started since it was opened.
const headStart = 700 * time.Millisecond

// dialog is remembered because Discord closes one on sending, even if its values are wrong, and
// sends back neither its labels nor the card that it came from.
type dialog struct {
	form  bot.Form
	place agent.Place
}

type dialogKey struct {
	person agent.PersonID
	token  bot.Token
}

type modal struct {
	CustomID   string      `json:"custom_id"`
	Title      string      `json:"title"`
	Components []component `json:"components"`
}

func (l *listener) open(click bot.Click, form bot.Form) response {
	l.dialogs.put(dialogKey{click.From, form.Token}, dialog{form, click.Place})
	return showForm(form)
}

func (l *listener) reopen(ctx context.Context, click bot.Click) response {
	if d, known := l.dialogs.get(dialogKey{click.From, click.Token}); known {
		return showForm(d.form)
	}
	sleep(ctx, headStart)
	return privately("That dialog is gone. Open it again from the card.")
}

func showForm(form bot.Form) response {
	m := modal{CustomID: string(form.Token), Title: form.Title}
	for _, field := range form.Fields {
		m.Components = append(m.Components, component{Type: labelComponent, Label: field.Label, Description: field.Hint, Component: input(field)})
	}
	return response{discordgo.InteractionResponseModal, m}
}

func input(field bot.FormField) *component {
	c := &component{CustomID: field.ID, Required: new(!field.Optional)}
	// A menu cannot offer the empty text.
	if len(field.Choices) == 0 || slices.Contains(field.Choices, "") {
		c.Type, c.Style, c.Value = discordgo.TextInputComponent, int(discordgo.TextInputShort), field.Value
		if field.Multiline {
			c.Style = int(discordgo.TextInputParagraph)
		}
		return c
	}
	c.Type = discordgo.SelectMenuComponent
	if field.Optional {
		c.MinValues = new(0)
	}
	for _, choice := range field.Choices {
		c.Options = append(c.Options, option{choice, choice, choice == field.Value})
	}
	return c
}

func (l *listener) submit(ctx context.Context, i *interaction, click bot.Click) (response, error) {
	var values []bot.FormValue
	for _, label := range i.Data.Components {
		if c := label.Component; c != nil {
			values = append(values, bot.FormValue{ID: c.CustomID, Value: cmp.Or(c.Value, strings.Join(c.Values, ""))})
		}
	}
	key := dialogKey{click.From, click.Token}
	d, known := l.dialogs.get(key)
	if known {
		click.Place = d.place
	}
	problems, err := l.receiver.SubmitForm(ctx, click, values)
	switch {
	case err != nil:
		return response{}, err
	case len(problems) == 0:
		l.dialogs.forget(key)
		if isPrivate(&i.Message) {
			return replacing(privatePayload("Sent.")), nil
		}
		return acknowledged, nil
	case !known:
		sleep(ctx, headStart)
		return privately(describe(problems, bot.Form{}) + "\nOpen the dialog again from the card."), nil
	}
	d.form = filledIn(d.form, values)
	l.dialogs.put(key, d)
	body := privatePayload(describe(problems, d.form))
	body.Components = buttonRows([]bot.Button{{Label: "Reopen", Token: click.Token}})
	if isPrivate(&i.Message) {
		return replacing(body), nil
	}
	return response{discordgo.InteractionResponseChannelMessageWithSource, body}, nil
}

// replacing puts body in place of the private message that the dialog was reopened from.
func replacing(body payload) response {
	body.Flags &^= discordgo.MessageFlagsEphemeral // fixed when a message is made
	return response{discordgo.InteractionResponseUpdateMessage, body}
}

func filledIn(form bot.Form, values []bot.FormValue) bot.Form {
	form.Fields = slices.Clone(form.Fields)
	for i, field := range form.Fields {
		if at := slices.IndexFunc(values, func(v bot.FormValue) bool { return v.ID == field.ID }); at >= 0 {
			form.Fields[i].Value = values[at].Value
		}
	}
	return form
}

func describe(problems []bot.FormProblem, form bot.Form) string {
	lines := []string{"Nothing was changed:"}
	for _, problem := range problems {
		label := ""
		if at := slices.IndexFunc(form.Fields, func(f bot.FormField) bool { return f.ID == problem.ID }); at >= 0 {
			label = "**" + literal(form.Fields[at].Label) + "**: "
		}
		lines = append(lines, "- "+label+literal(problem.Text))
	}
	return strings.Join(lines, "\n")
}
