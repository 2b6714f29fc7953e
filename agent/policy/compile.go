package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

// Policy is a checked Config. It is safe for concurrent use.
type Policy struct {
	rules  []compiledRule
	groups map[string][]Principal
	// linked gives, for each account under "people:", all the accounts of that person.
	linked map[agent.PersonID][]agent.PersonID
}

type compiledRule struct {
	Rule
	// id changes with what the rule says, but not with where it stands.
	id        string
	condition *expression
	summary   template
}

// Mistake is one thing wrong with a Config. Line is 0 unless it is in a rule.
type Mistake struct {
	Line int
	Err  error
}

// Mistakes is the error that Compile returns.
type Mistakes []Mistake

func (mistakes Mistakes) Error() string {
	lines := make([]string, len(mistakes))
	for i, mistake := range mistakes {
		lines[i] = fmt.Sprintf("line %d: %v", mistake.Line, mistake.Err)
	}
	return strings.Join(lines, "\n")
}

var addressPattern = regexp.MustCompile(`^(slack|discord|terminal|web):[^\s]+$`)

// Compile checks a Config against the names of the tool servers, and reports all of its mistakes.
func Compile(config Config, servers []string) (*Policy, error) {
	p := &Policy{groups: config.Groups, linked: map[agent.PersonID][]agent.PersonID{}}
	var mistakes Mistakes
	for _, problem := range slices.Concat(p.checkGroups(), p.linkPeople(config.People)) {
		mistakes = append(mistakes, Mistake{Err: problem})
	}
	for _, rule := range config.Rules {
		compiled, problems := p.compileRule(rule, servers)
		for _, problem := range problems {
			mistakes = append(mistakes, Mistake{rule.Line, problem})
		}
		p.rules = append(p.rules, compiled)
	}
	// No verdict may depend on the order in the file.
	slices.SortFunc(p.rules, func(a, b compiledRule) int { return strings.Compare(a.id, b.id) })
	p.rules = slices.CompactFunc(p.rules, func(a, b compiledRule) bool { return a.id == b.id })
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return p, nil
}

func (p *Policy) checkGroups() (problems []error) {
	for _, name := range p.GroupNames() {
		if strings.Contains(name, ":") {
			problems = append(problems, fmt.Errorf("groups: the name %q must not have a colon", name))
		}
		for _, member := range p.groups[name] {
			if !addressPattern.MatchString(string(member)) {
				problems = append(problems, fmt.Errorf("groups.%s: %q is not an id such as slack:U024BE7LH", name, member))
			}
		}
	}
	return problems
}

func (p *Policy) linkPeople(people map[string][]agent.PersonID) (problems []error) {
	for _, name := range slices.Sorted(maps.Keys(people)) {
		for _, account := range people[name] {
			if !addressPattern.MatchString(string(account)) {
				problems = append(problems, fmt.Errorf("people.%s: %q is not an id such as slack:U024BE7LH", name, account))
			} else if p.linked[account] != nil {
				problems = append(problems, fmt.Errorf("people.%s: %s is listed twice", name, account))
			}
			p.linked[account] = people[name]
		}
	}
	return problems
}

func (p *Policy) compileRule(rule Rule, servers []string) (compiled compiledRule, problems []error) {
	compiled = compiledRule{Rule: rule}
	rule.Line = 0
	compiled.id = digest(fmt.Sprintf("%q %q %q %d %q %t %d %q %d %q %d %q %d %d", rule.Tool, rule.When, rule.Action, rule.PerDay,
		rule.Approvers, rule.SelfApprove, rule.Quorum, rule.PostTo, rule.Expires, rule.Summary, rule.RemindEvery,
		rule.EscalateTo, rule.EscalateAfter, rule.Remember))
	problems = checkFields(rule)
	if err := CheckToolPattern(rule.Tool, servers); err != nil {
		problems = append(problems, err)
	}
	if err := p.CheckNames(slices.Concat(rule.Approvers, rule.EscalateTo)); err != nil {
		problems = append(problems, err)
	}
	var err error
	if rule.When != "" {
		if compiled.condition, err = compileCondition(rule.When, p.GroupNames()); err != nil {
			problems = append(problems, fmt.Errorf("when: %w", err))
		}
	}
	if compiled.summary, err = compileTemplate(rule.Summary); err != nil {
		problems = append(problems, fmt.Errorf("summary: %w", err))
	}
	return compiled, problems
}

func checkFields(rule Rule) (problems []error) {
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	asksSomething := rule.Approvers != nil || rule.SelfApprove || rule.Quorum != 0 || rule.PostTo != "" ||
		rule.Expires != 0 || rule.Summary != "" || rule.RemindEvery != 0 || rule.EscalateTo != nil ||
		rule.EscalateAfter != 0 || rule.Remember != 0
	refuse(!slices.Contains([]Action{Allow, Ask, Deny}, rule.Action), "action must be allow, ask or deny, not %q", rule.Action)
	refuse(rule.PerDay != 0 && rule.Action != Allow, "per_day belongs on an allow rule")
	refuse(asksSomething && rule.Action != Ask, "approvers and the other approval settings belong on an ask rule")
	refuse(rule.PerDay < 0 || rule.Quorum < 0 || min(rule.Expires, rule.RemindEvery, rule.EscalateAfter, rule.Remember) < 0,
		"numbers and durations must not be negative")
	refuse(rule.Approvers != nil && len(rule.Approvers) == 0, "approvers is empty; name someone, or remove it for the default")
	refuse(rule.Quorum > 1 && len(rule.Approvers) == 0, "a quorum of %d needs approvers", rule.Quorum)
	refuse(rule.PostTo != "" && !addressPattern.MatchString(rule.PostTo), "post_to must be a channel id such as slack:C0FINANCE, not %q", rule.PostTo)
	refuse((len(rule.EscalateTo) == 0) != (rule.EscalateAfter == 0), "escalate_to and escalate_after go together")
	refuse(rule.EscalateAfter >= rule.expiry(), "escalate_after must be shorter than expires (%s)", rule.expiry())
	return problems
}

// CheckToolPattern refuses a pattern that can name no tool of these servers.
func CheckToolPattern(pattern string, servers []string) error {
	if pattern == "" {
		return errors.New("tool is missing; write server.tool, where * stands for any text")
	}
	if !slices.ContainsFunc(servers, func(server string) bool { return namesServer(pattern, server) || spansServer(pattern, server) }) {
		return fmt.Errorf("tool %q names no server; write server.tool with one of: %s", pattern, strings.Join(servers, ", "))
	}
	return nil
}

// namesServer reports whether a tool pattern spells out this server's name.
func namesServer(pattern, server string) bool { return strings.HasPrefix(pattern, server+".") }

// spansServer reports whether a tool pattern reaches this server through a *.
func spansServer(pattern, server string) bool {
	literal, _, wild := strings.Cut(pattern, "*")
	return wild && strings.HasPrefix(server, literal)
}

// CheckNames refuses a name that is neither a group nor a principal.
func (p *Policy) CheckNames(names []string) error {
	for _, name := range names {
		if _, isGroup := p.groups[name]; !isGroup && !addressPattern.MatchString(name) {
			return fmt.Errorf("%q is not under groups:, and not an id such as slack:U024BE7LH", name)
		}
	}
	return nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
