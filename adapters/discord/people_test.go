package discord

import (
	"errors"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

func TestMembersOfListedServersAndTheOwnerMayTalk(t *testing.T) {
	r := newRig(t)
	unlisted, second := r.AddGuild(), r.AddGuild()
	stranger, newcomer, partner := r.AddUser("sam", discordtest.Stranger), r.AddUser("nia", discordtest.Member), r.AddUser("pat", discordtest.Stranger)
	r.Join(unlisted, stranger)
	r.Join(unlisted, r.ana)
	r.Join(second, partner)
	r.Screen(discordtest.GuildID, newcomer)
	listing, none := r.replica("1", discordtest.GuildID, second), r.replica()
	here, direct, outside := topLevel(r.general), directPlace("1"), agent.Place{Platform: Name, Space: unlisted}
	for what, c := range map[string]struct {
		platform         *Platform
		user             string
		where            agent.Place
		name             string
		member, disabled bool
	}{
		"member":                  {listing, r.ana, here, "ana", true, false},
		"member, directly":        {listing, partner, direct, "pat", true, false},
		"member, unlisted server": {listing, r.ana, outside, "ana", false, false},
		"stranger":                {listing, stranger, direct, "sam", false, false},
		"rules not accepted":      {listing, newcomer, here, "nia", false, false},
		"bot":                     {listing, r.AddUser("robo", discordtest.Bot), here, "robo", false, true},
		"nobody":                  {listing, "42", here, "", false, true},
		"not an id":               {listing, "@me", here, "", false, true},
		"owner":                   {listing, discordtest.OwnerID, direct, "owner", true, false},
		"owner, unlisted server":  {listing, discordtest.OwnerID, outside, "owner", false, false},
		"none listed, owner":      {none, discordtest.OwnerID, here, "owner", true, false},
		"none listed, member":     {none, r.ana, here, "ana", false, false},
	} {
		got, err := c.platform.Account(r.ctx, personID(c.user), c.where)
		r.ok(err)
		equal(t, what, got, bot.Account{Person: agent.Person{ID: personID(c.user), Name: c.name}, Member: c.member, Disabled: c.disabled})
	}
	r.Inject(discordtest.Fault{Status: 500}, discordtest.GetMember)
	if account, err := listing.Account(r.ctx, personID(r.ana), here); err == nil || account.Member {
		t.Errorf("a failed lookup gave %+v, %v", account, err)
	}
}

func TestGroups(t *testing.T) {
	r := newRig(t)
	first, second, unlisted := discordtest.GuildID, r.AddGuild(), r.AddGuild()
	holder := func(guildID string, granted discordtest.Permissions) string {
		id := r.AddUser("someone", discordtest.Stranger)
		r.Join(guildID, id, r.AddRole(guildID, "role", granted))
		return id
	}
	manager, admin, silenced := holder(first, discordtest.ManageGuild), holder(first, discordtest.Administrator), holder(first, discordtest.ManageGuild)
	neighbour, outsider := holder(second, discordtest.ManageGuild), holder(unlisted, discordtest.Administrator)
	r.TimeOut(first, silenced)
	finance := policy.Principal(rolePrefix + r.AddGroup(r.ana))
	p := r.replica(first, second)
	here, direct, slack := topLevel(r.general), directPlace("1"), agent.Place{Platform: "slack", Space: "T1"}
	check := func(what, user string, group policy.Principal, where agent.Place, want bool) {
		t.Helper()
		got, err := p.InGroup(r.ctx, personID(user), group, where)
		r.ok(err)
		equal(t, what, got, want)
	}
	check("manager", manager, Managers, here, true)
	check("administrator", admin, Managers, here, true)
	check("the server's owner", r.GuildOwner(first), Managers, here, true)
	check("the application's owner", discordtest.OwnerID, Managers, here, true)
	check("member", r.ana, Managers, here, false)
	check("timed out", silenced, Managers, here, false)
	check("manager of another server", neighbour, Managers, here, false)
	check("the same, for a direct message", neighbour, Managers, direct, true)
	check("manager of an unlisted server", outsider, Managers, direct, false)
	check("the same, in that server", outsider, Managers, agent.Place{Platform: Name, Space: unlisted}, false)
	check("role", r.ana, finance, here, true)
	check("role, asked from Slack", r.ana, finance, slack, true)
	check("no role", admin, finance, here, false)
	r.Leave(first, r.ana)
	check("after leaving", r.ana, finance, here, false)

	r.Inject(discordtest.Fault{Status: 500}, discordtest.GetGuild)
	if in, err := p.InGroup(r.ctx, personID(manager), Managers, here); in || err == nil {
		t.Errorf("a failed lookup gave %v, %v", in, err)
	}
	for group, exists := range map[policy.Principal]bool{finance: true, Managers: true, rolePrefix + "42": false} {
		_, err := r.replica().GroupMembers(r.ctx, group, slack)
		equal(t, string(group), p.IsGroup(group) && err != nil && errors.Is(err, bot.ErrUnlisted) == exists, true)
	}
	equal(t, "an account is no group", p.IsGroup(policy.Principal(personID(r.ana))), false)
}

func TestDestinationIsOnlyWhereTheSenderCouldWrite(t *testing.T) {
	r := newRig(t)
	guildID := discordtest.GuildID
	bo, staff := r.AddUser("bo", discordtest.Member), r.AddGroup(r.ana)
	r.AddUser("bob", discordtest.Member)
	r.AddUser("twin", discordtest.Member)
	r.AddChannel("twin")
	finance := r.AddPrivateChannel("finance", staff)
	r.CreateChannel(guildID, discordtest.Channel{Name: "news", Overwrites: []discordtest.Overwrite{
		{ID: guildID, Deny: discordtest.SendMessages}, {ID: staff, Allow: discordtest.SendMessages}, {ID: discordtest.BotUserID, Allow: discordtest.SendMessages},
	}})
	r.CreateChannel(guildID, discordtest.Channel{Name: "no-bots", Overwrites: []discordtest.Overwrite{{ID: discordtest.BotUserID, Deny: discordtest.SendMessages}}})
	secret := r.CreateChannel(guildID, discordtest.Channel{Name: "secret", Type: discordtest.PrivateThread, Parent: r.general, Members: []string{r.ana}})
	forum := r.CreateChannel(guildID, discordtest.Channel{Name: "help", Type: discordtest.Forum})
	unlisted := r.AddGuild()
	r.Join(unlisted, r.ana)
	foreign := r.CreateChannel(unlisted, discordtest.Channel{Name: "foreign"})
	ana, stranger := personID(r.ana), r.AddUser("sam", discordtest.Stranger)

	const unknown = "no Discord channel or person"
	for _, c := range []struct {
		name   string
		sender agent.PersonID
		want   string
	}{
		{"#finance", ana, "#finance"},
		{"Finance", ana, "#finance"},
		{"<#" + finance + ">", ana, "#finance"},
		{"discord:" + finance, "", "#finance"},
		{"#finance", personID(bo), unknown},
		{finance, personID(bo), unknown},
		{"#news", ana, "#news"},
		{"#news", personID(bo), "#news: the sender may not"},
		{"#no-bots", ana, "#no-bots: the bot may not"},
		{secret, ana, "#secret"},
		{secret, personID(bo), unknown},
		{forum, ana, "#help: it holds other channels"},
		{foreign, ana, unknown},
		{r.DirectChannel(bo), ana, unknown},
		{"#general", personID(stranger), unknown},
		{"#general", "slack:U1", "slack:U1 is not a Discord account"},
		{"@bo", ana, "@bo"},
		{"<@!" + bo + ">", ana, "@bo"},
		{bo, "", "@bo"},
		{"@b", ana, unknown},
		{stranger, ana, unknown},
		{"@countersign", ana, unknown},
		{"", ana, unknown},
		{"twin", ana, `"twin" is ambiguous`},
		{"#twin", ana, "#twin"},
	} {
		got, err := r.platform.Destination(r.ctx, c.name, c.sender, topLevel(r.general))
		if err != nil && (!strings.Contains(c.want, " ") || !strings.HasPrefix(err.Error(), c.want)) || err == nil && got.Label != c.want {
			t.Errorf("%q from %q: got %+v, %v; want %q", c.name, c.sender, got, err, c.want)
		}
	}
	equal(t, "messages sent", r.Calls(discordtest.CreateMessage), 0)
	for name, channelID := range map[string]string{"#finance": finance, "@bo": r.DirectChannel(bo), secret: secret} {
		to, err := r.platform.Destination(r.ctx, name, ana, agent.Place{})
		r.ok(err)
		equal(t, "private", to.Place.Private, true)
		r.post(bot.Outgoing{Place: to.Place, Markdown: name})
		equal(t, "delivered", r.only(r.Thread(channelID)).Text, name)
	}
}
