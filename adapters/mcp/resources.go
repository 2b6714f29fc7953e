package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/agent"
)

// resourceTools put a server's resources behind the same gate as its tools.
func (c *connection) resourceTools() []*tool {
	if !c.hasResources {
		return nil
	}
	readOnly := c.dialer.config.TrustHints
	return []*tool{
		{standIn: listResources, ToolSpec: agent.ToolSpec{
			Name: "list_resources", Description: "Lists the documents and data that this server offers to read_resource.", ReadOnly: readOnly,
			Schema: []byte(`{"type":"object","properties":{"cursor":{"type":"string","description":"Only to continue an earlier list."}}}`),
		}},
		{standIn: readResource, ToolSpec: agent.ToolSpec{
			Name: "read_resource", Description: "Reads one of this server's resources.", ReadOnly: readOnly,
			Schema: []byte(`{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"]}`),
		}},
	}
}

type resourceArguments struct {
	Cursor string `json:"cursor"`
	URI    string `json:"uri"`
}

func (e *exchange) resourceArguments() (arguments resourceArguments) {
	_ = json.Unmarshal([]byte(e.call.Arguments.String()), &arguments) // they have been checked against the schema
	return arguments
}

func listResources(e *exchange) (agent.Result, error) {
	cursor := e.resourceArguments().Cursor
	page, err := e.connection.listOnce(e.ctx, mcp.MethodResourcesList, cursor)
	if err != nil {
		return agent.Result{}, err
	}
	var lines []string
	for _, resource := range page.Resources {
		lines = append(lines, resource.entry(resource.URI))
	}
	if cursor == "" {
		all, err := e.connection.listAll(e.ctx, mcp.MethodResourcesTemplatesList)
		if err != nil {
			return agent.Result{}, err
		}
		for _, template := range all.Templates {
			lines = append(lines, template.entry("template "+template.URITemplate))
		}
	}
	if page.NextCursor != "" {
		lines = append(lines, fmt.Sprintf("[There are more: pass the cursor %s]", agent.QuoteJSON(page.NextCursor)))
	}
	if len(lines) == 0 {
		return agent.Result{Text: "There are no resources."}, nil
	}
	return agent.Result{Text: strings.Join(lines, "\n")}, nil
}

func (c content) entry(address string) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %q %s %s", address, c.Name, c.MediaType, c.Description)), " ")
}

func readResource(e *exchange) (result agent.Result, err error) {
	raw, err := e.converse(mcp.MethodResourcesRead, params{URI: e.resourceArguments().URI}, nil)
	if err != nil {
		return result, err
	}
	var answer struct {
		Contents []content `json:"contents"`
	}
	if err := json.Unmarshal(raw, &answer); err != nil {
		return result, fmt.Errorf("its answer is malformed: %w", err)
	}
	var parts []string
	for _, resource := range answer.Contents {
		parts = append(parts, content{Type: "resource", Resource: &resource}.render(&result.Files))
	}
	result.Text = strings.Join(parts, "\n")
	return result, nil
}
