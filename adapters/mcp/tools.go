package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/agent"
)

// toolList is what a server offers. It never changes.
type toolList struct {
	specs   []agent.ToolSpec
	byName  map[string]*tool
	prompts []agent.PromptSpec
	// leftOut says which tools cannot be offered, and why.
	leftOut []string
}

func (l *toolList) add(t *tool) {
	if l.byName == nil {
		l.byName = map[string]*tool{}
	}
	l.byName[t.Name], l.specs = t, append(l.specs, t.ToolSpec)
}

type tool struct {
	agent.ToolSpec
	// standIn is set for a tool of our own making, which the server does not know.
	standIn func(*exchange) (agent.Result, error)
	output  outputSchema
	// header goes with every call, where the connection usesHeaders.
	header http.Header
	// mirrored is set if the schema also wants some arguments repeated in headers.
	mirrored *mcp.Tool
}

func sameSpec(a, b agent.ToolSpec) bool { return a.Description == b.Description && sameContract(a, b) }

// sameContract reports whether what was decided about a call to a also holds for b.
func sameContract(a, b agent.ToolSpec) bool {
	return a.Name == b.Name && a.ReadOnly == b.ReadOnly && bytes.Equal(a.Schema, b.Schema)
}

// list asks the server for all that it offers.
func (c *connection) list(ctx context.Context) (toolList, error) {
	all, err := c.listAll(ctx, mcp.MethodToolsList)
	if err != nil {
		return toolList{}, fmt.Errorf("list tools: %w", err)
	}
	var list toolList
	for _, definition := range all.Tools {
		t, err := c.parseTool(definition)
		if err == nil && list.byName[t.Name] != nil {
			err = errors.New("the server lists it twice")
		}
		switch {
		case !c.dialer.config.offers(t.Name):
		case err != nil:
			list.leftOut = append(list.leftOut, fmt.Sprintf("tool %q: %v", t.Name, err))
		default:
			list.add(t)
		}
	}
	for _, t := range c.resourceTools() {
		if c.dialer.config.offers(t.Name) && list.byName[t.Name] == nil {
			list.add(t)
		}
	}
	if list.prompts, err = c.listPrompts(ctx); err != nil {
		list.leftOut = append(list.leftOut, "every prompt: "+c.dialer.describe(err))
	}
	return list, nil
}

func (t *tool) call(e *exchange) (agent.Result, error) {
	if t.standIn != nil {
		return t.standIn(e)
	}
	p := params{Name: t.Name, Arguments: json.RawMessage(e.call.Arguments.String())}
	raw, err := e.converse(mcp.MethodToolsCall, p, t.headerFor(p.Arguments))
	if err != nil {
		return agent.Result{}, err
	}
	return parseResult(raw, t.output)
}

// parseTool returns a tool even with an error, for the sake of its name.
func (c *connection) parseTool(definition json.RawMessage) (*tool, error) {
	var listed struct {
		Name         string          `json:"name"`
		Description  string          `json:"description"`
		InputSchema  json.RawMessage `json:"inputSchema"`
		OutputSchema json.RawMessage `json:"outputSchema"`
		Annotations  struct {
			ReadOnlyHint bool `json:"readOnlyHint"`
		} `json:"annotations"`
		Execution mcp.ToolExecution `json:"execution"`
	}
	err := json.Unmarshal(definition, &listed)
	t := &tool{ToolSpec: agent.ToolSpec{
		Name: listed.Name, Description: listed.Description, ReadOnly: c.dialer.config.TrustHints && listed.Annotations.ReadOnlyHint,
	}}
	t.output = newOutputSchema(listed.OutputSchema)
	if string(listed.InputSchema) != "null" {
		t.Schema = listed.InputSchema
	}
	switch {
	case err != nil:
		return t, fmt.Errorf("its definition is malformed: %w", err)
	case t.Name == "":
		return t, errors.New("it has no name")
	case listed.Execution.TaskSupport == mcp.TaskSupportRequired:
		return t, errors.New("it runs only as a task")
	case !c.usesHeaders():
		return t, nil
	}
	t.header = methodHeader(mcp.MethodToolsCall, t.Name)
	described := &mcp.Tool{Name: t.Name, RawInputSchema: t.Schema}
	if len(mcp.ExtractParamHeaderBindings(described)) > 0 {
		t.mirrored = described
	}
	return t, mcp.ValidateParamHeaderAnnotations(described)
}

// headerFor gives the headers of one call. They must not be changed.
func (t *tool) headerFor(arguments json.RawMessage) http.Header {
	if t.mirrored == nil {
		return t.header
	}
	header := t.header.Clone()
	for name, value := range mcp.GenerateParamHeaders(t.mirrored, fmt.Appendf(nil, `{"arguments":%s}`, arguments)) {
		header.Set(name, value)
	}
	return header
}
