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

// gateCalls takes every proposed call through validation and the policy.
func (s *session) gateCalls() {
	var asked []*approval.Request
	for _, call := range slices.Clone(s.talk.Calls) {
		if call.Phase != agent.CallProposed {
			continue
		}
		if request := s.gate(call); request != nil {
			asked = append(asked, request)
		}
	}
	if len(asked) > 0 {
		s.showCards(asked)
	}
}

// gate returns a request if people must be asked.
func (s *session) gate(call *agent.Call) *approval.Request {
	if own, withdrawn := s.talk.CarryOut(call, s.offer(call.Specialist)); own {
		s.takeDown(withdrawn)
		return nil
	}
	tool := s.findTool(call)
	if tool == nil {
		if !s.pass.needsCatalog {
			s.refuseCall(call, fmt.Sprintf("There is no tool named %q.", call.Name))
		}
		return nil
	}
	// A turn can resume days after its message was admitted.
	if _, admitted, _ := s.roster(s.pass.now.Add(-accountCacheTime)).admit(s.life, call.Requester.ID); !admitted {
		s.refuseCall(call, "The requester may no longer use this bot, or could not be checked.")
		return nil
	}
	if err := s.prepare(call, tool); err != nil {
		if errors.As(err, new(agent.InvalidArguments)) {
			s.refuseCall(call, sentence(err)+s.offer(call.Specialist).Hint(tool))
		} else if !s.parkForSignIn(call, err) {
			s.refuseCall(call, sentence(err))
		}
		return nil
	}
	verdict := s.decide(call, tool, s.pass.now.Add(-groupCacheTime))
	if verdict.Action == policy.Allow && !s.withinQuota(call, verdict.Quotas) {
		verdict = verdict.OverQuota(s.platform.traits.DefaultApprover)
	}
	if verdict.Action == policy.Allow && tool.ReadOnly && call.EditedBy == nil {
		call.Phase = agent.CallReading
		return nil
	}
	request := &approval.Request{
		ID: approval.NewID(), Call: call.ID, Tool: tool.ID, Arguments: call.Arguments, Requester: call.Requester,
		Origin: s.state.Origin, ReadOnly: tool.ReadOnly, Fingerprint: tool.Fingerprint, Verdict: verdict,
		Created: s.pass.now, Announced: s.pass.now, EditedBy: call.EditedBy,
	}
	return s.open(call, request)
}

// findTool returns nil for a tool that does not exist here, or that may yet: then it sets needsCatalog.
func (s *session) findTool(call *agent.Call) *agent.Tool {
	tool := s.offer(call.Specialist).Find(call.Name)
	if tool != nil {
		call.Name, call.Personal = tool.ModelName, tool.Personal
	} else if s.pass.catalog.Any(agent.ServerConnecting) {
		s.pass.needsCatalog = true
	}
	return tool
}

// prepare leaves the call with the arguments that everyone from here on sees.
func (s *session) prepare(call *agent.Call, tool *agent.Tool) error {
	if err := tool.Validate(call.Arguments); err != nil {
		return err
	}
	preparer, ok := tool.Runner.(agent.Preparer)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.life, 4*lookupTimeout)
	defer cancel()
	prepared, err := preparer.Prepare(ctx, s.invocation(call, tool))
	if err == nil {
		call.Arguments = prepared
	}
	return err
}

func (s *session) invocation(call *agent.Call, tool *agent.Tool) agent.Invocation {
	return agent.Invocation{ID: call.ID, Tool: tool.Name, Arguments: call.Arguments, Requester: call.Requester, Origin: s.state.Origin}
}

// decide asks the policy, with lookups that are no older than since.
func (s *session) decide(call *agent.Call, tool *agent.Tool, since time.Time) policy.Verdict {
	facts := s.roster(since).facts(s.life, s.pass.catalog, tool, call.Arguments, call.Requester.ID)
	facts.Uncertain = slices.Contains(s.talk.Uncertain, tool.ID)
	if tool.ReadOnly {
		facts.InventedURL, _ = s.talk.InventedURL(call.Arguments)
	}
	return s.pass.settings.Policy.Decide(facts)
}

