package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/adapters/web"
	"github.com/countersign/countersign/adapters/web/console"
)

func consoleCommand() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use: "console", Short: "See approvals, threads, the audit log, usage and health in a browser", Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return console.CheckAddress(address) },
		RunE: withApp(func(a *app, command *cobra.Command) error {
			pages, err := a.openConsole(address, nil, func() error { return steps(a.compileSettings, a.openModels) })
			if err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "The console is at %s\nWhoever has that link can read every thread. Ctrl-C stops it.\n", pages.Link("/"))
			return pages.Serve(a.ctx)
		}),
	}
	command.Flags().StringVar(&address, "listen", console.DefaultAddress, "a loopback `address`; port 0 picks a free one")
	return command
}

// openConsole opens only the store. prepare leaves the settings and a model ready, once the chat page is opened.
func (a *app) openConsole(address string, suggestions []string, prepare func() error) (*console.Console, error) {
	if err := a.openStore(); err != nil {
		return nil, err
	}
	storeName := "Redis"
	if a.config.Store == "" {
		storeName = a.sqlitePath()
	}
	return console.Listen(a.ctx, address, console.Options{
		Store: a.store, StoreName: storeName, People: a.config.Policy.People, Suggestions: suggestions, Secrets: a.secrets, Log: a.log,
		OpenChat: func() (*web.Chat, error) {
			chat := web.New(localTimeZone())
			a.platforms = append(a.platforms, chat)
			if err := steps(prepare, a.startServers, a.offerBuiltins); err != nil {
				return nil, err
			}
			chat.Start(a.botOptions(), describeVerdict)
			return chat, nil
		},
	})
}
