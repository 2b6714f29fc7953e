package console

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const (
	threadsPerPage = 50
	stepsPerPage   = 100
)

type threadsView struct {
	Threads []bot.ThreadInfo
	// Last is set if there are older threads.
	Last *bot.ThreadInfo
}

func (c *Console) threadsPage(w http.ResponseWriter, r *http.Request) error {
	var after bot.ThreadStamp
	if at := count(r, "at"); at > 0 {
		after = bot.ThreadStamp{Thread: bot.ThreadID(r.URL.Query().Get("after")), Committed: time.UnixMilli(int64(at))}
	}
	var view threadsView
	for thread, err := range bot.Threads(r.Context(), c.options.Store, after) {
		if err != nil {
			return err
		}
		if len(view.Threads) == threadsPerPage {
			view.Last = &view.Threads[threadsPerPage-1]
			break
		}
		view.Threads = append(view.Threads, thread)
	}
	return c.page(w, "threads", "Threads", view)
}

type timelineView struct {
	bot.ThreadInfo
	Steps      []step
	From, Next int
}

// step is one entry of a transcript, with only what the operator may read.
type step struct {
	// Kind is "person", "model", "tool" or "harness".
	Kind, Who, Text string
	At              time.Time
	Images          int
	Spent           *agent.Spent
	Calls           []shownCall
	Events          []agent.Event
	// Took runs from the call to its result, so it includes any wait for people.
	Took               time.Duration
	Failed, NotOutcome bool
	PrivateTo          agent.PersonID
}

type shownCall struct {
	Name      string
	Arguments agent.Arguments
	at        time.Time
}

func (c *Console) timelinePage(w http.ResponseWriter, r *http.Request) error {
	id := bot.ThreadID(strings.TrimSpace(r.URL.Query().Get("id")))
	info, found, err := bot.ReadThread(r.Context(), c.options.Store, id)
	if err != nil {
		return err
	} else if !found {
		return refusal{http.StatusNotFound, "There is no such thread. It may have been erased, or have passed its retention."}
	}
	view := timelineView{ThreadInfo: info, From: count(r, "from")}
	calls := map[agent.CallID]shownCall{}
	for message, err := range bot.Transcript(r.Context(), skipping{c.options.Store, view.From}, id) {
		if err != nil {
			return err
		}
		if len(view.Steps) == stepsPerPage {
			view.Next = view.From + stepsPerPage
			break
		}
		view.Steps = append(view.Steps, stepOf(message, info.People, calls))
	}
	return c.page(w, "timeline", "Threads", view)
}

// stepOf notes the message's calls in calls, where their results find them.
func stepOf(message agent.Message, people []agent.Person, calls map[agent.CallID]shownCall) step {
	s := step{Kind: "harness", Who: "Countersign", Text: message.Text, At: message.At, Images: len(message.Images), Spent: message.Spent, Events: message.Events}
	switch {
	case message.Role == agent.RoleTool:
		s.Kind, s.Who, s.Failed, s.NotOutcome = "tool", "Tool", message.IsError, message.FromHarness
		if call, known := calls[message.CallID]; known {
			s.Who, s.Took = call.Name, message.At.Sub(call.at)
		}
	case message.Role == agent.RoleAssistant:
		s.Kind, s.Who = "model", "Model"
	case message.From != "" && !message.FromHarness:
		s.Kind, s.Who = "person", string(message.From)
		if i := slices.IndexFunc(people, func(p agent.Person) bool { return p.ID == message.From && p.Name != "" }); i >= 0 {
			s.Who = people[i].Name + " (" + s.Who + ")"
		}
		_, s.Text, _ = strings.Cut(message.Text, "\n") // the first line is its agent.Byline
	}
	for _, call := range message.Calls {
		arguments, _ := agent.ParseArguments(call.Arguments) // a transcript holds only valid ones
		calls[call.ID] = shownCall{call.Name, arguments, message.At}
		s.Calls = append(s.Calls, calls[call.ID])
	}
	if message.PrivateTo != "" {
		s.Text, s.PrivateTo = "", message.PrivateTo
	}
	return s
}

// skipping passes over a transcript's first entries before anything decodes them.
type skipping struct {
	bot.Archive
	entries int
}

func (s skipping) Transcript(ctx context.Context, thread bot.ThreadID) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		seen := 0
		for entry, err := range s.Archive.Transcript(ctx, thread) {
			if seen++; (seen > s.entries || err != nil) && !yield(entry, err) {
				return
			}
		}
	}
}
