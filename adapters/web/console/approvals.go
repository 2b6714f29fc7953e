package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

const (
	requestsPerPage = 25
	// maxRequestsRead bounds the page: the store keeps waiting requests in no order, so sorting means reading.
	maxRequestsRead = 500
)

type approvalsView struct {
	Requests []*approval.Request
	Count    int
	// Partial means that there may be more than Count.
	Partial bool
	Next    int
}

func (c *Console) approvalsPage(w http.ResponseWriter, r *http.Request) error {
	var view approvalsView
	var waiting []*approval.Request
	read, now := 0, time.Now()
	for request, err := range bot.Waiting(r.Context(), c.options.Store) {
		if err != nil {
			return err
		}
		if read++; read > maxRequestsRead {
			view.Partial = true
			break
		}
		// With no bot running, nothing has yet closed a request that is past its deadline.
		if now.Before(request.Deadline()) {
			waiting = append(waiting, request)
		}
	}
	slices.SortFunc(waiting, func(a, b *approval.Request) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	from := min(count(r, "from"), len(waiting))
	view.Count, view.Requests = len(waiting), waiting[from:min(from+requestsPerPage, len(waiting))]
	if from+requestsPerPage < len(waiting) {
		view.Next = from + requestsPerPage
	}
	return c.page(w, "approvals", "Approvals", view)
}

// count reads a number from one of the console's own links. Anything else is 0, which means the first page.
func count(r *http.Request, name string) int {
	n, err := strconv.Atoi(r.URL.Query().Get(name))
	if err != nil {
		return 0
	}
	return max(n, 0)
}
