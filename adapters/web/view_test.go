package web

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestOnlyButtonsOnShowCanBeClicked(t *testing.T) {
	chat := New("")
	here := chat.View().Place
	post := func(key string, place agent.Place, buttons ...bot.Button) {
		if _, err := chat.Post(t.Context(), bot.Outgoing{Key: key, Place: place, Card: &bot.Card{Buttons: buttons}}); err != nil {
			t.Fatal(err)
		}
	}
	post("a", here, bot.Button{Token: "open"})
	post("b", here, bot.Button{Token: "closed"})
	post("b", here)
	post("c", agent.Place{Platform: Name, Channel: "chat", Thread: "earlier"}, bot.Button{Token: "elsewhere"})
	for token, want := range map[bot.Token]error{"open": nil, "closed": ErrNotShown, "elsewhere": ErrNotShown, "": ErrNotShown} {
		if _, err := chat.clickOn(token); !errors.Is(err, want) {
			t.Errorf("%q: %v", token, err)
		}
	}
}

func TestThePageKeepsTheLatestEntries(t *testing.T) {
	chat := New("")
	for n := range maxEntries + 5 {
		chat.show(chat.View().Thread(), Entry{ID: fmt.Sprint(n)})
	}
	if entries := chat.Await(t.Context(), 1).Entries; len(entries) != maxEntries || entries[0].ID != "5" {
		t.Errorf("it has %d entries, from %s", len(entries), entries[0].ID)
	}
}

func TestToolCallsStandWhereTheyHappened(t *testing.T) {
	var got strings.Builder
	for _, part := range (Entry{Markdown: "Looking.Found.", Activity: []bot.Activity{{Tool: "a", After: 8}, {Tool: "b", After: 99}}}).Parts() {
		if got.WriteString(part.Markdown); part.Then != nil {
			fmt.Fprintf(&got, "[%s]", part.Then.Tool)
		}
	}
	if got.String() != "Looking.[a]Found.[b]" {
		t.Error(got.String())
	}
}
