package console

import (
	"bufio"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/audit"
)

const rowsPerPage = 50

// auditQuery is the filter as it was typed.
type auditQuery struct{ Since, Until, User, Tool string }

func auditQueryOf(r *http.Request) auditQuery {
	get := func(name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }
	return auditQuery{get("since"), get("until"), get("user"), get("tool")}
}

func (q auditQuery) values() url.Values {
	return url.Values{"since": {q.Since}, "until": {q.Until}, "user": {q.User}, "tool": {q.Tool}}
}

// Link keeps the filter on another path.
func (q auditQuery) Link(path string) string { return path + "?" + q.values().Encode() }

// IsSet reports whether anything is filtered.
func (q auditQuery) IsSet() bool { return q != auditQuery{} }

func (q auditQuery) filter(people map[string][]agent.PersonID) (filter audit.Filter, err error) {
	if filter.Since, err = parseDay(q.Since, 0); err != nil {
		return filter, err
	}
	if filter.Until, err = parseDay(q.Until, 1); err != nil {
		return filter, err
	}
	if filter.Users = people[q.User]; filter.Users == nil && q.User != "" {
		if filter.Users = []agent.PersonID{agent.PersonID(q.User)}; filter.Users[0].Account() == "" {
			return filter, refusal{http.StatusBadRequest, "A person is an account such as slack:U024BE7LH, or a name under people: in the configuration."}
		}
	}
	if filter.Tool = q.Tool; q.Tool != "" && !strings.ContainsAny(q.Tool, ".*") {
		filter.Tool = "*" + q.Tool + "*"
	}
	return filter, nil
}

func parseDay(text string, daysLater int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return day, refusal{http.StatusBadRequest, "Write a date as in 2027-01-31."}
	}
	return day.AddDate(0, 0, daysLater), nil
}

type auditView struct {
	Query   auditQuery
	Problem string
	Rows    []audit.Row
	// Older links to the next page. SearchedTo is set if this one gave up before it was full.
	Older      string
	SearchedTo time.Time
}

func (c *Console) auditPage(w http.ResponseWriter, r *http.Request) error {
	view := auditView{Query: auditQueryOf(r)}
	filter, problem := view.Query.filter(c.options.People)
	if problem != nil {
		view.Problem = problem.Error()
		return c.page(w, "audit", "Audit", view)
	}
	log := fromTheEnd(c.options.Store)
	if at := int64(count(r, "at")); at > 0 && at < log.next.At {
		log.next = position{at, count(r, "skip")}
	}
	if last := filter.Until.UnixMilli() - 1; !filter.Until.IsZero() && last < log.next.At {
		log.next = position{At: last}
	}
	var afterPage position
	for row, err := range audit.Rows(r.Context(), log, filter) {
		if err != nil {
			return err
		}
		if len(view.Rows) == rowsPerPage {
			view.Older = view.Query.linkFrom(afterPage)
			break
		}
		view.Rows, afterPage = append(view.Rows, row), log.next
	}
	if log.cutShort {
		view.Older, view.SearchedTo = view.Query.linkFrom(log.next), time.UnixMilli(log.next.At)
	}
	return c.page(w, "audit", "Audit", view)
}

func (q auditQuery) linkFrom(p position) string {
	values := q.values()
	values.Set("at", strconv.FormatInt(p.At, 10))
	values.Set("skip", strconv.Itoa(p.Skip))
	return "/audit?" + values.Encode()
}

func (c *Console) exportCSV(w http.ResponseWriter, r *http.Request) error {
	return c.export(w, r, "audit.csv", "text/csv; charset=utf-8", audit.WriteCSV)
}

func (c *Console) exportJSON(w http.ResponseWriter, r *http.Request) error {
	return c.export(w, r, "audit.jsonl", "application/jsonl", audit.WriteJSON)
}

// export streams every matching row, oldest first.
func (c *Console) export(w http.ResponseWriter, r *http.Request, name, mediaType string, write func(io.Writer, iter.Seq2[audit.Row, error]) error) error {
	filter, err := auditQueryOf(r).filter(c.options.People)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Disposition", "attachment; filename="+name)
	out := bufio.NewWriter(w)
	if err := write(out, audit.Rows(r.Context(), c.options.Store, filter)); err != nil {
		c.options.Log.Warn("an export was cut short", "error", err)
		panic(http.ErrAbortHandler) // a download that ended normally would pass for the whole log
	}
	return out.Flush()
}
