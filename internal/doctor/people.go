package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/adapters/discord"
	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// directory looks up the people and channels that a configuration names, each of them once.
type directory struct {
	platforms platforms
	rules     *policy.Policy
	known     map[policy.Principal]lookup
	// barred are the accounts under access.deny.
	barred []agent.PersonID
}

// lookup is what a principal turned out to be.
type lookup struct {
	accounts []agent.PersonID
	// uncounted means that it may stand for any number of people.
	uncounted bool
	// problem lacks its Check, which depends on who names the principal.
	problem *Finding
}

func (e examination) checkPeopleAndPlaces(ctx context.Context, rules *policy.Policy, signedIn platforms) (findings []Finding) {
	c := e.config
	d := &directory{platforms: signedIn, rules: rules, known: map[policy.Principal]lookup{}}
	for _, principal := range rules.Principals(c.Access.Deny) {
		d.barred = append(d.barred, d.lookUp(ctx, principal).accounts...)
	}
	for _, rule := range c.Policy.Rules {
		if len(rule.Approvers) > 0 {
			names := slices.Concat(rule.Approvers, rule.EscalateTo)
			findings = slices.Concat(findings, d.checkNames(ctx, ruleCheck(rule), names), d.checkQuorum(ctx, rule, names))
		} else {
			findings = append(findings, d.checkNames(ctx, ruleCheck(rule), rule.EscalateTo)...)
		}
		if rule.PostTo != "" {
			findings = append(findings, d.checkChannel(ctx, ruleCheck(rule), rule.PostTo))
		}
	}
	findings = append(findings, d.checkNames(ctx, "access", c.Access.Allow)...)
	// Denying an account that has since been closed is no mistake, so it fails nothing.
	for _, finding := range d.checkNames(ctx, "access", c.Access.Deny) {
		if finding.Status == Failed {
			finding.Status = Warning
		}
		findings = append(findings, finding)
	}
	for _, name := range rules.GroupNames() {
		// A group that only conditions use has not come up yet.
		if !slices.Contains(slices.Concat(rules.ApproverNames(), c.Access.Allow, c.Access.Deny), name) {
			findings = append(findings, d.checkNames(ctx, check("group "+name), []string{name})...)
		}
	}
	for i, schedule := range c.Schedules {
		scheduleCheck := check(fmt.Sprintf("schedule %d", i+1))
		findings = append(findings, d.checkNames(ctx, scheduleCheck, []string{schedule.As})...)
		findings = append(findings, d.checkChannel(ctx, scheduleCheck, schedule.Channel))
	}
	for _, id := range slices.Sorted(maps.Keys(c.Channels)) {
		findings = append(findings, d.checkChannel(ctx, "channels", id))
	}
	return findings
}

func (d *directory) checkNames(ctx context.Context, c check, names []string) (findings []Finding) {
	for _, principal := range d.rules.Principals(names) {
		if problem := d.lookUp(ctx, principal).problem; problem != nil {
			findings = append(findings, Finding{string(c), problem.Status, problem.Detail, problem.Fix})
		}
	}
	return findings
}

// platformOf gives the platform of an id, or else the reason that it cannot be asked.
func (d *directory) platformOf(c check, id string) (bot.Platform, *Finding) {
	name := agent.PersonID(id).Platform()
	platform, configured := d.platforms[name]
	switch {
	case platform != nil:
		return platform, nil
	case !configured && (name == slack.Name || name == discord.Name):
		return nil, new(c.warn(id+" is on "+name+", which is not configured", "Configure "+name+", or remove the id."))
	}
	return nil, new(c.skip(id + " cannot be looked up without " + name))
}

func (d *directory) lookUp(ctx context.Context, principal policy.Principal) lookup {
	found, known := d.known[principal]
	if !known {
		found = d.ask(ctx, principal)
		d.known[principal] = found
	}
	return found
}

