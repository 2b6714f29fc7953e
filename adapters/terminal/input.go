package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/bot"
)

// key is how a button is pressed: by its letter or its word, alone on a line.
type key struct{ letter, word string }

func keyFor(label string) (key, bool) {
	switch {
	case slices.Contains([]string{"Approve", "Confirm", "Answer", "Agree", "Send the link again"}, label):
		return key{"y", "yes"}, true
	case slices.Contains([]string{"Deny", "Decline", "Cancel"}, label):
		return key{"n", "no"}, true
	case label == "Edit":
		return key{"e", "edit"}, true
	case strings.HasPrefix(label, "Approve all"):
		return key{"a", "all"}, true
	case strings.HasPrefix(label, "Approve for"):
		return key{"r", "remember"}, true
	}
	return key{}, false
}

func prompt(card *shownCard) string {
	if card == nil {
		return "> "
	}
	var choices []string
	for _, button := range card.Buttons {
		if k, ok := keyFor(button.Label); ok {
			choices = append(choices, fmt.Sprintf("[%s] %s", k.letter, button.Label))
		}
	}
	return fmt.Sprintf("#%d %s %s > ", card.number, card.Title, strings.Join(choices, "  "))
}

// take presses a button of the open card, or else sends the line as a message.
func (c *conversation) take(ctx context.Context, text string, card *shownCard) error {
	if card != nil {
		for _, button := range card.Buttons {
			if k, ok := keyFor(button.Label); ok && slices.Contains([]string{k.letter, k.word, strings.ToLower(button.Label)}, strings.ToLower(text)) {
				return c.press(ctx, button)
			}
		}
	}
	if name, isSlash := strings.CutPrefix(text, "/"); isSlash && slices.ContainsFunc(bot.Commands, func(command bot.Command) bool { return strings.HasPrefix(name+" ", command.Name+" ") }) {
		text = "!" + name
	}
	return c.send(ctx, text)
}

func (c *conversation) send(ctx context.Context, text string) error {
	return c.settle(ctx, func() (bool, error) {
		return true, c.receiver.Message(ctx, bot.Incoming{ID: bot.MessageID(c.nextID()), Place: c.place, From: c.person.ID, Text: text, Addressed: true})
	})
}

// settle submits something and, if it was stored, waits until the thread has dealt with it.
func (c *conversation) settle(ctx context.Context, submit func() (stored bool, err error)) error {
	select {
	case <-c.rested: // left by a timer
	default:
	}
	if stored, err := submit(); !stored || err != nil {
		return err
	}
	select {
	case <-c.rested:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *conversation) click(token bot.Token) bot.Click {
	return bot.Click{ID: c.nextID(), From: c.person.ID, Token: token, Place: c.place}
}

func (c *conversation) press(ctx context.Context, button bot.Button) error {
	var form *bot.Form
	err := c.settle(ctx, func() (stored bool, err error) {
		form, err = c.receiver.Click(ctx, c.click(button.Token))
		return form == nil, err
	})
	if form == nil || err != nil {
		return err
	}
	c.screen.say(form.Title + ". An empty line keeps a value.")
	values := make([]bot.FormValue, len(form.Fields))
	for i, field := range form.Fields {
		typed, err := c.ask(ctx, fieldPrompt(field))
		if err != nil {
			return err
		}
		values[i] = bot.FormValue{ID: field.ID, Value: cmp.Or(typed, field.Value)}
	}
	return c.settle(ctx, func() (bool, error) {
		problems, err := c.receiver.SubmitForm(ctx, c.click(form.Token), values)
		for _, problem := range problems {
			c.screen.say(problem.Text)
		}
		return len(problems) == 0, err
	})
}

func fieldPrompt(field bot.FormField) string {
	label := field.Label
	if hint := strings.TrimSpace(field.Hint + " " + strings.Join(field.Choices, " / ")); hint != "" {
		label += " (" + hint + ")"
	}
	return fmt.Sprintf("%s [%s] > ", label, field.Value)
}

// leave withdraws what is still open, since nobody will be here to decide it.
func (c *conversation) leave(ctx context.Context, cause error) error {
	if c.screen.openCard() != nil || c.inputs > 0 && ctx.Err() != nil {
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if ctx.Err() != nil {
			c.screen.mute()
		}
		_ = c.send(stopping, "!stop") // at worst the requests expire
	}
	if errors.Is(cause, io.EOF) {
		return nil
	}
	return cause
}
