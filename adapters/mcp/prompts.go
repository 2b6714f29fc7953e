package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/agent"
)

func (c *connection) listPrompts(ctx context.Context) (prompts []agent.PromptSpec, err error) {
	if !c.hasPrompts {
		return nil, nil
	}
	all, err := c.listAll(ctx, mcp.MethodPromptsList)
	for _, definition := range all.Prompts {
		var prompt agent.PromptSpec // whose fields are named as MCP's are
		if json.Unmarshal(definition, &prompt) == nil && prompt.Name != "" {
			prompts = append(prompts, prompt)
		}
	}
	return prompts, err
}

// Prompt implements agent.Prompter. Images and other binary parts are only named.
func (s *service) Prompt(ctx context.Context, name string, arguments map[string]string, requester agent.Person) (string, error) {
	p := params{Name: name}
	if len(arguments) > 0 {
		p.Arguments, _ = json.Marshal(arguments) // strings always encode
	}
	result, err := s.admit(ctx, job{agent.Invocation{Tool: name, Requester: requester}, true, func(e *exchange, _ toolList) (agent.Result, error) {
		raw, err := e.converse(mcp.MethodPromptsGet, p, nil)
		if err != nil {
			return agent.Result{}, err
		}
		return parsePrompt(raw)
	}})
	if result.IsError {
		return "", errors.New(result.Text)
	}
	return result.Text, err
}

func parsePrompt(raw json.RawMessage) (result agent.Result, err error) {
	var answer struct {
		Messages []struct {
			Role    mcp.Role `json:"role"`
			Content content  `json:"content"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(raw, &answer); err != nil {
		return result, fmt.Errorf("its answer is malformed: %w", err)
	}
	var parts []string
	for _, message := range answer.Messages {
		text := message.Content.render(&result.Files)
		if message.Role == mcp.RoleAssistant {
			text = "Assistant: " + text
		}
		parts = append(parts, text)
	}
	result.Text = strings.Join(parts, "\n\n")
	return result, nil
}