func (d *directory) ask(ctx context.Context, principal policy.Principal) lookup {
	const unnamed check = ""
	platform, problem := d.platformOf(unnamed, string(principal))
	if platform == nil {
		return lookup{problem: problem, uncounted: problem.Status == Skipped}
	}
	if groups, ok := platform.(bot.Groups); ok && groups.IsGroup(principal) {
		members, err := groups.GroupMembers(ctx, principal, agent.Place{})
		if err != nil && !errors.Is(err, bot.ErrUnlisted) {
			return lookup{problem: new(unnamed.fail(fmt.Sprintf("the group %s was not found: %v", principal, err),
				"Copy the id of the user group or role again."))}
		}
		return lookup{accounts: members, uncounted: err != nil}
	}
	id := agent.PersonID(principal)
	switch account, err := platform.Account(ctx, id, agent.Place{}); {
	case err != nil:
		return lookup{uncounted: true, problem: new(unnamed.fail(fmt.Sprintf("%s could not be looked up: %v", id, err), "Check the id, and the bot's permissions."))}
	case account.Disabled:
		return lookup{problem: new(unnamed.fail(string(id)+" is unknown, deactivated or a bot",
			"Copy the person's id again, or remove it. A Discord role is written discord:role:ID."))}
	}
	return lookup{accounts: []agent.PersonID{id}}
}

// checkQuorum counts for each platform, since only accounts on the requester's own, or linked to one, may vote.
func (d *directory) checkQuorum(ctx context.Context, rule policy.Rule, names []string) (findings []Finding) {
	c, quorum, reachable := ruleCheck(rule), max(rule.Quorum, 1), false
	for _, platform := range slices.Sorted(maps.Keys(d.platforms)) {
		if d.platforms[platform] == nil {
			reachable = true // for all that is known
			continue
		}
		voters, uncounted := d.voters(ctx, names, platform, quorum+1)
		needs := fmt.Sprintf("a request on %s needs %d of %s", platform, quorum, some(names))
		switch {
		case voters > quorum || voters == quorum && rule.SelfApprove:
			findings = append(findings, c.ok("%s, and enough can approve", needs))
		case uncounted:
			findings = append(findings, c.ok("%s, whose members cannot be counted from here", needs))
		case voters == quorum:
			findings = append(findings, c.ok("%s, and just enough can approve, unless one of them asks", needs))
		default:
			findings = append(findings, c.warn(fmt.Sprintf("%s, and only %d can approve", needs, voters),
				"Add approvers, lower quorum, or link accounts on other platforms under people."))
			continue
		}
		reachable = true
	}
	if !reachable {
		for i := range findings {
			findings[i].Status = Failed
		}
	}
	return findings
}

// voters counts up to limit people, not accounts, who could vote on a request from a platform.
func (d *directory) voters(ctx context.Context, names []string, platform string, limit int) (count int, uncounted bool) {
	var people []agent.PersonID
	for _, principal := range d.rules.Principals(names) {
		found := d.lookUp(ctx, principal)
		uncounted = uncounted || found.uncounted && principal.Platform() == platform
		for _, id := range found.accounts {
			same := func(other agent.PersonID) bool { return d.rules.SamePerson(id, other) }
			if len(people) == limit || slices.ContainsFunc(people, same) || slices.ContainsFunc(d.barred, same) ||
				!d.rules.CanBeCounted(id, agent.NewPersonID(platform, "")) {
				continue
			}
			member := d.lookUp(ctx, policy.Principal(id)) // a group still lists its closed accounts
			people, uncounted = append(people, member.accounts...), uncounted || member.uncounted
		}
	}
	return len(people), uncounted
}

func (d *directory) checkChannel(ctx context.Context, c check, id string) Finding {
	platform, problem := d.platformOf(c, id)
	if platform == nil {
		return *problem
	}
	to, err := platform.(bot.AddressBook).Destination(ctx, agent.PersonID(id).Account(), "", agent.Place{})
	if err != nil {
		return c.fail(fmt.Sprintf("the channel %s cannot be used: %v", id, err), "Copy the channel's id again, and let the bot into the channel.")
	}
	if p, ok := platform.(*discord.Platform); ok {
		if shows, err := p.ShowsCards(ctx, to.Place); err != nil {
			return signInFailure(discordCheck, err)
		} else if !shows {
			return c.fail("the bot cannot show cards in "+to.Label, "Give it Embed Links in that channel.")
		}
	}
	return c.ok("the bot can write to %s (%s)", to.Label, id)
}
