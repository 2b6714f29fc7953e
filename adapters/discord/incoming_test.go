package discord

import (
	"reflect"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestMessagesAreTranslated(t *testing.T) {
	r := newRig(t)
	bo, forum := r.AddUser("bo", discordtest.Member), r.CreateChannel(discordtest.GuildID, discordtest.Channel{Name: "help", Type: discordtest.Forum})
	rec := r.listen()
	expect := func(what string, post discordtest.Post, want bot.Incoming) discordtest.Message {
		t.Helper()
		post.From = r.ana
		sent := r.Send(post)
		want.ID, want.From = bot.MessageID(sent.ID), personID(r.ana)
		if want.Place.Thread == "" && !want.Place.Direct {
			want.Place.Thread = sent.ID
		}
		if got := rec.next(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
		}
		return sent
	}
	top := agent.Place{Platform: Name, Space: discordtest.GuildID, Channel: r.general}

	root := expect("mention", discordtest.Post{Channel: r.general, Text: discordtest.BotMention + " a *b* <c>"},
		bot.Incoming{Place: top, Text: "a *b* <c>", Addressed: true})
	expect("nickname mention", discordtest.Post{Channel: r.general, Text: "so <@!" + discordtest.BotUserID + "> what"},
		bot.Incoming{Place: top, Text: "so what", Addressed: true})
	expect("managed role", discordtest.Post{Channel: r.general, Text: "<@&" + r.BotRole(discordtest.GuildID) + "> !help"},
		bot.Incoming{Place: top, Text: "!help", Addressed: true})
	expect("forum post", discordtest.Post{Channel: forum, Text: discordtest.BotMention + " stuck"},
		bot.Incoming{Place: agent.Place{Platform: Name, Space: discordtest.GuildID, Channel: forum}, Text: "stuck", Addressed: true})
	direct := directPlace(r.DirectChannel(r.ana))
	expect("direct", discordtest.Post{Channel: direct.Channel, Text: "hi"}, bot.Incoming{Place: direct, Text: "hi", Addressed: true})

	alert := r.Send(discordtest.Post{From: r.AddUser("alerts", discordtest.Bot), Channel: r.general, Text: "disk", Display: "full"})
	expect("reply to components that discordgo cannot parse", discordtest.Post{Channel: r.general, ReplyTo: alert.ID, Text: discordtest.BotMention + " why"},
		bot.Incoming{Place: top, Text: "why", Addressed: true, InThread: true})
	expect("forward", discordtest.Post{Channel: direct.Channel, Forwards: alert.ID}, bot.Incoming{Place: direct, Text: "disk", Addressed: true})

	thread := r.Thread(root.ID)
	inside := r.place(thread)
	answer := r.post(bot.Outgoing{Place: inside, Key: "k", Markdown: "an answer"})
	expect("follow-up", discordtest.Post{Channel: thread.ID, Text: "more"}, bot.Incoming{Place: inside, Text: "more", InThread: true})
	expect("reply to the bot", discordtest.Post{Channel: thread.ID, ReplyTo: string(answer), Text: "no"},
		bot.Incoming{Place: inside, Text: "no", InThread: true, Addressed: true})
	expect("mention of another", discordtest.Post{Channel: thread.ID, Text: "<@" + bo + "> look"},
		bot.Incoming{Place: inside, Text: "@bo look", InThread: true, MentionsOthers: true})
	fromBo := thread.Reply(bo, "what")
	rec.next()
	expect("reply to another", discordtest.Post{Channel: thread.ID, ReplyTo: fromBo.ID, Text: "this"},
		bot.Incoming{Place: inside, Text: "this", InThread: true, MentionsOthers: true})
	r.Archive(thread.ID)
	expect("archived thread", discordtest.Post{Channel: thread.ID, Text: "again"}, bot.Incoming{Place: inside, Text: "again", InThread: true})
}

func TestOnlyPeopleInServedServersReachTheReceiver(t *testing.T) {
	r := newRig(t)
	elsewhere := r.AddGuild()
	r.Join(elsewhere, r.ana)
	foreign := r.CreateChannel(elsewhere, discordtest.Channel{Name: "general"})
	rec := r.listen()
	mention := discordtest.BotMention + " ignored"
	for _, post := range []discordtest.Post{
		{From: r.ana, Channel: foreign, Text: mention},
		{From: r.ana, Channel: r.general, Text: "not for the bot @everyone"},
		{From: r.ana, Channel: r.general, Text: "<@&" + r.AddGroup(r.ana) + "> another role"},
		{From: r.ana, Channel: r.general, Text: mention, Webhook: true},
		{From: r.ana, Channel: r.general, Text: mention, Type: 6},
		{From: r.AddUser("other", discordtest.Bot), Channel: r.general, Text: mention},
		{From: r.AddUser("newer", discordtest.Bot), Channel: r.general, Text: mention, Display: "unparsable"},
	} {
		r.Send(post)
	}
	r.post(bot.Outgoing{Place: agent.Place{Platform: Name, Channel: r.general}, Key: "k", Markdown: mention})
	r.ok(r.Thread(foreign).Command(r.ctx, r.ana, "tools"))
	r.Mention(r.ana, r.general, "heard")
	equal(t, "first", rec.next().Text, "heard")
	rec.stop()
	equal(t, "others", len(rec.messages), 0)
}

func TestPlaceIsPrivateUnlessEveryoneCanRead(t *testing.T) {
	r := newRig(t)
	guildID := discordtest.GuildID
	rec := r.listen()
	hidden := r.AddPrivateChannel("hidden", r.ana)
	closedLater := r.AddChannel("later")
	r.SetOverwrites(closedLater, discordtest.Overwrite{ID: r.AddGroup(), Deny: discordtest.ViewChannel})
	for _, c := range []struct {
		what, channel string
		private       bool
	}{
		{"public", r.general, false},
		{"public thread", r.CreateChannel(guildID, discordtest.Channel{Type: discordtest.PublicThread, Parent: r.general}), false},
		{"private thread", r.CreateChannel(guildID, discordtest.Channel{Type: discordtest.PrivateThread, Parent: r.general}), true},
		{"private channel", hidden, true},
		{"thread of a private channel", r.CreateChannel(guildID, discordtest.Channel{Type: discordtest.PublicThread, Parent: hidden}), true},
		{"voice channel that not all may join", r.CreateChannel(guildID, discordtest.Channel{
			Type: discordtest.Voice, Overwrites: []discordtest.Overwrite{{ID: guildID, Deny: discordtest.Connect}},
		}), true},
		{"one role kept out", closedLater, true},
	} {
		r.Mention(r.ana, c.channel, "hello")
		equal(t, c.what, rec.next().Place.Private, c.private)
	}
	equal(t, "channel lookups", r.Calls(discordtest.GetChannel), 0)
	equal(t, "a server that @everyone cannot read", readableByAll(guildID, 0, channel{}), false)
}
