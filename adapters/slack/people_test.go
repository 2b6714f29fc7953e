package slack_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

func TestOnlyFullMembersAreMembers(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	account, err := r.platform.Account(r.ctx, person(r.ana), agent.Place{})
	if want := (bot.Account{Person: agent.Person{ID: person(r.ana), Name: "Ana Lima", TimeZone: slacktest.TimeZone}, Member: true}); account != want {
		t.Errorf("got %+v, %v", account, err)
	}
	r.fake.Deactivate(r.ana)
	for id, disabled := range map[agent.PersonID]bool{
		person(r.fake.AddUser("a", slacktest.Guest)):              false,
		person(r.fake.AddUser("b", slacktest.SingleChannelGuest)): false,
		person(r.fake.AddUser("c", slacktest.External)):           false,
		person(r.fake.AddUser("d", slacktest.Stranger)):           false,
		person(r.fake.AddUser("e", slacktest.Bot)):                true,
		person(r.ana): true, "slack:U404": true, "discord:1": true,
	} {
		if account, err := r.platform.Account(r.ctx, id, agent.Place{}); err != nil || account.Member || account.Disabled != disabled {
			t.Errorf("%s: got %+v, %v", id, account, err)
		}
	}
	r.fake.Inject(slacktest.Fault{Status: http.StatusBadGateway}, "users.info")
	if _, err := r.platform.Account(r.ctx, person(r.ana), agent.Place{}); err == nil {
		t.Error("a failed lookup passed for an answer")
	}
}

func TestGroupsAreLookedUpAfresh(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	id := r.fake.AddGroup(r.ana)
	group := policy.Principal("slack:" + id)
	if !r.platform.IsGroup(group) || r.platform.IsGroup(policy.Principal(person(r.ana))) || r.platform.IsGroup("discord:role:1") {
		t.Error("IsGroup is wrong")
	}
	if members, err := r.platform.GroupMembers(r.ctx, group, agent.Place{}); !slices.Equal(members, []agent.PersonID{person(r.ana)}) {
		t.Errorf("got %v, %v", members, err)
	}
	for _, want := range []bool{true, false} {
		if got, err := r.platform.InGroup(r.ctx, person(r.ana), group, agent.Place{}); got != want || err != nil {
			t.Errorf("got %t, %v", got, err)
		}
		r.fake.SetGroup(id)
	}
	if _, err := r.platform.InGroup(r.ctx, person(r.ana), "slack:S404", agent.Place{}); refusal(err) != "no_such_subteam" {
		t.Errorf("got %v", err)
	}
}

func TestADestinationIsFoundByIDMentionOrName(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	for range 20 { // past the first page
		r.fake.AddUser("filler", slacktest.Member)
		r.fake.AddChannel("filler")
	}
	bo := r.fake.AddUser("Bo Chen", slacktest.Member)
	board := r.fake.AddPrivateChannel("board", r.ana, bo)
	toBo := bot.Destination{ID: bo, Label: "@Bo Chen", Place: agent.Place{Platform: "slack", Channel: r.fake.DirectChannel(bo), Private: true, Direct: true}}
	toBoard := bot.Destination{ID: board, Label: "#board", Place: agent.Place{Platform: "slack", Channel: board, Private: true}}
	for name, want := range map[string]bot.Destination{
		bo: toBo, "<@" + bo + ">": toBo, "@" + bo: toBo, "@bo.chen": toBo, "bo chen": toBo, toBo.Place.Channel: toBo,
		board: toBoard, "slack:" + board: toBoard, "<#" + board + "|board>": toBoard, "#board": toBoard, "BOARD": toBoard,
		"general": {ID: r.channel, Label: "#general", Place: agent.Place{Platform: "slack", Channel: r.channel}},
	} {
		for _, sender := range []agent.PersonID{"", person(bo)} {
			if got, err := r.platform.Destination(r.ctx, name, sender, agent.Place{}); got != want {
				t.Errorf("%q for %q: got %+v, %v", name, sender, got, err)
			}
		}
	}
	if r.fake.Calls(slacktest.PostMethods...) > 0 {
		t.Error("something was sent")
	}
}

func TestADestinationIsRefusedWhereTheSenderCouldNotWrite(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	bo, guest := r.fake.AddUser("Sam", slacktest.Member), r.fake.AddUser("Sam", slacktest.Guest)
	secret, old, news, closed := r.fake.AddPrivateChannel("secret", bo), r.fake.AddChannel("old"), r.fake.AddChannel("news"), r.fake.AddChannel("closed")
	r.fake.Archive(old)
	r.fake.RestrictPosting(news, bo)
	r.fake.RemoveBot(closed)
	for _, c := range []struct {
		name   string
		sender agent.PersonID
		want   string
	}{
		{"#nowhere", person(r.ana), "no such"},
		{"", person(r.ana), "no such"},
		{"#secret", person(r.ana), "no such"},
		{secret, person(r.ana), "no such"},
		{r.fake.DirectChannel(bo), person(r.ana), "no such"},
		{"@Sam", person(r.ana), "ambiguous"},
		{old, person(r.ana), "archived"},
		{news, person(r.ana), "only certain people"},
		{closed, "", "invite it"},
		{guest, person(r.ana), "full members"},
		{r.ana, person(guest), "full members"},
		{"#general", "discord:1", "no Slack account"},
	} {
		if got, err := r.platform.Destination(r.ctx, c.name, c.sender, agent.Place{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}
