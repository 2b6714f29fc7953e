package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/countersign/countersign/adapters/terminal"
	"github.com/countersign/countersign/bot"
)

func chatCommand() *cobra.Command {
	return &cobra.Command{
		Use: "chat", Short: "Talk to the agent in this terminal", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			if err := steps(a.compileSettings, a.openModels); err != nil {
				return err
			}
			return a.chat(command)
		}),
	}
}

// chat follows compileSettings and the choice of a model.
func (a *app) chat(command *cobra.Command) error {
	typed := term.IsTerminal(int(os.Stdin.Fd()))
	a.platforms = []bot.Platform{terminal.New(terminal.Options{
		In: command.InOrStdin(), Out: command.OutOrStdout(), User: loginName(), TimeZone: localTimeZone(),
		Echo: !typed, Color: term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "",
	})}
	if err := steps(a.openStore, a.startServers, a.listenForSignIns, a.offerBuiltins, a.awaitServers); err != nil {
		return err
	}
	if typed {
		fmt.Fprintf(command.OutOrStdout(), "%d tools. /help lists the commands, and /quit leaves.\n", len(a.tools.Catalog().Tools))
	}
	options := a.botOptions()
	// Whoever can run this command holds the configuration, so limits on who may talk and how often mean nothing here.
	options.Settings.Access, options.Settings.TurnsPerMinute, options.Drain = bot.Access{}, 0, 2*time.Second
	return a.newBot(options).Run(a.ctx)
}

func loginName() string {
	if current, err := user.Current(); err == nil {
		return strings.Join(strings.Fields(current.Username), "_")
	}
	return "you"
}

// localTimeZone finds the zone's name, which package time does not tell. Empty means UTC.
func localTimeZone() string {
	target, _ := filepath.EvalSymlinks("/etc/localtime")
	_, name, _ := strings.Cut(target, "zoneinfo/")
	return cmp.Or(os.Getenv("TZ"), name)
}
