package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

// Facts are all that a Verdict depends on.
type Facts struct {
	Catalog   *agent.Catalog
	Tool      *agent.Tool
	Arguments agent.Arguments
	Requester agent.PersonID
	// Groups lists the groups that the requester is in. It is called only if a condition asks.
	Groups func() ([]string, error)
	// Channel is where the request was made, such as "slack:C0SUPPORT".
	Channel string
	// DefaultApprover approves when no rule says who does. Empty means the requester.
	DefaultApprover Principal
	// Uncertain means that a call of this tool in this thread has an unknown outcome.
	Uncertain bool
	// InventedURL is a URL in the arguments that only the model vouches for.
	InventedURL string
}

// Verdict is the policy's answer to one call.
type Verdict struct {
	Action Action `json:"action"`
	// Reasons say why, for people.
	Reasons []string `json:"reasons"`
	// Lines are those of the rules that decided.
	Lines []int `json:"rule_lines,omitempty"`
	// Demands must all be met when the Action is Ask.
	Demands []Demand `json:"demands,omitempty"`
	// Summaries come from the rules' templates, so they may hold text from the arguments.
	Summaries []string `json:"summaries,omitempty"`
	// Warning is set when an earlier call of this tool may or may not have run.
	Warning string `json:"warning,omitempty"`
	// Quotas, if any, bound an Allow: the call runs if one of them has room, and is OverQuota if not.
	Quotas []Quota `json:"quotas,omitempty"`
	// Terms is equal for two verdicts only if the same rules, unchanged, led to the same result.
	Terms string `json:"terms"`
}

// Demand is the votes that one rule wants.
type Demand struct {
	// Approvers are group names and principals. Empty means the requester alone.
	Approvers     []string      `json:"approvers,omitempty"`
	SelfApprove   bool          `json:"self_approve,omitempty"`
	Quorum        int           `json:"quorum"`
	PostTo        string        `json:"post_to,omitempty"`
	Expires       time.Duration `json:"expires"`
	RemindEvery   time.Duration `json:"remind_every,omitempty"`
	EscalateTo    []string      `json:"escalate_to,omitempty"`
	EscalateAfter time.Duration `json:"escalate_after,omitempty"`
	Remember      time.Duration `json:"remember,omitempty"`
}

// Quota is how many calls an allow rule lets one person make in any 24 hours.
type Quota struct {
	Key    string `json:"key"`
	PerDay int    `json:"per_day"`
}

// Decide gives the verdict on a call. Whatever it cannot work out, it denies.
func (p *Policy) Decide(facts Facts) Verdict {
	if reason, line := p.blocked(facts.Catalog, facts.Tool); reason != "" {
		return Verdict{Action: Deny, Reasons: []string{reason}, Lines: []int{line}}
	}
	inputs := &activation{facts: facts}
	matched := map[Action][]compiledRule{}
	for _, rule := range p.rules {
		if !facts.Tool.ID.Matches(rule.Tool) {
			continue
		}
		holds, err := rule.condition.holds(inputs)
		if err != nil {
			return Verdict{Action: Deny, Lines: []int{rule.Line}, Reasons: []string{
				fmt.Sprintf("The condition on line %d (%s) could not be evaluated: %v.", rule.Line, rule.When, err),
			}}
		}
		if holds {
			matched[rule.Action] = append(matched[rule.Action], rule)
		}
	}
	if len(matched[Deny]) > 0 {
		return byRules(Deny, matched[Deny])
	}
	verdict := permit(matched, inputs)
	if facts.Uncertain {
		if verdict.Action == Allow {
			verdict = askByDefault(facts, "This tool asks every time in this thread, since one of its outcomes is unknown.")
		}
		verdict.Warning = "An earlier call of this tool in this thread may or may not have run. Check that before you approve."
		verdict.Terms += " uncertain"
	}
	return verdict
}

func permit(matched map[Action][]compiledRule, inputs *activation) Verdict {
	facts := inputs.facts
	switch {
	case len(matched[Ask]) > 0:
		verdict := byRules(Ask, matched[Ask])
		for _, rule := range matched[Ask] {
			verdict.Demands = append(verdict.Demands, rule.demand(facts.DefaultApprover))
			if summary := rule.summary.render(inputs); summary != "" {
				verdict.Summaries = append(verdict.Summaries, summary)
			}
		}
		return verdict
	case len(matched[Allow]) > 0:
		verdict := byRules(Allow, matched[Allow])
		if !slices.ContainsFunc(matched[Allow], func(rule compiledRule) bool { return rule.PerDay == 0 }) {
			for _, rule := range matched[Allow] {
				// The key leaves out the number, so that changing it does not start the count again.
				verdict.Quotas = append(verdict.Quotas, Quota{digest(rule.Tool + "\n" + rule.When), rule.PerDay})
			}
		}
		return verdict
	case !facts.Tool.ReadOnly:
		return askByDefault(facts, "This tool is not known to be read-only.")
	case facts.InventedURL != "":
		return askByDefault(facts, "The call carries a URL that no person or tool result supplied.")
	}
	return Verdict{Action: Allow, Reasons: []string{"This tool is read-only."}, Terms: "read-only"}
}

