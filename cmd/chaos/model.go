//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/cmd/chaos/check"
)

// verb is what a message asks the model to do.
type verb string

const (
	say    verb = "say"
	ponder verb = "ponder"
	stream verb = "stream"
	lookUp verb = "look"
	peek   verb = "peek"
	refund verb = "refund"
)

type task struct {
	id     string
	verb   verb
	amount int
}

func (t task) String() string { return fmt.Sprintf("task %s %s %d", t.id, t.verb, t.amount) }

// taskPattern also takes the speaker from the line that the bot puts above each message.
var taskPattern = regexp.MustCompile(`^\[(\w+) .*\n\s*task (t\d+) (\w+) (\d+)`)

// model does as messages say. It never repeats a call that has a result, so any second run is the bot's.
type model struct {
	// heard has a channel for each message that someone waits for the model to get.
	heard     sync.Map
	proposals atomic.Int64

	overloaded, refusing, breaking, crashingChild trigger
}

// expect gives a channel that is closed when the model gets this message.
func (m *model) expect(id string) <-chan struct{} {
	heard := make(chan struct{})
	m.heard.Store(id, heard)
	return heard
}

// openTasks gives the newest task, after any others that its speaker sent with no answer between.
func openTasks(messages []openaitest.Message) (tasks []task) {
	var speaker string
	for _, message := range messages {
		match := taskPattern.FindStringSubmatch(message.Text)
		if message.Role == "assistant" && len(message.Calls) == 0 {
			speaker = ""
		}
		if message.Role != "user" || match == nil {
			continue
		}
		if match[1] != speaker {
			speaker, tasks = match[1], nil
		}
		amount, _ := strconv.Atoi(match[4])
		tasks = append(tasks, task{match[2], verb(match[3]), amount})
	}
	return tasks
}

func (m *model) reply(request *openaitest.Request) openaitest.Reply {
	tasks := openTasks(request.Messages)
	if tasks == nil {
		return openaitest.Error(http.StatusBadRequest, "no_task", "no message has a task")
	}
	newest, last := tasks[len(tasks)-1], request.Last()
	if heard, ok := m.heard.LoadAndDelete(newest.id); ok {
		close(heard.(chan struct{}))
	}
	if m.overloaded.fires() {
		return openaitest.Error(http.StatusServiceUnavailable, "overloaded", "try again later")
	} else if m.refusing.fires() {
		return openaitest.Error(http.StatusBadRequest, "refused", "no, with the key "+secret)
	}
	body := strings.Repeat("the parcel is on its way, ", 6)
	if last.Role == "tool" {
		body = last.Text
	} else if call, ok := m.call(newest); ok {
		return openaitest.Reply{Calls: []openaitest.Call{call}}
	}
	reply := openaitest.Reply{Chunks: 4}
	for _, t := range tasks {
		reply.Text += check.Opening(t.id) + " " + body + " " + check.Closing(t.id) + "\n"
	}
	switch newest.verb {
	case ponder:
		pause(request.Context, time.Second)
	case stream:
		reply.Chunks, reply.Interval = 15, 100*time.Millisecond
	default:
	}
	if m.breaking.fires() {
		reply.Text, reply.End = reply.Text[:30], openaitest.Cut
	}
	return reply
}

func (m *model) call(t task) (call openaitest.Call, needed bool) {
	switch t.verb {
	case lookUp:
		return openaitest.Call{Name: "shop__" + lookUpTool, Arguments: "{}"}, true
	case peek:
		return openaitest.Call{Name: "local__" + peekTool, Arguments: fmt.Sprintf(`{"crash":%t}`, m.crashingChild.fires())}, true
	case refund:
		arguments, _ := json.Marshal(check.Refund{Order: t.id, Amount: t.amount, Ref: fmt.Sprint("r", m.proposals.Add(1))}) // it always encodes
		return openaitest.Call{Name: "shop__" + refundTool, Arguments: string(arguments)}, true
	default:
		return call, false
	}
}
