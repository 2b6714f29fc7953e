package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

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
		Setup: agent.Setup{
			Instructions: c.Instructions, Specialists: map[string]agent.Profile{}, FirstSpecialist: c.FirstAgent,
			SearchAbove: c.ToolSearch.AboveBytes, Pinned: c.ToolSearch.Pinned,
		},
		Limits: agent.Limits{
			Steps: c.Limits.StepsPerTurn, TurnTime: c.Limits.TurnTime, ResultBytes: c.Limits.ResultBytes, HistoryBytes: c.Limits.HistoryBytes,
			Budget: tallyOf(c.Budgets.Turn),
		},
		TurnsPerMinute: c.Limits.TurnsPerMinute, Policy: rules, Access: bot.Access(c.Access), Spending: spendingOf(c), Channels: map[string]bot.Channel{},
	}
	patterns := map[string][]string{"tool_search.pinned": c.ToolSearch.Pinned}
	for id, channel := range c.Channels {
		patterns["channels."+id] = channel.Tools
		a.settings.Channels[id] = bot.Channel{Profile: agent.Profile{Instructions: channel.Instructions, Tools: channel.Tools}, FirstSpecialist: channel.FirstAgent}
	}
	for name, specialist := range c.Agents {
		patterns["agents."+name] = specialist.Tools
		a.settings.Specialists[name] = agent.Profile{Description: specialist.Description, Instructions: specialist.Instructions, Tools: specialist.Tools}
	}
	for _, command := range c.Commands {
		patterns["commands"] = append(patterns["commands"], command.Tool)
	}
	for key, list := range patterns {
		for _, pattern := range list {
			if err := policy.CheckToolPattern(pattern, servers); err != nil {
				return fmt.Errorf("%s: %s: %w", c.Path, key, err)
			}
		}
	}
	return steps(a.compileShortcuts, a.compileSchedules)
}

func (a *app) compileShortcuts() error {
	for i, command := range a.config.Commands {
		if slices.ContainsFunc(bot.Commands, func(own bot.Command) bool { return own.Name == command.Name }) {
			return fmt.Errorf("%s: commands[%d]: !%s is one of Countersign's own commands; choose another name", a.config.Path, i+1, command.Name)
		}
		shortcut := bot.Shortcut{Name: command.Name, Help: command.Help, Tool: agent.ToolID(command.Tool), Arguments: string(command.Args)}
		if command.Pattern != "" {
			shortcut.Pattern = regexp.MustCompile(command.Pattern) // Load has checked it
		}
		a.settings.Shortcuts = append(a.settings.Shortcuts, shortcut)
	}
	return nil
}

func (a *app) compileSchedules() error {
	for i, schedule := range a.config.Schedules {
		if _, err := bot.NextTime(schedule.Cron, time.UTC, time.Now()); err != nil {
			return fmt.Errorf("%s: schedules[%d].cron: %w", a.config.Path, i+1, err)
		}
		a.settings.Schedules = append(a.settings.Schedules, bot.Schedule{
			Cron: schedule.Cron, Prompt: schedule.Prompt, Place: placeOf(schedule.Channel),
			Owner: agent.Person{ID: agent.PersonID(schedule.As), TimeZone: schedule.TimeZone},
		})
	}
	return nil
}

// placeOf reads a channel's id, such as "slack:C0FINANCE".
func placeOf(channelID string) agent.Place {
	platform, channel, _ := strings.Cut(channelID, ":")
	return agent.Place{Platform: platform, Channel: channel}
}

func tallyOf(allowance config.Allowance) agent.Tally {
	return agent.Tally{Tokens: int64(allowance.Tokens), Cost: agent.Money(math.Round(allowance.Cost * 1e6))}
}

func spendingOf(c *config.Config) bot.Spending {
	spending := bot.Spending{Prices: map[string]bot.Price{}, MaxOutputTokens: c.Model.MaxOutputTokens}
	for name, price := range c.Prices {
		spending.Prices[name] = bot.Price(price)
	}
	add := func(scope bot.Scope, budget config.Budget) {
		if budget.Allowance != (config.Allowance{}) {
			spending.Budgets = append(spending.Budgets, bot.Budget{Scope: scope, Per: bot.Period(budget.Per), Limit: tallyOf(budget.Allowance)})
		}
	}
	add(bot.ScopePerson, c.Budgets.Person)
	add(bot.ScopeChannel, c.Budgets.Channel)
	add(bot.ScopeTotal, c.Budgets.Total)
	return spending
}
