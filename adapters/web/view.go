package web

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// maxEntries bounds the page. The thread's timeline has the rest.
const maxEntries = 200

// View is the conversation at one moment.
type View struct {
	// Version grows with every change, from 1.
	Version int
	Place   agent.Place
	Status  bot.Status
	Entries []Entry
}

// Entry is one message. It has Said, or a Card, or a Whisper, or else Markdown and Activity.
type Entry struct {
	ID string
	// Version is the View's when this entry last changed.
	Version  int
	Said     string
	Card     *bot.Card
	Whisper  *bot.Whisper
	Markdown string
	Activity []bot.Activity
}

// Part is some of an answer's text, and the tool call that followed it, if one did.
type Part struct {
	Markdown string
	Then     *bot.Activity
}

// Parts gives an answer in the order in which it happened.
func (e Entry) Parts() (parts []Part) {
	start := 0
	for _, activity := range e.Activity {
		end := max(start, min(activity.After, len(e.Markdown)))
		parts, start = append(parts, Part{e.Markdown[start:end], &activity}), end
	}
	return append(parts, Part{Markdown: e.Markdown[start:]})
}

// Thread names the conversation in the store.
func (v View) Thread() bot.ThreadID { return bot.ThreadAt(v.Place) }

func (v View) buttons() (buttons []bot.Button) {
	for _, entry := range v.Entries {
		if entry.Card != nil {
			buttons = append(buttons, entry.Card.Buttons...)
		}
	}
	return buttons
}

func newID() string { return rand.Text()[:12] }

func emptyView(version int) View {
	return View{Version: version, Status: bot.StatusIdle, Place: agent.Place{Platform: Name, Channel: "chat", Thread: newID(), Private: true}}
}

// View gives the conversation as it is now.
func (c *Chat) View() View {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view
}

// Await gives the conversation once it is not at this version, or as it is when ctx ends.
func (c *Chat) Await(ctx context.Context, version int) View {
	c.mu.Lock()
	current, changed := c.view.Version, c.changed
	c.mu.Unlock()
	if current == version {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return c.View()
}

// change does nothing for an earlier conversation, which has nobody to read it.
func (c *Chat) change(thread bot.ThreadID, apply func(*View)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if thread != c.view.Thread() {
		return
	}
	c.view.Version++
	c.view.Entries = slices.Clone(c.view.Entries) // earlier Views are still being read
	apply(&c.view)
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Chat) show(thread bot.ThreadID, entry Entry) {
	c.change(thread, func(view *View) {
		entry.Version = view.Version
		if i := slices.IndexFunc(view.Entries, func(shown Entry) bool { return shown.ID == entry.ID }); i >= 0 {
			view.Entries[i] = entry
		} else {
			view.Entries = append(view.Entries[max(0, len(view.Entries)+1-maxEntries):], entry)
		}
	})
}
