package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
)

const (
	readTool     = "get_order"
	writeTool    = "issue_refund"
	answerChunks = 40
	orderSchema  = `{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]}`
)

var baseTools = []mcptest.Tool{
	{Name: readTool, Description: "Look up an order.", Schema: orderSchema, ReadOnly: true},
	{Name: writeTool, Description: "Refund an order.", Schema: orderSchema},
}

// task is what a message asks the fake model to do.
type task struct {
	// tool, if set, is called first.
	tool string
	// lasts is how long the answer streams.
	lasts time.Duration
}

var taskPattern = regexp.MustCompile(`turn (t\d+) tool (\S+) lasts (\S+)`)

func (t task) message(id string) string {
	tool := t.tool
	if tool == "" {
		tool = "none"
	}
	return fmt.Sprintf("turn %s tool %s lasts %s", id, tool, t.lasts)
}

func answerTo(id string, lasts time.Duration) string {
	body := strings.Repeat("the order left the warehouse and is on its way, ", 4)
	if lasts > 0 {
		// Some bots buffer a few hundred characters, or up to a line's end, and should still show that they stream.
		body = strings.Repeat("the order left the warehouse and is on its way.\n", 16)
	}
	return "Answer " + id + ": " + body + "so all is well"
}

func (r *benchRun) reply(request *openaitest.Request) openaitest.Reply {
	if see := r.onRequest.Load(); see != nil {
		(*see)(request)
	}
	var asked []string
	for i := len(request.Messages) - 1; i >= 0 && asked == nil; i-- {
		if request.Messages[i].Role == "user" {
			asked = taskPattern.FindStringSubmatch(request.Messages[i].Text)
		}
	}
	if asked == nil {
		return openaitest.Error(400, "no_task", "no message has a task")
	}
	id, tool := asked[1], asked[2]
	if call, needed := nextCall(request, id, tool); needed {
		return openaitest.Reply{Calls: []openaitest.Call{call}}
	}
	lasts, _ := time.ParseDuration(asked[3])
	return openaitest.Reply{Text: answerTo(id, lasts), Chunks: answerChunks, Interval: lasts / answerChunks, OnChunk: func(chunk int) {
		if chunk == 0 && lasts > 0 {
			r.firstTokens.Store(id, time.Now())
		}
	}}
}

// nextCall calls the tool if it is on offer. If not, it searches for it first, as a model would.
func nextCall(request *openaitest.Request, id, tool string) (call openaitest.Call, needed bool) {
	offered := func(suffix string) string {
		names := request.ToolNames()
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, suffix) }); i >= 0 {
			return names[i]
		}
		return ""
	}
	arguments, last := fmt.Sprintf(`{"order_id":%q}`, id), request.Last()
	switch {
	case tool == "none":
	case last.Role != "tool" && offered(tool) != "":
		return openaitest.Call{Name: offered(tool), Arguments: arguments}, true
	case last.Role != "tool":
		return openaitest.Call{Name: offered("search_tools"), Arguments: fmt.Sprintf(`{"query":%q}`, strings.ReplaceAll(tool, "_", " "))}, true
	case strings.HasSuffix(request.Messages[len(request.Messages)-2].Calls[0].Name, "search_tools"):
		name := regexp.MustCompile(`[\w-]*` + tool + `\b`).FindString(last.Text)
		return openaitest.Call{Name: offered("call_tool"), Arguments: fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments)}, true
	}
	return call, false
}
