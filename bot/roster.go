package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// roster says who may do what in one place, from lookups that are no older than since.
type roster struct {
	directory *directory
	settings  *Settings
	where     agent.Place
	since     time.Time
}

func (b *Bot) roster(where agent.Place, since time.Time) roster {
	return roster{b.directory, b.settings.Load(), where, since}
}

func (s *session) roster(since time.Time) roster {
	return roster{s.bot.directory, s.pass.settings, s.state.Origin, since}
}

// among reports whether a person, by any of their accounts, is among these groups and principals.
func (r roster) among(ctx context.Context, id agent.PersonID, names []string) (bool, error) {
	var failure error
	for _, principal := range r.settings.Policy.Principals(names) {
		for _, account := range r.settings.Policy.Accounts(id) {
			covered, err := r.directory.covers(ctx, principal, account, r.where, r.since)
			if covered && err == nil {
				return true, nil
			}
			failure = errors.Join(failure, err)
		}
	}
	return false, failure
}

// identify looks a person up, and reports whether they are shut out of everything.
func (r roster) identify(ctx context.Context, id agent.PersonID) (account Account, barred bool, err error) {
	if account, err = r.directory.account(ctx, id, r.where, r.since); err != nil || account.Disabled {
		return account, true, err
	}
	barred, err = r.among(ctx, id, r.settings.Access.Deny)
	return account, barred || err != nil, err
}

// admit reports whether a person may talk to the bot.
func (r roster) admit(ctx context.Context, id agent.PersonID) (person agent.Person, admitted bool, err error) {
	account, barred, err := r.identify(ctx, id)
	if barred || len(r.settings.Access.Allow) == 0 {
		return account.Person, !barred && account.Member, err
	}
	admitted, err = r.among(ctx, id, r.settings.Access.Allow)
	return account.Person, admitted, err
}

// facts gathers what the policy needs, apart from what only a thread knows.
func (r roster) facts(ctx context.Context, catalog *agent.Catalog, tool *agent.Tool, arguments agent.Arguments, requester agent.PersonID) policy.Facts {
	facts := policy.Facts{Catalog: catalog, Tool: tool, Arguments: arguments, Requester: requester, Channel: r.where.ChannelID()}
	if p := r.directory.platforms[requester.Platform()]; p != nil {
		facts.DefaultApprover = p.traits.DefaultApprover
	}
	facts.Groups = func() (groups []string, err error) {
		for _, name := range r.settings.Policy.GroupNames() {
			if member, err := r.among(ctx, requester, []string{name}); err != nil {
				return nil, err
			} else if member {
				groups = append(groups, name)
			}
		}
		return groups, nil
	}
	return facts
}

// standing is what one person may do with one request.
type standing struct {
	agent.Person
	isRequester bool
	// demands are the indexes of those that their vote would count towards. If there are none,
	// cannotVote says why.
	demands    []int
	cannotVote refusal
}

func (s standing) hasSay() bool { return s.isRequester || len(s.demands) > 0 }

func (r roster) standing(ctx context.Context, id agent.PersonID, request *approval.Request, now time.Time) (standing, error) {
	account, barred, err := r.identify(ctx, id)
	if barred {
		return standing{Person: account.Person, cannotVote: "You may not use this bot."}, err
	}
	rules := r.settings.Policy
	who := standing{Person: account.Person, isRequester: rules.SamePerson(id, request.Requester.ID)}
	if !rules.CanBeCounted(id, request.Requester.ID) {
		who.cannotVote = refusal(fmt.Sprintf("This was requested on %s, and your account is not linked to one there (under people: "+
			"in the configuration), so your click cannot be counted.", request.Requester.ID.Platform()))
		return who, nil
	}
	who.cannotVote = refusal("You are not an approver of this request, so your click changed nothing. It is waiting for " +
		joinNames(request.Awaited(now)) + ".")
	for i, demand := range request.Verdict.Demands {
		if who.isRequester && !demand.SelfApprove {
			who.cannotVote = "You cannot approve your own request. It needs " + refusal(joinNames(demand.Approvers)) + "."
			continue
		}
		if approver, err := r.among(ctx, id, request.Approvers(demand, now)); err != nil {
			return who, err
		} else if approver {
			who.demands = append(who.demands, i)
		}
	}
	return who, nil
}

