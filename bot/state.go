package bot

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// threadState is all that is stored of a thread, apart from its inbox and transcript.
type threadState struct {
	Origin agent.Place `json:"origin"`
	Talk   agent.State `json:"talk"`
	// Title and People are for operators, who list threads and erase a person's.
	Title  string         `json:"title,omitempty"`
	People []agent.Person `json:"people,omitempty"`
	// Arrivals are messages whose sender and attachments have yet to be looked at.
	Arrivals []arrival `json:"arrivals,omitempty"`
	Company  company   `json:"company,omitzero"`

	Requests []*approval.Request `json:"requests,omitempty"`
	// Settled answers late clicks on the latest requests that are over.
	Settled []settled `json:"settled,omitempty"`

	Inquiries []*inquiry `json:"inquiries,omitempty"`
	Schedules []Schedule `json:"schedules,omitempty"`
	// Stalls counts the holders that have lost the thread since it last made progress.
	Stalls int `json:"stalls,omitempty"`
	// Restored is when the thread came back from a backup, until its first holder has dealt with that.
	Restored time.Time `json:"restored,omitzero"`

	// Posts are what the platform does not show yet, and cards that may still change.
	Posts []*post `json:"posts,omitempty"`
}

type settled struct {
	Request approval.ID  `json:"request"`
	Tool    agent.ToolID `json:"tool"`
	Outcome string       `json:"outcome"`
}

const maxSettled = 20

func decodeState(data []byte) (*threadState, error) {
	state := &threadState{}
	if len(data) == 0 {
		return state, nil
	}
	if err := json.Unmarshal(data, state); err != nil {
		return nil, fmt.Errorf("read thread state: %w", err)
	}
	return state, nil
}

// peek reads a thread without a lease.
func (b *Bot) peek(ctx context.Context, thread ThreadID) (*threadState, error) {
	data, err := b.store.Peek(ctx, thread)
	if err != nil {
		return nil, fmt.Errorf("read thread %s: %w", thread, err)
	}
	return decodeState(data)
}

func (t *threadState) request(id approval.ID) *approval.Request {
	for _, request := range t.Requests {
		if request.ID == id {
			return request
		}
	}
	return nil
}

const tagWaiting = "waiting"

func tagRequester(id agent.PersonID) string { return "requester " + string(id) }
func tagApprover(name string) string        { return "approver " + name }

// tags index the thread by who has something waiting in it.
func (t *threadState) tags() (tags []string) {
	for _, request := range t.Requests {
		if request.Status != approval.Waiting {
			continue
		}
		tags = append(tags, tagWaiting, tagRequester(request.Requester.ID))
		for _, name := range request.Awaited(request.Announced) {
			tags = append(tags, tagApprover(name))
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

// encode writes JSON without HTML escapes, so that stored arguments keep their exact spelling.
func encode[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only a bug can make one of our own types unencodable
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
