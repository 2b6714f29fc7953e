package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign/countersign/agent/policy"
)

// maxReminders keeps a short interval from becoming a nag.
const maxReminders = 3

// Approvers names who may vote towards a demand at this time. The requester, who is the approver of
// a demand that names nobody, appears as a principal.
func (r *Request) Approvers(demand policy.Demand, now time.Time) []string {
	names := demand.Approvers
	if len(names) == 0 {
		names = []string{string(r.Requester.ID)}
	}
	if demand.EscalateAfter > 0 && !now.Before(r.Created.Add(demand.EscalateAfter)) {
		return slices.Concat(names, demand.EscalateTo)
	}
	return names
}

// Awaited names whom the request is waiting for at this time.
func (r *Request) Awaited(now time.Time) (names []string) {
	if r.AwaitsRequester() {
		names = append(names, string(r.Requester.ID))
		if !r.Shared() {
			return names
		}
	}
	for i, demand := range r.Verdict.Demands {
		if r.VotesFor(i) < demand.Quorum {
			names = append(names, r.Approvers(demand, now)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NextEscalation is when more people may next approve, and who. It is zero if that will not happen.
func (r *Request) NextEscalation() (at time.Time, to []string) {
	for i, demand := range r.Verdict.Demands {
		due := r.Created.Add(demand.EscalateAfter)
		if demand.EscalateAfter == 0 || !due.After(r.Announced) || r.VotesFor(i) >= demand.Quorum {
			continue
		}
		if at.IsZero() || due.Before(at) {
			at, to = due, nil
		}
		if due.Equal(at) {
			to = append(to, demand.EscalateTo...)
		}
	}
	return at, to
}

// NextReminder is zero once the last one has gone out. Reminders missed in an outage become one.
func (r *Request) NextReminder() time.Time {
	every := cmp.Or(r.shortest(func(demand policy.Demand) time.Duration { return demand.RemindEvery }), policy.DefaultReminder)
	for n := 1; n <= maxReminders; n++ {
		if due := r.Created.Add(time.Duration(n) * every); due.After(r.Announced) {
			return due
		}
	}
	return time.Time{}
}
