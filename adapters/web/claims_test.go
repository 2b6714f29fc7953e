package web

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/bot"
)

func TestAConsoleTakesAnothersThreadOnlyIfItIsAbandoned(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	first, second, now := newOwnThreads(store, New("")), newOwnThreads(store, New("")), time.Now()
	makeDue := func(chat *Chat) {
		if _, err := store.Submit(t.Context(), bot.Submission{Thread: chat.View().Thread(), Key: "k", Data: []byte("{}"), Now: now}); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(what string, console *ownThreads, later time.Duration, want int) {
		t.Helper()
		now = now.Add(later)
		claimed, _, err := console.Claim(t.Context(), bot.ClaimRequest{Platforms: []string{Name}, Max: 8, Now: now, Until: now.Add(time.Hour)})
		if len(claimed) != want || err != nil {
			t.Fatalf("%s: claimed %d, %v; want %d", what, len(claimed), err, want)
		}
	}
	makeDue(second.chat)
	expect("another's thread", first, 0, 0)
	expect("during the owner's turn", first, time.Second, 0)
	expect("its owner", second, 0, 1)

	makeDue(New(""))
	expect("an abandoned thread", first, ownersTurn, 0)
	expect("once nobody else took it", first, ownersTurn, 1)
}