// OverQuota is the verdict on a call that would be allowed, had its Quotas any room.
func (v Verdict) OverQuota(defaultApprover Principal) Verdict {
	over := askByDefault(Facts{DefaultApprover: defaultApprover}, "The requester has used up the calls that may run each day without approval.")
	over.Lines, over.Terms = v.Lines, v.Terms
	return over
}

func askByDefault(facts Facts, reason string) Verdict {
	return Verdict{Action: Ask, Reasons: []string{reason}, Demands: []Demand{Rule{}.demand(facts.DefaultApprover)}, Terms: "default"}
}

func byRules(action Action, rules []compiledRule) Verdict {
	verdict := Verdict{Action: action}
	var ids strings.Builder
	for _, rule := range rules {
		ids.WriteString(rule.id)
	}
	verdict.Terms = digest(ids.String())
	for _, rule := range slices.SortedFunc(slices.Values(rules), func(a, b compiledRule) int { return a.Line - b.Line }) {
		verdict.Lines = append(verdict.Lines, rule.Line)
		verdict.Reasons = append(verdict.Reasons, rule.String())
	}
	return verdict
}

// String says what the rule does, as a sentence.
func (r Rule) String() string {
	verb := map[Action]string{Allow: "allows", Ask: "asks for", Deny: "denies"}[r.Action]
	sentence := fmt.Sprintf("The rule on line %d %s %s", r.Line, verb, r.Tool)
	if r.When != "" {
		sentence += " when " + strings.Join(strings.Fields(r.When), " ")
	}
	if r.PerDay > 0 {
		sentence += fmt.Sprintf(", %d times a day for each person", r.PerDay)
	}
	return sentence + "."
}

func (r Rule) expiry() time.Duration { return cmp.Or(r.Expires, DefaultExpiry) }

func (r Rule) demand(defaultApprover Principal) Demand {
	demand := Demand{
		Approvers: r.Approvers, SelfApprove: r.SelfApprove || len(r.Approvers) == 0, Quorum: max(r.Quorum, 1),
		PostTo: r.PostTo, Expires: r.expiry(), RemindEvery: cmp.Or(r.RemindEvery, DefaultReminder),
		EscalateTo: r.EscalateTo, EscalateAfter: r.EscalateAfter, Remember: r.Remember,
	}
	if len(r.Approvers) == 0 && defaultApprover != "" {
		demand.Approvers = []string{string(defaultApprover)}
	}
	return demand
}

// RulesFor lists the rules that name a tool, whatever their conditions, in the order of the file.
func (p *Policy) RulesFor(tool agent.ToolID) (rules []Rule) {
	for _, rule := range p.rules {
		if tool.Matches(rule.Tool) {
			rules = append(rules, rule.Rule)
		}
	}
	slices.SortFunc(rules, func(a, b Rule) int { return a.Line - b.Line })
	return rules
}

// blocked looks for an ask or deny rule that guards nothing. It is misspelled, or its tool has been
// renamed, so the tool that it meant may be this one.
func (p *Policy) blocked(catalog *agent.Catalog, tool *agent.Tool) (reason string, line int) {
	if tool.ReadOnly {
		return "", 0
	}
	for _, rule := range p.rules {
		if rule.Action == Allow || !namesServer(rule.Tool, tool.Server) && !spansServer(rule.Tool, tool.Server) {
			continue
		}
		mayGuardUnlisted := slices.ContainsFunc(catalog.Servers, func(server agent.Server) bool {
			return server.Status != agent.ServerUp && len(server.Tools) == 0 && spansServer(rule.Tool, server.Name)
		})
		if !mayGuardUnlisted && !slices.ContainsFunc(catalog.Tools, func(t *agent.Tool) bool { return t.ID.Matches(rule.Tool) }) {
			return fmt.Sprintf("The %s rule on line %d matches no tool (%s), so consequential calls to %s are blocked until it is corrected.",
				rule.Action, rule.Line, rule.Tool, tool.Server), rule.Line
		}
	}
	return "", 0
}

// Outlook says what a tool's calls will meet, before their arguments are known. The action is empty
// if it depends on them.
func (p *Policy) Outlook(catalog *agent.Catalog, tool *agent.Tool) (action Action, reasons []string) {
	unconditional := &Policy{rules: slices.DeleteFunc(slices.Clone(p.rules), func(r compiledRule) bool { return r.When != "" })}
	if reason, _ := p.blocked(catalog, tool); reason != "" {
		return Deny, []string{reason}
	}
	verdict := unconditional.Decide(Facts{Catalog: catalog, Tool: tool})
	rules := p.RulesFor(tool.ID)
	if verdict.Action == Deny || !slices.ContainsFunc(rules, func(r Rule) bool { return r.When != "" }) {
		return verdict.Action, verdict.Reasons
	}
	for _, rule := range rules {
		reasons = append(reasons, rule.String())
	}
	return "", reasons
}
