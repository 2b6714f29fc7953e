package discord

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

type command struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Options     []commandOption `json:"options,omitempty"`
}

type commandOption struct {
	Type        discordgo.ApplicationCommandOptionType `json:"type"`
	Name        string                                 `json:"name"`
	Description string                                 `json:"description"`
	Required    bool                                   `json:"required"`
}

// registerCommands replaces the application's commands. Those that are unchanged cost no quota.
func (p *Platform) registerCommands(ctx context.Context) {
	commands := make([]command, len(bot.Commands))
	for i, c := range bot.Commands {
		commands[i] = command{Name: c.Name, Description: c.Help}
		if c.Takes != "" {
			commands[i].Options = []commandOption{{discordgo.ApplicationCommandOptionString, "text", c.Takes, true}}
		}
	}
	err := retry(ctx, p.log, "register the slash commands", func() error {
		return p.api.call(ctx, http.MethodPut, "applications/"+p.appID+"/commands", commands, nil)
	})
	if err != nil && ctx.Err() == nil {
		p.log.Warn("could not register the slash commands; the ! commands still work", "error", err)
	}
}

func (l *listener) command(ctx context.Context, i *interaction, place agent.Place) (response, error) {
	if !slices.ContainsFunc(bot.Commands, func(c bot.Command) bool { return c.Name == i.Data.Name }) {
		return privately("This bot has no such command. Try `/help`."), nil
	}
	words := []string{"!" + i.Data.Name}
	for _, option := range i.Data.Options {
		if value, isText := option.Value.(string); isText {
			words = append(words, value)
		}
	}
	return privately("Sent `" + words[0] + "`."), l.receiver.Message(ctx, bot.Incoming{
		ID: bot.MessageID(i.ID), Place: place, From: personID(i.userID()), Text: strings.Join(words, " "), Addressed: true,
	})
}
