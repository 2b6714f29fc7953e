package discord

import (
	"context"
	"net/http"
	"slices"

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
	name := "!" + i.Data.Name
	text := name
	for _, option := range i.Data.Options {
		if value, isText := option.Value.(string); isText {
			text += " " + value
		}
	}
	return privately("Sent `" + name + "`."), l.receiver.Message(ctx, bot.Incoming{
		ID: bot.MessageID(i.ID), Place: place, From: personID(i.userID()), Text: text, Addressed: true,
	})
}
