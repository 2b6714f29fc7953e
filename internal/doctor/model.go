package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/config"
)

const modelCheck check = "model"

func (e examination) checkModels(ctx context.Context) []Finding {
	endpoints := endpointsOf(e.config)
	findings := make([]Finding, len(endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range endpoints {
		asking.Go(func() { findings[i], _ = CheckModel(ctx, e.parts, e.config, endpoint) })
	}
	asking.Wait()
	return findings
}

// endpointsOf lists the default model, those of channels and agents, and the fallback.
func endpointsOf(c *config.Config) []config.Endpoint {
	others := map[string]bool{}
	for _, channel := range c.Channels {
		others[channel.Model] = true
	}
	for _, specialist := range c.Agents {
		others[specialist.Model] = true
	}
	endpoints := []config.Endpoint{c.Model.Endpoint}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if other := c.Model.Endpoint; name != "" && name != other.Name {
			other.Name = name
			endpoints = append(endpoints, other)
		}
	}
	if c.Model.Fallback != nil {
		endpoints = append(endpoints, *c.Model.Fallback)
	}
	return endpoints
}

// CheckModel asks a model to call a made-up tool, and reports too whether it answered at all. It
// does not force the call, since the bot's own requests leave that to the model.
func CheckModel(ctx context.Context, parts Parts, c *config.Config, endpoint config.Endpoint) (finding Finding, answered bool) {
	name := endpoint.Name
	model, err := parts.Model(ctx, c, endpoint)
	if err != nil {
		return modelCheck.fail(err.Error(), `Set it, by hand or with "countersign init".`), false
	}
	tools := agent.NewRegistry()
	_ = tools.Set(agent.Server{Name: "doctor", Tools: []agent.ToolSpec{{ // the schema is valid
		Name: "ping", Description: "Tests the connection.", Schema: json.RawMessage(`{"type":"object","properties":{"word":{"type":"string"}}}`),
	}}})
	ping := tools.Catalog().Tools[0]
	reply, err := model.Stream(ctx, agent.Request{
		Tools:    []*agent.Tool{ping},
		Messages: []agent.Message{{Role: agent.RoleUser, Text: "Call the tool " + ping.ModelName + ` with the word "hello", and say nothing.`}},
	}, func(string) {})
	if notice, ok := errors.AsType[*agent.Notice](err); ok && notice.Err != nil {
		return modelCheck.fail(name+": "+notice.Err.Error(), notice.Text), false
	} else if err != nil {
		return modelCheck.fail(name+": "+err.Error(), "Check model.base_url (OPENAI_BASE_URL), and that the model is running."), false
	}
	if !slices.ContainsFunc(reply.Calls, func(call agent.ToolCall) bool { return call.Name == ping.ModelName }) {
		return modelCheck.fail(name+" answers, but did not call a tool when told to",
			"Choose a model that can call tools, turn on tool calling in the model server, or set model.tool_calls to prompt."), true
	}
	return modelCheck.ok("%s answers, and calls tools", name), true
}
