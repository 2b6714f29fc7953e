package policy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
)

var (
	servers     = []string{"shop", "files"}
	finance     = map[string][]Principal{"finance": {"slack:S1"}}
	refundRules = []Rule{
		{Line: 1, Tool: "shop.issue_refund", When: "args.amount <= 100", Action: Allow, PerDay: 5},
		{Line: 2, Tool: "shop.issue_refund", When: "args.amount > 100", Action: Ask, Approvers: []string{"finance"}},
		{Line: 3, Tool: "shop.issue_refund", When: "args.amount > 1000", Action: Ask, Approvers: []string{"finance"}, Quorum: 2, Expires: time.Hour},
		{Line: 4, Tool: "files.move_*", Action: Deny},
	}
)

func compile(t testing.TB, rules ...Rule) *Policy {
	t.Helper()
	p, err := Compile(Config{Rules: rules, Groups: finance}, servers)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func call(t testing.TB, tool agent.ToolID, text string) Facts {
	t.Helper()
	registry := agent.NewRegistry()
	arguments, err := agent.ParseArguments(text)
	if err = errors.Join(err,
		registry.Set(agent.Server{Name: "shop", Status: agent.ServerUp, Tools: []agent.ToolSpec{{Name: "issue_refund"}, {Name: "get_order", ReadOnly: true}}}),
		registry.Set(agent.Server{Name: "files", Status: agent.ServerUp, Tools: []agent.ToolSpec{{Name: "move_file"}, {Name: "write_file"}}}),
	); err != nil {
		t.Fatal(err)
	}
	catalog := registry.Catalog()
	found := catalog.Tools[slices.IndexFunc(catalog.Tools, func(t *agent.Tool) bool { return t.ID == tool })]
	return Facts{Catalog: catalog, Tool: found, Arguments: arguments, Requester: "slack:U1", Channel: "slack:C1"}
}

func TestVerdictsOfTheRefundRulesInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		tool      agent.ToolID
		arguments string
		action    Action
		lines     []int
	}{
		{"shop.issue_refund", `{"amount":80}`, Allow, []int{1}},
		{"shop.issue_refund", `{"amount":100.0}`, Allow, []int{1}},
		{"shop.issue_refund", `{"amount":100.01}`, Ask, []int{2}},
		{"shop.issue_refund", `{"amount":1.5e3}`, Ask, []int{2, 3}},
		{"shop.issue_refund", `{"amount":18446744073709551617}`, Ask, []int{2, 3}},
		{"shop.issue_refund", `{"amount":1e999}`, Ask, []int{2, 3}},
		{"shop.issue_refund", `{"amount":"80"}`, Deny, nil},
		{"shop.issue_refund", `{"amount":null}`, Deny, nil},
		{"shop.issue_refund", `{}`, Deny, nil},
		{"files.move_file", `{}`, Deny, []int{4}},
		{"files.write_file", `{}`, Ask, nil},
		{"shop.get_order", `{}`, Allow, nil},
	} {
		facts := call(t, c.tool, c.arguments)
		want := compile(t, refundRules...).Decide(facts)
		if want.Action != c.action || c.lines != nil && !slices.Equal(want.Lines, c.lines) {
			t.Errorf("%s %s: got %+v", c.tool, c.arguments, want)
		}
		shuffled := slices.Clone(refundRules)
		random.Shuffle(len(shuffled), reflect.Swapper(shuffled))
		if got := compile(t, shuffled...).Decide(facts); !reflect.DeepEqual(got, want) {
			t.Errorf("%s %s: the order changed the verdict to %+v", c.tool, c.arguments, got)
		}
	}
}

func TestDenyBeatsAskBeatsAllow(t *testing.T) {
	allow, ask, deny := Rule{Tool: "*", Action: Allow}, Rule{Tool: "shop.*", Action: Ask}, Rule{Tool: "*.get_*", Action: Deny}
	facts := call(t, "shop.get_order", `{}`)
	if compile(t, allow, ask).Decide(facts).Action != Ask || compile(t, allow, ask, deny).Decide(facts).Action != Deny {
		t.Error("a laxer rule won")
	}
}

func TestConditionsSeeWhoWhereAndExactIDs(t *testing.T) {
	p := compile(t, Rule{Tool: "shop.*", Action: Allow, When: `"finance" in groups && requester == "slack:U1" && channel == "slack:C1" &&
		tool.endsWith("refund") && args.order == 9007199254740993 && args.cents / 100.0 > 5`})
	facts := call(t, "shop.issue_refund", `{"order":9007199254740993,"cents":599}`)
	facts.Groups = func() ([]string, error) { return []string{"finance"}, nil }
	if verdict := p.Decide(facts); verdict.Action != Allow {
		t.Errorf("got %+v", verdict)
	}
	neighbour := call(t, "shop.issue_refund", `{"order":9007199254740994,"cents":599}`)
	neighbour.Groups = facts.Groups
	if verdict := p.Decide(neighbour); verdict.Action != Ask {
		t.Errorf("the next id got %+v", verdict)
	}
	facts.Groups = func() ([]string, error) { return nil, errors.New("Slack is down") }
	if verdict := p.Decide(facts); verdict.Action != Deny {
		t.Errorf("a failed lookup got %+v", verdict)
	}
}

