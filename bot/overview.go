package bot

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// Waiting yields every request that is waiting for people, in no order.
func Waiting(ctx context.Context, store Mailbox) iter.Seq2[*approval.Request, error] {
	return waitingUnder(ctx, store, tagWaiting)
}

func waitingUnder(ctx context.Context, store Mailbox, tag string) iter.Seq2[*approval.Request, error] {
	return func(yield func(*approval.Request, error) bool) {
		for data, err := range store.Tagged(ctx, tag) {
			var state *threadState
			if err == nil {
				state, err = decodeState(data)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, request := range state.Requests {
				if request.Status == approval.Waiting && !yield(request, nil) {
					return
				}
			}
		}
	}
}

const (
	overviewCards = 10
	// overviewScan bounds the requests read for each of a person's groups.
	overviewScan = 500
)

func (r receiver) Overview(ctx context.Context, person agent.PersonID) (Overview, error) {
	now := time.Now()
	people := r.roster(agent.Place{Platform: person.Platform()}, now.Add(-groupCacheTime))
	if _, barred, err := people.identify(ctx, person); barred {
		return Overview{}, err
	}
	tags := []string{tagRequester(person)}
	for _, name := range people.settings.Policy.ApproverNames() {
		if among, _ := people.among(ctx, person, []string{name}); among { // a group that cannot be read lists nothing
			tags = append(tags, tagApprover(name))
		}
	}
	var toDecide, requested []*approval.Request
	seen := map[approval.ID]bool{}
	for _, tag := range tags {
		scanned := 0
		for request, err := range waitingUnder(ctx, r.store, tag) {
			if scanned++; err != nil {
				return Overview{}, err
			} else if scanned > overviewScan {
				break
			}
			switch {
			case seen[request.ID]:
			case request.Requester.ID == person:
				requested = append(requested, request)
			case r.awaits(ctx, request, person, now):
				toDecide = append(toDecide, request)
			}
			seen[request.ID] = true
		}
	}
	overview := Overview{ToDecide: overviewOf(toDecide, now), Requested: overviewOf(requested, now)}
	overview.More = len(toDecide) + len(requested) - len(overview.ToDecide) - len(overview.Requested)
	return overview, nil
}

// awaits reports whether a request wants this person's vote, and may be seen outside its thread.
func (r receiver) awaits(ctx context.Context, request *approval.Request, person agent.PersonID, now time.Time) bool {
	people := r.roster(request.Origin, now.Add(-groupCacheTime))
	voted := slices.ContainsFunc(request.Votes, func(vote approval.Vote) bool { return people.settings.Policy.SamePerson(vote.By.ID, person) })
	if voted || !request.Shared() {
		return false
	}
	who, err := people.standing(ctx, person, request, now)
	return err == nil && len(who.demands) > 0
}

func overviewOf(requests []*approval.Request, now time.Time) (cards []Card) {
	slices.SortFunc(requests, func(a, b *approval.Request) int { return a.Created.Compare(b.Created) })
	for _, request := range requests[:min(len(requests), overviewCards)] {
		cards = append(cards, summaryCard(request, now))
	}
	return cards
}

// Explain says what the policy would do with a call made in a new thread, without making it.
func (b *Bot) Explain(ctx context.Context, tool *agent.Tool, arguments agent.Arguments, requester agent.PersonID, where agent.Place) policy.Verdict {
	people := b.roster(where, time.Now())
	if !people.settings.Channels[where.ChannelID()].Permits(tool) {
		return policy.Verdict{Action: policy.Deny, Reasons: []string{"The tool is not offered in this channel."}}
	}
	if err := tool.Validate(arguments); err != nil {
		return policy.Verdict{Action: policy.Deny, Reasons: []string{sentence(err)}}
	}
	return people.settings.Policy.Decide(people.facts(ctx, b.options.Tools.Catalog(), tool, arguments, requester))
}