// votesStand reports whether the request's votes would still satisfy it if they were cast now.
func (r roster) votesStand(ctx context.Context, request *approval.Request, now time.Time) (bool, error) {
	recount := *request
	recount.Votes = nil
	if request.CoveredBy != "" {
		now = request.Deadline() // the covering votes may have come after an escalation
	}
	for _, vote := range request.Votes {
		who, err := r.standing(ctx, vote.By.ID, request, now)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(recount.Votes, func(v approval.Vote) bool { return r.settings.Policy.SamePerson(v.By.ID, who.ID) }) {
			recount.Votes = append(recount.Votes, approval.Vote{By: who.Person, Demands: who.demands})
		}
	}
	return recount.Satisfied(), nil
}

// checkReachable fails if some demand could never get its votes.
func (r roster) checkReachable(ctx context.Context, request *approval.Request) error {
	unseen := request.Origin.Direct && len(request.Destinations) == 0
	for i, demand := range request.Verdict.Demands {
		if len(demand.Approvers) == 0 {
			continue
		}
		if unseen {
			who, err := r.standing(ctx, request.Requester.ID, request, request.Created)
			if err != nil || demand.Quorum > 1 || !slices.Contains(who.demands, i) {
				return fmt.Errorf("its approvers (%s) cannot see a direct message; ask in a channel instead", joinNames(demand.Approvers))
			}
			continue
		}
		people, err := r.voters(ctx, request, request.Approvers(demand, request.Deadline()), demand.SelfApprove, demand.Quorum)
		switch {
		case len(people) >= demand.Quorum || errors.Is(err, ErrUnlisted):
		case err != nil:
			return fmt.Errorf("its approvers (%s) could not be looked up: %w", joinNames(demand.Approvers), err)
		default:
			return fmt.Errorf("it needs %d of %s, and %d can be reached", demand.Quorum, joinNames(demand.Approvers), len(people))
		}
	}
	return nil
}

// voters lists up to limit distinct people under these names who could vote on the request.
func (r roster) voters(ctx context.Context, request *approval.Request, names []string, withRequester bool, limit int) (people []agent.Person, failure error) {
	rules := r.settings.Policy
	for _, principal := range rules.Principals(names) {
		accounts, err := r.directory.expand(ctx, principal, r.where, r.since)
		failure = errors.Join(failure, err)
		for _, id := range accounts {
			if !rules.CanBeCounted(id, request.Requester.ID) || !withRequester && rules.SamePerson(id, request.Requester.ID) ||
				slices.ContainsFunc(people, func(p agent.Person) bool { return rules.SamePerson(p.ID, id) }) {
				continue
			}
			account, barred, err := r.identify(ctx, id)
			if err != nil {
				return people, err
			}
			if !barred {
				people = append(people, account.Person)
			}
			if len(people) == limit {
				return people, nil
			}
		}
	}
	return people, failure
}

// maxReminded keeps a reminder from pinging a whole department.
const maxReminded = 8

// whomToRemind lists the awaited people who have not voted, as far as they can be found.
func (r roster) whomToRemind(ctx context.Context, request *approval.Request, now time.Time) []agent.Person {
	awaited := request.Awaited(now)
	withRequester := slices.Contains(awaited, string(request.Requester.ID))
	people, _ := r.voters(ctx, request, awaited, withRequester, maxReminded+len(request.Votes))
	return slices.DeleteFunc(people, func(person agent.Person) bool {
		return slices.ContainsFunc(request.Votes, func(vote approval.Vote) bool { return r.settings.Policy.SamePerson(vote.By.ID, person.ID) })
	})
}

func joinNames(names []string) string { return strings.Join(names, " or ") }