// withinQuota uses up one call of the first quota that has room. If the store cannot say, none has.
func (s *session) withinQuota(call *agent.Call, quotas []policy.Quota) bool {
	person := slices.Min(s.pass.settings.Policy.Accounts(call.Requester.ID))
	return len(quotas) == 0 || slices.ContainsFunc(quotas, func(quota policy.Quota) bool {
		ok, _, err := s.bot.store.Take(s.life, "quota "+quota.Key+" "+string(person), quota.PerDay, 24*time.Hour, s.pass.now)
		return ok && err == nil
	})
}

// open files a request, and returns it if it needs a card.
func (s *session) open(call *agent.Call, request *approval.Request) *approval.Request {
	if request.Verdict.Action == policy.Deny {
		s.refuseRequest(call, request, strings.Join(request.Verdict.Reasons, " "))
		return nil
	}
	if twin := s.waitingTwin(request); twin != nil {
		s.refuseCall(call, fmt.Sprintf("The same call is already waiting for approval, as call %s.", twin.Call))
		return nil
	}
	for _, earlier := range s.state.Requests {
		if earlier.Covers(request, s.pass.now) {
			request.CoveredBy, request.Votes = earlier.ID, earlier.Votes
		}
	}
	if !request.HasCard() {
		request.Status, call.Phase = approval.Approved, agent.CallCleared
		s.state.Requests = append(s.state.Requests, request)
		s.audit(EventAllowed, request, nil, allowance(request))
		return nil
	}
	if err := s.address(request); err != nil {
		s.refuseRequest(call, request, "It needs approval, but "+err.Error()+".")
		return nil
	}
	request.Status, call.Phase = approval.Waiting, agent.CallWaiting
	s.state.Requests = append(s.state.Requests, request)
	s.audit(EventRequested, request, nil, strings.Join(request.Verdict.Reasons, " "))
	return request
}

func allowance(request *approval.Request) string {
	if request.CoveredBy != "" {
		return fmt.Sprintf("Covered by the approval of request %s.", request.CoveredBy)
	}
	return strings.Join(request.Verdict.Reasons, " ")
}

func (s *session) waitingTwin(request *approval.Request) *approval.Request {
	for _, other := range s.state.Requests {
		if other.Status == approval.Waiting && other.Requester.ID == request.Requester.ID &&
			other.Tool == request.Tool && other.Arguments.Equal(request.Arguments) {
			return other
		}
	}
	return nil
}

// maxWaiting bounds a thread's state, and the cards that one turn can pile up.
const maxWaiting = 32

// address works out where the card goes, and fails if it could never be approved.
func (s *session) address(request *approval.Request) error {
	if shownLength(request.Arguments) > maxShownLength {
		return fmt.Errorf("its arguments are too long to show in full (the limit is %d characters)", maxShownLength)
	}
	if len(s.state.Requests) >= maxWaiting {
		return fmt.Errorf("this thread already has %d open requests", maxWaiting)
	}
	for _, demand := range request.Verdict.Demands {
		if demand.PostTo == "" || demand.PostTo == request.Origin.ChannelID() {
			continue
		}
		place, err := s.bot.directory.destination(s.life, demand.PostTo, request.Origin)
		if err != nil {
			return fmt.Errorf("its card cannot be posted to %s: %w", demand.PostTo, err)
		}
		if !slices.Contains(request.Destinations, place) {
			request.Destinations = append(request.Destinations, place)
		}
	}
	return s.roster(s.pass.now.Add(-groupCacheTime)).checkReachable(s.life, request)
}

func (s *session) refuseRequest(call *agent.Call, request *approval.Request, why string) {
	s.audit(EventRefused, request, nil, why)
	s.log().Info("refused a call", "tool", request.Tool, "rule_lines", request.Verdict.Lines)
	s.refuseCall(call, why)
}

func (s *session) refuseCall(call *agent.Call, why string) {
	why = s.bot.options.Secrets.Scrub(why)
	if call.Note != "" {
		s.notify("The edited call was not run. " + why)
	}
	s.talk.Refuse(call.ID, "Not run. "+why)
}

// takeDown closes the card of a call that the model has withdrawn.
func (s *session) takeDown(call agent.CallID) {
	for _, request := range s.state.Requests {
		if request.Call == call && request.Status == approval.Waiting {
			s.closeUnrun(request, approval.Withdrawn, nil, "")
		}
	}
}

// sentence turns an error into a sentence for the model or for people.
func sentence(err error) string {
	text := strings.TrimSuffix(err.Error(), ".") + "."
	if text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}
