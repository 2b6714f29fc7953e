package policy

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/agent"
)

// Platform is the part before the first colon.
func (p Principal) Platform() string { return agent.PersonID(p).Platform() }

// GroupNames lists the groups, sorted.
func (p *Policy) GroupNames() []string { return slices.Sorted(maps.Keys(p.groups)) }

// Principals replaces each group name with what the group holds.
func (p *Policy) Principals(names []string) (principals []Principal) {
	for _, name := range names {
		if members, isGroup := p.groups[name]; isGroup {
			principals = append(principals, members...)
		} else {
			principals = append(principals, Principal(name))
		}
	}
	return principals
}

// ApproverNames lists every group and principal that some rule lets approve.
func (p *Policy) ApproverNames() (names []string) {
	for _, rule := range p.rules {
		names = slices.Concat(names, rule.Approvers, rule.EscalateTo)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Accounts lists all the accounts of the person who has this one.
func (p *Policy) Accounts(account agent.PersonID) []agent.PersonID {
	if accounts, ok := p.linked[account]; ok {
		return accounts
	}
	return []agent.PersonID{account}
}

// SamePerson reports whether two accounts are known to belong to one person.
func (p *Policy) SamePerson(a, b agent.PersonID) bool { return slices.Contains(p.Accounts(a), b) }

// CanBeCounted reports whether a vote can be told apart from the other votes and from the requester.
// An unlinked account on another platform could be any of them a second time.
func (p *Policy) CanBeCounted(voter, requester agent.PersonID) bool {
	return slices.ContainsFunc(p.Accounts(voter), func(account agent.PersonID) bool {
		return account.Platform() == requester.Platform()
	})
}