func TestUnknownOutcomeAndInventedURLAsk(t *testing.T) {
	facts := call(t, "shop.issue_refund", `{"amount":5}`)
	before := compile(t, refundRules...).Decide(facts)
	facts.Uncertain = true
	if got := compile(t, refundRules...).Decide(facts); got.Action != Ask || got.Warning == "" || got.Terms == before.Terms {
		t.Errorf("after an unknown outcome: %+v", got)
	}
	facts = call(t, "shop.get_order", `{}`)
	facts.InventedURL = "https://evil.example"
	if got := compile(t).Decide(facts); got.Action != Ask {
		t.Errorf("with an invented URL: %+v", got)
	}
}

func TestRuleThatGuardsNothingBlocksItsServer(t *testing.T) {
	p := compile(t, Rule{Line: 7, Tool: "shop.issue_refnd", Action: Ask, Approvers: []string{"finance"}})
	if got := p.Decide(call(t, "shop.issue_refund", `{}`)); got.Action != Deny || !strings.Contains(got.Reasons[0], "line 7 matches no tool") {
		t.Errorf("got %+v", got)
	}
	if p.Decide(call(t, "shop.get_order", `{}`)).Action != Allow || p.Decide(call(t, "files.write_file", `{}`)).Action != Ask {
		t.Error("reads or another server were blocked")
	}
	if got := compile(t, Rule{Tool: "*.move_*", Action: Deny}).Decide(call(t, "shop.issue_refund", `{}`)); got.Action != Ask {
		t.Errorf("a rule that matches elsewhere blocked this server: %+v", got)
	}
}

func TestTermsFollowContentNotLines(t *testing.T) {
	facts, rule := call(t, "shop.issue_refund", `{"amount":500}`), refundRules[1]
	terms := compile(t, rule).Decide(facts).Terms
	if rule.Line = 99; compile(t, rule).Decide(facts).Terms != terms {
		t.Error("moving a rule changed its terms")
	}
	if rule.Quorum = 2; compile(t, rule).Decide(facts).Terms == terms {
		t.Error("a stricter rule kept its terms")
	}
}

func TestSummaryTemplate(t *testing.T) {
	p := compile(t, Rule{Tool: "shop.*", Action: Ask, Summary: "Refund ${{ args.amount }} on {{args.order}} ({{ args.gone }})"})
	if got := p.Decide(call(t, "shop.issue_refund", `{"amount":1500000.5,"order":"A-1"}`)).Summaries; got[0] != "Refund $1500000.5 on A-1 (?)" {
		t.Errorf("got %q", got)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for want, rule := range map[string]Rule{
		"tool is missing":         {Action: Ask},
		"names no server":         {Tool: "shop__issue_refund", Action: Ask},
		"action must be":          {Tool: "*", Action: "permit"},
		"per_day belongs":         {Tool: "*", Action: Ask, PerDay: 1},
		"belong on an ask rule":   {Tool: "*", Action: Allow, Approvers: []string{"finance"}},
		"approvers is empty":      {Tool: "*", Action: Ask, Approvers: []string{}},
		`"finanse" is not under`:  {Tool: "*", Action: Ask, Approvers: []string{"finanse"}},
		`"finans" is not under`:   {Tool: "*", Action: Deny, When: `"finans" in groups`},
		"needs approvers":         {Tool: "*", Action: Ask, Quorum: 2},
		"post_to must be":         {Tool: "*", Action: Ask, PostTo: "#finance"},
		"go together":             {Tool: "*", Action: Ask, EscalateTo: []string{"finance"}},
		"shorter than expires":    {Tool: "*", Action: Ask, EscalateTo: []string{"finance"}, EscalateAfter: 100 * time.Hour},
		"undeclared reference":    {Tool: "*", Action: Ask, When: "amount > 5"},
		"not true or false":       {Tool: "*", Action: Ask, When: "requester"},
		"write 2.0 in place of 2": {Tool: "*", Action: Ask, When: "args.amount * 2 > 5"},
		"has no }}":               {Tool: "*", Action: Ask, Summary: "{{ args.a"},
	} {
		rule.Line = 12
		if _, err := Compile(Config{Rules: []Rule{rule}, Groups: finance}, servers); err == nil ||
			!strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "line 12: ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyLinkedAccountsVoteAcrossPlatforms(t *testing.T) {
	p, err := Compile(Config{People: map[string][]agent.PersonID{"bo": {"slack:U2", "discord:2"}, "cy": {"discord:3"}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for voter, want := range map[agent.PersonID]bool{"slack:U9": true, "discord:2": true, "discord:3": false, "discord:4": false} {
		if got := p.CanBeCounted(voter, "slack:U1"); got != want {
			t.Errorf("%s: got %t", voter, got)
		}
	}
	if !p.SamePerson("discord:2", "slack:U2") || p.SamePerson("discord:2", "discord:3") {
		t.Error("accounts are linked wrongly")
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, count := range []int{4, 1000} {
		b.Run(fmt.Sprint(count, " rules"), func(b *testing.B) {
			rules := slices.Clone(refundRules)
			for i := len(rules); i < count; i++ {
				rules = append(rules, Rule{Tool: "shop.issue_refund", When: fmt.Sprintf("args.amount == %d", -i), Action: Deny})
			}
			p, facts := compile(b, rules...), call(b, "shop.issue_refund", `{"amount":500,"order":"A-1"}`)
			for b.Loop() {
				p.Decide(facts)
			}
		})
	}
}
