package bot

import (
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// refusal is why a click changed nothing, in words for the person who clicked.
type refusal string

func (r refusal) Error() string { return string(r) }

func (s *session) onClick(in input) {
	click := *in.Click
	button, _ := click.Token.parse()
	request := s.state.request(button.request)
	switch {
	case s.state.inquiry(button.request) != nil:
		s.onInquiryClick(in, button.action, s.state.inquiry(button.request))
	case request == nil:
		s.refuseLateClick(click, button.request)
	case button.action == actionApproveAll:
		s.approveAll(click, request)
	default:
		if err := s.act(in, button.action, request); err != nil {
			s.refuseClick(click, request, err)
		}
	}
}

func (s *session) act(in input, action action, request *approval.Request) error {
	if action == actionRevoke && request.CoversUntil.IsZero() {
		return refusal("That approval no longer covers anything.")
	}
	if action != actionRevoke && request.Status != approval.Waiting {
		return alreadyOver(outcomeLine(request).String())
	}
	who, err := s.roster(s.pass.now).standing(s.life, in.Click.From, request, s.pass.now)
	if err != nil {
		return err
	}
	if action.opensDialog() && in.Arguments == nil && in.Reason == "" && who.hasSay() {
		return refusal("No dialog can be opened for this request right now, so nothing has changed.")
	}
	switch action {
	case actionApprove, actionConfirm, actionRemember:
		return s.approve(request, who, action)
	case actionDeny, actionExplain, actionWithdraw:
		return s.deny(request, who, action, in.Reason)
	case actionEdit:
		return s.edit(request, who, in.Arguments)
	case actionRevoke:
		return s.revoke(request, who)
	default:
		return refusal("This button is not one that I know.")
	}
}

func (s *session) approveAll(click Click, last *approval.Request) {
	waiting := waitingInBatch(s.state, last)
	if len(waiting) == 0 {
		s.refuseClick(click, last, alreadyOver(outcomeLine(last).String()))
	}
	for _, request := range waiting {
		if err := s.act(input{Click: &click}, actionApprove, request); err != nil {
			s.refuseClick(click, request, err)
		}
	}
}

func waitingInBatch(state *threadState, last *approval.Request) (waiting []*approval.Request) {
	for _, id := range last.Batch {
		if request := state.request(id); request != nil && request.Status == approval.Waiting {
			waiting = append(waiting, request)
		}
	}
	return waiting
}

func (s *session) approve(request *approval.Request, who standing, action action) error {
	confirms := who.isRequester && request.AwaitsRequester()
	votes := action != actionConfirm && len(who.demands) > 0
	if confirms {
		s.confirm(request, who.Person)
	}
	if votes {
		if err := s.vote(request, who, action == actionRemember); err != nil && !confirms {
			return err
		}
	} else if !confirms && action == actionConfirm {
		return refusal("Only the requester confirms, and only once.")
	} else if !confirms {
		return who.cannotVote
	}
	s.redraw(request)
	if !request.Satisfied() {
		return nil
	}
	s.setStatus(request, approval.Approved)
	s.talk.Call(request.Call).Phase = agent.CallCleared
	if span := request.Rememberable(); span > 0 && !slices.ContainsFunc(request.Votes, func(v approval.Vote) bool { return !v.Remember }) {
		request.CoversUntil = s.pass.now.Add(span)
		s.audit(EventRemembered, request, &who.Person, "Covers like calls for "+policy.ShortDuration(span)+".")
	}
	return nil
}

func (s *session) confirm(request *approval.Request, requester agent.Person) {
	wasShared := request.Shared()
	request.Confirmed = true
	s.audit(EventConfirmed, request, &requester, "")
	if !wasShared {
		s.postCard(request, request.Destinations)
	}
}

func (s *session) vote(request *approval.Request, who standing, remember bool) error {
	rules := s.pass.settings.Policy
	if slices.ContainsFunc(request.Votes, func(vote approval.Vote) bool { return rules.SamePerson(vote.By.ID, who.ID) }) {
		// An escalation may have let them approve more since, but one person stays one vote.
		for i, vote := range request.Votes {
			if rules.SamePerson(vote.By.ID, who.ID) && len(who.demands) > len(vote.Demands) {
				request.Votes = slices.Delete(request.Votes, i, i+1)
				return s.vote(request, who, remember)
			}
		}
		return refusal("You have approved this already. It needs someone else.")
	}
	request.Votes = append(request.Votes, approval.Vote{By: who.Person, Demands: who.demands, Remember: remember})
	s.audit(EventApproved, request, &who.Person, "")
	return nil
}

func (s *session) deny(request *approval.Request, who standing, action action, reason string) error {
	switch {
	case action != actionWithdraw && len(who.demands) > 0:
		s.closeUnrun(request, approval.Denied, &who.Person, reason)
	case who.isRequester:
		s.closeUnrun(request, approval.Withdrawn, &who.Person, reason)
	case action == actionWithdraw:
		return refusal("Only the requester can withdraw a request.")
	default:
		return who.cannotVote
	}
	return nil
}

func (s *session) edit(request *approval.Request, who standing, arguments *agent.Arguments) error {
	if !who.hasSay() {
		return who.cannotVote
	}
	call := s.talk.Call(request.Call)
	call.Arguments, call.EditedBy = *arguments, &who.Person
	if who.isRequester {
		call.EditedBy = nil
	}
	call.Note = fmt.Sprintf("[%s edited this call before approval. Its arguments became %s]\n", who.ID, arguments)
	edited := *request
	edited.Arguments = *arguments
	s.audit(EventEdited, &edited, &who.Person, "")
	s.replace(request, &who.Person, "")
	return nil
}

func (s *session) revoke(request *approval.Request, who standing) error {
	if !who.hasSay() {
		return who.cannotVote
	}
	s.endCover(request)
	s.audit(EventRevoked, request, &who.Person, "")
	return nil
}

func alreadyOver(outcome string) refusal {
	return refusal("Your click changed nothing: this request is no longer waiting. " + outcome)
}

func (s *session) refuseLateClick(click Click, id approval.ID) {
	request := &approval.Request{ID: id, Origin: s.state.Origin}
	why := refusal("I have no open request for this card, so your click changed nothing and nothing ran because of it.")
	for _, over := range s.state.Settled {
		if over.Request == id {
			request.Tool, why = over.Tool, alreadyOver(over.Outcome)
		}
	}
	s.refuseClick(click, request, why)
}

func (s *session) refuseClick(click Click, request *approval.Request, err error) {
	var why refusal
	if !errors.As(err, &why) {
		s.log().Warn("cannot check a click", "error", err)
		why = "I could not check whether you may decide this, so your click changed nothing. Please try again shortly."
	}
	s.audit(EventClickRefused, request, &agent.Person{ID: click.From}, string(why))
	place := click.Place
	// A dialog does not say where it was opened. An approver is most likely at a destination.
	for _, shown := range request.Places() {
		if click.Place.Channel == "" && shown.Platform == click.Place.Platform && (place.Channel == "" || click.From != request.Requester.ID) {
			place = shown
		}
	}
	s.whisper(Whisper{Place: place, To: click.From, Handle: click.Handle, Text: string(why)})
}
