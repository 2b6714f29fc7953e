package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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

// Progress says how many votes each demand has, such as "1 of 2 from finance".
func (r *Request) Progress(now time.Time) string {
	var needs []string
	for i, demand := range r.Verdict.Demands {
		approvers := r.Approvers(demand, now)
		need := fmt.Sprintf("%d of %d from %s", min(r.VotesFor(i), demand.Quorum), demand.Quorum, strings.Join(approvers, " or "))
		// A demand that a larger quorum of the same people implies would only confuse.
		implied := slices.ContainsFunc(r.Verdict.Demands, func(other policy.Demand) bool {
			return other.Quorum > demand.Quorum && slices.Equal(r.Approvers(other, now), approvers)
		})
		if !implied && !slices.Contains(needs, need) {
			needs = append(needs, need)
		}
	}
	return strings.Join(needs, "; ")
}
