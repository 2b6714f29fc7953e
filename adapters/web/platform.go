// Package web is the platform behind the console's chat page: one conversation with one person.
package web

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Name is the first part of the chat page's ids.
const Name = "web"

// Operator is the only person on this platform.
const Operator agent.PersonID = Name + ":operator"

// Traits implements bot.Platform. A page has no limits worth the name.
func (*Chat) Traits() bot.Traits {
	const unlimited = math.MaxInt32 / 8
	return bot.Traits{
		Name: Name, TextLimit: unlimited, Measure: func(markdown string) int { return len(markdown) },
		CardLimit: unlimited, CardFields: unlimited, FieldLimit: unlimited, FormFields: 20, FormValueLimit: 4000,
		DraftInterval: 50 * time.Millisecond, ShowsActivity: true, KeepsActivity: true,
	}
}

// Run implements bot.Platform.
func (c *Chat) Run(ctx context.Context, receiver bot.Receiver) error {
	c.receiver = receiver
	close(c.listening)
	<-ctx.Done()
	return nil
}

// Connected implements bot.Platform.
func (*Chat) Connected() bool { return true }

// Account implements bot.Platform.
func (c *Chat) Account(_ context.Context, id agent.PersonID, _ agent.Place) (bot.Account, error) {
	if id != Operator {
		return bot.Account{Disabled: true}, nil
	}
	return bot.Account{Person: agent.Person{ID: Operator, Name: "Operator", TimeZone: c.timeZone}, Member: true}, nil
}

// Post implements bot.Platform.
func (c *Chat) Post(ctx context.Context, message bot.Outgoing) (bot.MessageID, error) {
	id := bot.MessageID(message.Key)
	return id, c.Edit(ctx, id, message)
}

// Edit implements bot.Platform.
func (c *Chat) Edit(_ context.Context, id bot.MessageID, message bot.Outgoing) error {
	c.show(bot.ThreadAt(message.Place), Entry{ID: string(id), Markdown: message.Markdown, Activity: slices.Clone(message.Activity), Card: message.Card})
	return nil
}

// Delete implements bot.Platform.
func (c *Chat) Delete(_ context.Context, place agent.Place, id bot.MessageID) error {
	c.change(bot.ThreadAt(place), func(view *View) {
		view.Entries = slices.DeleteFunc(view.Entries, func(entry Entry) bool { return entry.ID == string(id) })
	})
	return nil
}

// Find implements bot.Platform. Editing a message that was never shown shows it, so any key will do.
func (*Chat) Find(_ context.Context, message bot.Outgoing, _ time.Time) (bot.MessageID, error) {
	return bot.MessageID(message.Key), nil
}

// Whisper implements bot.Platform.
func (c *Chat) Whisper(_ context.Context, whisper bot.Whisper) error {
	c.show(bot.ThreadAt(whisper.Place), Entry{ID: newID(), Whisper: &whisper})
	return nil
}

// ShowStatus implements bot.StatusShower.
func (c *Chat) ShowStatus(place agent.Place, status bot.Status, _ string) {
	c.change(bot.ThreadAt(place), func(view *View) { view.Status = status })
}
