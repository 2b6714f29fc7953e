package bot

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// ThreadInfo is a thread as an operator sees it.
type ThreadInfo struct {
	Thread ThreadID    `json:"thread"`
	Place  agent.Place `json:"place"`
	// Updated is zero in the answer of ReadThread.
	Updated time.Time `json:"updated,omitzero"`
	// Title is the start of the first message.
	Title string `json:"title"`
	// People are those whose messages the model has read.
	People   []agent.Person      `json:"people"`
	Total    agent.Tally         `json:"total"`
	Working  bool                `json:"working"`
	Requests []*approval.Request `json:"open_requests,omitempty"`
}

func infoOf(id ThreadID, data []byte) (ThreadInfo, error) {
	state, err := decodeState(data)
	if err != nil {
		return ThreadInfo{}, fmt.Errorf("thread %s: %w", id, err)
	}
	requests := slices.DeleteFunc(state.Requests, func(request *approval.Request) bool { return !request.Open() })
	waiting := slices.ContainsFunc(requests, func(request *approval.Request) bool { return request.Status == approval.Waiting })
	return ThreadInfo{
		Thread: id, Place: state.Origin, Title: state.Title, People: state.People, Total: state.Talk.Total,
		Working: state.Talk.Turn != nil && !waiting, Requests: requests,
	}, nil
}

// Threads yields the conversations, most recently updated first, from just after the given one.
func Threads(ctx context.Context, store Archive, after ThreadStamp) iter.Seq2[ThreadInfo, error] {
	return func(yield func(ThreadInfo, error) bool) {
		for stored, err := range store.Threads(ctx, after) {
			var info ThreadInfo
			if err == nil {
				info, err = infoOf(stored.Thread, stored.State)
			}
			// A thread with no place holds schedules, or only ever got a stray click.
			if info.Updated = stored.Committed; (err != nil || info.Place.Channel != "") && !yield(info, err) || err != nil {
				return
			}
		}
	}
}

// ReadThread gives one thread. found is false if there is none.
func ReadThread(ctx context.Context, store Mailbox, id ThreadID) (info ThreadInfo, found bool, err error) {
	data, err := store.Peek(ctx, id)
	if data == nil || err != nil {
		return info, false, err
	}
	info, err = infoOf(id, data)
	return info, true, err
}

// Transcript yields all that was said in a thread, also what the model no longer sees.
func Transcript(ctx context.Context, store Archive, id ThreadID) iter.Seq2[agent.Message, error] {
	return func(yield func(agent.Message, error) bool) {
		for entry, err := range store.Transcript(ctx, id) {
			var message agent.Message
			if err == nil {
				err = json.Unmarshal(entry, &message)
			}
			if !yield(message, err) || err != nil {
				return
			}
		}
	}
}
