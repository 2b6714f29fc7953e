package discord

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func (r *rig) history(place agent.Place, before string, limit int) string {
	r.t.Helper()
	past, err := r.platform.History(r.ctx, place, bot.MessageID(before), limit)
	r.ok(err)
	var lines []string
	for _, m := range past {
		lines = append(lines, fmt.Sprintf("%s(%t): %s", m.Name, m.From != "", m.Text))
	}
	return strings.Join(lines, " | ")
}

func TestHistoryGivesTheStartAndTheLatest(t *testing.T) {
	r := newRig(t)
	alerts := r.AddUser("alerts", discordtest.Bot)
	alert := r.Send(discordtest.Post{From: alerts, Channel: r.general, Embeds: []discordtest.Embed{
		{Title: "Disk", Description: "is full", Fields: []discordtest.EmbedField{{Name: "host", Value: "db1"}}},
	}})
	const start = "alerts(false): Disk\nis full\nhost: db1"
	thread := r.Thread(alert.ID)
	thread.Reply(r.ana, "uh oh")
	r.Send(discordtest.Post{From: alerts, Channel: thread.ID, Display: "still full"})
	r.post(bot.Outgoing{Place: r.place(thread), Key: "k", Markdown: "Looking."})
	asked := thread.Mention(r.ana, "why?")
	thread.Reply(r.ana, "later")
	equal(t, "whole", r.history(r.place(thread), asked.ID, 10), start+" | ana(true): uh oh | alerts(false): still full | countersign(false): Looking.")
	equal(t, "cut", r.history(r.place(thread), asked.ID, 2), start+" | countersign(false): Looking.")

	reply := r.Send(discordtest.Post{From: r.ana, Channel: r.general, ReplyTo: alert.ID, Text: discordtest.BotMention + " why?"})
	equal(t, "a reply that has no thread yet", r.history(r.place(r.Thread(reply.ID)), reply.ID, 10), start)
}

func TestHistoryOfAForumPost(t *testing.T) {
	r := newRig(t)
	forum := r.CreateChannel(discordtest.GuildID, discordtest.Channel{Type: discordtest.Forum})
	thread := r.Thread(r.Send(discordtest.Post{From: r.ana, Channel: forum, Text: "question"}).ID)
	for i := range 150 {
		thread.Reply(r.ana, fmt.Sprint(i))
	}
	place := agent.Place{Platform: Name, Space: discordtest.GuildID, Channel: forum, Thread: thread.ID}
	asked := thread.Mention(r.ana, "help").ID
	equal(t, "cut", r.history(place, asked, 3), "ana(true): question | ana(true): 148 | ana(true): 149")
	equal(t, "whole", strings.Count(r.history(place, asked, 500), "ana"), 151)
}
