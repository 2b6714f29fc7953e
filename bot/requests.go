package bot

import (
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// showCards posts the cards of new requests. The last of several can approve them all, where all of
// them are shown above it.
func (s *session) showCards(requests []*approval.Request) {
	if s.thinking == nil {
		s.finishAnswer()
	}
	last := requests[len(requests)-1]
	for _, request := range requests {
		if slices.Equal(request.Places(), last.Places()) && !request.AwaitsRequester() && !last.AwaitsRequester() &&
			slices.Equal(request.Destinations, last.Destinations) && request.Verdict.Warning == "" {
			last.Batch = append(last.Batch, request.ID)
		}
		s.postCard(request, request.Places())
	}
	if len(last.Batch) < 2 || !slices.Contains(last.Batch, last.ID) {
		last.Batch = nil
	}
}

func (s *session) postCard(request *approval.Request, places []agent.Place) {
	for _, place := range places {
		s.enqueue(&post{Place: place, For: request.Requester.ID, Request: request.ID})
	}
}

// redraw brings a request's cards up to date, and any card that offers to approve it with others.
func (s *session) redraw(request *approval.Request) {
	for _, p := range s.state.Posts {
		if shown := s.state.request(p.Request); shown != nil && (shown == request || slices.Contains(shown.Batch, request.ID)) {
			p.changed()
		}
	}
}

func (s *session) setStatus(request *approval.Request, status approval.Status) {
	request.Status = status
	s.redraw(request)
}

// finish gives a request its final status. The caller tells the model.
func (s *session) finish(request *approval.Request, status approval.Status, detail string) {
	s.setStatus(request, status)
	s.audit(Event(status), request, request.ClosedBy, detail)
	if request.HasCard() {
		s.state.Settled = append(s.state.Settled, settled{request.ID, request.Tool, outcomeLine(request).String()})
		s.state.Settled = s.state.Settled[max(0, len(s.state.Settled)-maxSettled):]
	}
}

// closeUnrun ends a request whose call surely did not run.
func (s *session) closeUnrun(request *approval.Request, status approval.Status, by *agent.Person, why string) {
	request.ClosedBy, request.Why = by, why
	s.finish(request, status, why)
	s.talk.Refuse(request.Call, outcomeLine(request).String())
}

// replace ends a request and sends its call through the gate again, with no votes.
func (s *session) replace(request *approval.Request, by *agent.Person, why string) {
	request.ClosedBy, request.Why = by, why
	s.finish(request, approval.Replaced, why)
	s.talk.Call(request.Call).Phase = agent.CallProposed
}

// endCover stops a request's votes from covering like calls. request may be nil.
func (s *session) endCover(request *approval.Request) {
	if request != nil && !request.CoversUntil.IsZero() {
		request.CoversUntil = time.Time{}
		s.redraw(request)
	}
}

// keepTime applies deadlines. It runs before inputs do, so a late click never counts.
func (s *session) keepTime() {
	now := s.pass.now
	for _, request := range s.state.Requests {
		if !now.Before(request.CoversUntil) {
			s.endCover(request)
		}
		if (request.Status == approval.Waiting || request.Status == approval.Approved) && !now.Before(request.Deadline()) {
			s.closeUnrun(request, approval.Expired, nil, "")
		}
		if request.Status == approval.Waiting {
			s.announce(request)
		}
	}
}

// announce sends one escalation or reminder, if any are due.
func (s *session) announce(request *approval.Request) {
	now := s.pass.now
	escalation, to := request.NextEscalation()
	if due := earliest(escalation, request.NextReminder()); due.IsZero() || now.Before(due) {
		return
	}
	request.Announced = now
	lead := "Reminder: "
	if !escalation.IsZero() && !now.Before(escalation) {
		lead = "Escalated: "
		s.audit(EventEscalated, request, nil, joinNames(to))
		s.redraw(request)
	}
	line := reminderLine(lead, request, s.roster(now.Add(-groupCacheTime)).whomToRemind(s.life, request, now), now)
	places := request.Places()
	if len(places) > 1 && !request.AwaitsRequester() {
		places = places[1:] // the approvers look there
	}
	for _, place := range places {
		s.enqueue(&post{Place: place, Card: &Card{Notes: []Line{line}}})
	}
}

// scheduleRequests sets the thread's due time, and forgets requests that are over and shown to be.
func (s *session) scheduleRequests() {
	for _, request := range s.state.Requests {
		s.dueAt(request.CoversUntil)
		if request.Status == approval.Waiting {
			escalation, _ := request.NextEscalation()
			s.dueAt(earliest(request.Deadline(), earliest(escalation, request.NextReminder())))
		}
	}
	s.state.Requests = slices.DeleteFunc(s.state.Requests, func(request *approval.Request) bool {
		return !request.Open() && request.CoversUntil.IsZero() && !s.isPending(request.ID)
	})
}
