package bot

import (
	"cmp"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// Event says what an AuditEntry records. Each final approval.Status is an Event too.
type Event string

// The events on the way to a final status.
const (
	EventRequested    Event = "requested"
	EventAllowed      Event = "allowed"
	EventApproved     Event = "approved"
	EventConfirmed    Event = "confirmed"
	EventClickRefused Event = "click_refused"
	EventEdited       Event = "edited"
	EventEscalated    Event = "escalated"
	EventRemembered   Event = "remembered"
	EventRevoked      Event = "revoked"
	EventStarted      Event = "started"
	EventAnswered     Event = "answered"
	EventRefused            = Event(approval.Refused)
)

// AuditEntry is the content of one audit row.
type AuditEntry struct {
	At      time.Time   `json:"at"`
	Event   Event       `json:"event"`
	Thread  ThreadID    `json:"thread"`
	Request approval.ID `json:"request"`
	// Call is the same for a request and for those that replace it.
	Call      agent.CallID     `json:"call,omitempty"`
	Tool      agent.ToolID     `json:"tool,omitempty"`
	Arguments *agent.Arguments `json:"arguments,omitempty"`
	Requester agent.Person     `json:"requester,omitzero"`
	// Actor is whose click this is.
	Actor agent.Person `json:"actor,omitzero"`
	// Approvers are those who had approved by then.
	Approvers []agent.PersonID `json:"approvers,omitempty"`
	Detail    string           `json:"detail,omitempty"`
}

// maxAuditDetail keeps enough of a result to find its receipt, in a log that is kept for ever.
const maxAuditDetail = 1000

// audit adds a row to the commit that makes the change it records.
func (s *session) audit(event Event, request *approval.Request, actor *agent.Person, detail string) {
	entry := AuditEntry{
		At: s.pass.now.UTC().Truncate(time.Millisecond), Event: event, Thread: s.lease.Thread, Request: request.ID,
		Call: request.Call, Tool: request.Tool, Requester: agent.Person{ID: request.Requester.ID, Name: request.Requester.Name},
		Approvers: request.Voters(), Detail: agent.CutText(s.bot.options.Secrets.Scrub(detail), maxAuditDetail),
	}
	if request.Call != "" {
		entry.Arguments = &request.Arguments
	}
	if actor != nil {
		entry.Actor = agent.Person{ID: actor.ID, Name: actor.Name}
	}
	if call := s.talk.Call(request.Call); call != nil && event != EventClickRefused {
		call.Events = append(call.Events, agent.Event{At: entry.At, What: string(event), By: entry.Actor})
	}
	s.bot.options.Observer.Audited(entry, s.pass.now.Sub(cmp.Or(request.Created, s.pass.now)))
	s.unsaved.audit = append(s.unsaved.audit, AuditRow{At: entry.At, Data: encode(entry)})
	s.unsaved.urgent = true
}
