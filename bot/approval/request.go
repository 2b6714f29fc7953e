// Package approval is the record of one call on its way from the policy to its outcome: what was
// shown, who voted, and what is due when. It does no I/O.
package approval

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
)

// ID names a Request. It is random, so a button on an old card can never match a new request.
type ID string

// IDLength is the length of every ID.
const IDLength = 16

// NewID makes an ID.
func NewID() ID { return ID(rand.Text()[:IDLength]) }

// Status is how far a Request has come.
type Status string

// A Request is open while Waiting, Approved or Running. Every other Status is final.
const (
	Waiting   Status = "waiting"
	Approved  Status = "approved"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Unknown   Status = "unknown"
	Denied    Status = "denied"
	Expired   Status = "expired"
	Withdrawn Status = "withdrawn"
	Replaced  Status = "replaced"
	Refused   Status = "refused"
)

// Request is one call with one set of arguments. An edit makes a new Request. A call that a rule
// allows has one too, which starts as Approved and has no card.
type Request struct {
	ID        ID              `json:"id"`
	Call      agent.CallID    `json:"call"`
	Tool      agent.ToolID    `json:"tool"`
	Arguments agent.Arguments `json:"arguments"`
	Requester agent.Person    `json:"requester"`
	Origin    agent.Place     `json:"origin"`
	ReadOnly  bool            `json:"read_only,omitempty"`
	// Fingerprint and Verdict are what must still hold when the call starts.
	Fingerprint string         `json:"fingerprint"`
	Verdict     policy.Verdict `json:"verdict"`
	Created     time.Time      `json:"created"`

	Status Status `json:"status"`
	Votes  []Vote `json:"votes,omitempty"`
	// ClosedBy and Why say who ended a request without running it, and for what reason.
	ClosedBy *agent.Person `json:"closed_by,omitempty"`
	Why      string        `json:"why,omitempty"`

	// EditedBy chose these arguments in the requester's name, so the requester must confirm them.
	EditedBy *agent.Person `json:"edited_by,omitempty"`
	// Destinations get the card too. From a private Origin, that waits until the requester confirms.
	Destinations []agent.Place `json:"destinations,omitempty"`
	Confirmed    bool          `json:"confirmed,omitempty"`
	// Batch lists the requests that this card's "Approve all" covers, itself included.
	Batch []ID `json:"batch,omitempty"`

	// CoversUntil is how long these votes also cover like calls. CoveredBy is set on such a call.
	CoversUntil time.Time `json:"covers_until,omitzero"`
	CoveredBy   ID        `json:"covered_by,omitempty"`

	// Announced is when reminders and escalations were last seen to.
	Announced time.Time `json:"announced,omitzero"`
	// FailedChecks and CheckAgainAt pace the last check while a platform cannot answer it.
	FailedChecks int       `json:"failed_checks,omitempty"`
	CheckAgainAt time.Time `json:"check_again_at,omitzero"`
}

// Vote is one person's approval.
type Vote struct {
	By agent.Person `json:"by"`
	// Demands are the indexes of the Verdict's demands that the vote counts towards.
	Demands []int `json:"demands"`
	// Remember means that the voter chose to cover like calls too.
	Remember bool `json:"remember,omitempty"`
}

// Open reports whether the call may yet run, or is running.
func (r *Request) Open() bool {
	return r.Status == Waiting || r.Status == Approved || r.Status == Running
}

// HasCard reports whether people were asked.
func (r *Request) HasCard() bool {
	return r.CoveredBy == "" && (r.Verdict.Action == policy.Ask || r.EditedBy != nil)
}

// Voters lists who has approved.
func (r *Request) Voters() []agent.PersonID {
	voters := make([]agent.PersonID, len(r.Votes))
	for i, vote := range r.Votes {
		voters[i] = vote.By.ID
	}
	return voters
}

// VotesFor counts the votes towards one demand.
func (r *Request) VotesFor(demand int) (count int) {
	for _, vote := range r.Votes {
		if slices.Contains(vote.Demands, demand) {
			count++
		}
	}
	return count
}

// Satisfied reports whether every demand has its quorum, and any edit its confirmation.
func (r *Request) Satisfied() bool {
	for i, demand := range r.Verdict.Demands {
		if r.VotesFor(i) < demand.Quorum {
			return false
		}
	}
	return r.EditedBy == nil || r.Confirmed
}

// Shared reports whether the card may be shown at its Destinations.
func (r *Request) Shared() bool { return !r.Origin.Private || r.Confirmed }

// AwaitsRequester reports whether the requester has something to confirm.
func (r *Request) AwaitsRequester() bool {
	return !r.Confirmed && (r.EditedBy != nil || len(r.Destinations) > 0 && r.Origin.Private)
}

// Places lists where the card is shown.
func (r *Request) Places() []agent.Place {
	if !r.Shared() {
		return []agent.Place{r.Origin}
	}
	return append([]agent.Place{r.Origin}, r.Destinations...)
}

// NeedsOthers reports whether some demand names approvers.
func (r *Request) NeedsOthers() bool {
	return slices.ContainsFunc(r.Verdict.Demands, func(demand policy.Demand) bool { return len(demand.Approvers) > 0 })
}

// Rememberable is how long an approval may cover like calls: zero unless every demand allows it.
func (r *Request) Rememberable() time.Duration {
	if r.Verdict.Warning != "" {
		return 0
	}
	return r.shortest(func(demand policy.Demand) time.Duration { return demand.Remember })
}

// Covers reports whether the votes on this request stand for another.
func (r *Request) Covers(other *Request, now time.Time) bool {
	return now.Before(r.CoversUntil) && other.EditedBy == nil && other.Rememberable() > 0 &&
		r.Requester.ID == other.Requester.ID && r.Tool == other.Tool &&
		r.Fingerprint == other.Fingerprint && r.Verdict.Terms == other.Verdict.Terms
}

// Deadline is when the request expires, unless it has started.
func (r *Request) Deadline() time.Time {
	return r.Created.Add(cmp.Or(r.shortest(func(demand policy.Demand) time.Duration { return demand.Expires }), policy.DefaultExpiry))
}

func (r *Request) shortest(of func(policy.Demand) time.Duration) (shortest time.Duration) {
	for i, demand := range r.Verdict.Demands {
		if i == 0 || of(demand) < shortest {
			shortest = of(demand)
		}
	}
	return shortest
}
