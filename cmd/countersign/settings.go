package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/adapters/openai"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
)

// compileSettings checks what the configuration means, which needs no connection to anything.
func (a *app) compileSettings() error {
	c := a.config
	servers := []string{agent.BuiltinServer}
	for _, server := range c.Servers {
		if server.Name == agent.BuiltinServer {
			return fmt.Errorf("%s: the server name %q is taken by Countersign's own tools; choose another", c.Path, server.Name)
		}
		servers = append(servers, server.Name)
	}
	rules, err := policy.Compile(c.Policy, servers)
	if mistakes := policy.Mistakes(nil); errors.As(err, &mistakes) {
		var problems config.Problems
		for _, mistake := range mistakes {
			problems = append(problems, config.Problem{Source: c.Path, Line: mistake.Line, Text: mistake.Err.Error()})
		}
		return problems
	}
	if err := rules.CheckNames(slices.Concat(c.Access.Allow, c.Access.Deny)); err != nil {
		return fmt.Errorf("%s: access: %w", c.Path, err)
	}
	a.settings = bot.Settings{
		Setup: agent.Setup{Instructions: c.Instructions}, TurnsPerMinute: c.Limits.TurnsPerMinute, Policy: rules,
		Limits: agent.Limits{
			Steps: c.Limits.StepsPerTurn, TurnTime: c.Limits.TurnTime, ResultBytes: c.Limits.ResultBytes, HistoryBytes: c.Limits.HistoryBytes,
		},
		Access: bot.Access(c.Access), Channels: map[string]bot.Channel{},
	}
	for id, channel := range c.Channels {
		for _, pattern := range channel.Tools {
			if err := policy.CheckToolPattern(pattern, servers); err != nil {
				return fmt.Errorf("%s: channels.%s: %w", c.Path, id, err)
			}
		}
		a.settings.Channels[id] = bot.Channel{Profile: agent.Profile{Instructions: channel.Instructions, Tools: channel.Tools}}
	}
	return nil
}

// openModels follows compileSettings.
func (a *app) openModels() error {
	if err := a.config.CheckModel(); err != nil {
		return err
	}
	c := a.config.Model
	model, err := openai.New(openai.Options{
		Model: c.Name, BaseURL: c.BaseURL, APIKey: c.APIKey, MaxOutputTokens: c.MaxOutputTokens, Temperature: c.Temperature,
		ReasoningEffort: c.ReasoningEffort, IdleTimeout: c.IdleTimeout, Log: a.log,
	})
	if err != nil {
		return err
	}
	a.closers = append(a.closers, model.Close)
	a.settings.Model = model
	for id, channel := range a.settings.Channels {
		if name := a.config.Channels[id].Model; name != "" {
			channel.Model = model.WithModel(name)
			a.settings.Channels[id] = channel
		}
	}
	return nil
}
