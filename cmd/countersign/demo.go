package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/demo"
)

func demoCommand() *cobra.Command {
	var onWeb bool
	command := &cobra.Command{
		Use: "demo", Short: "Try it in this terminal, with sample tools and no account or key", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			if err := a.useDemoConfig(); err != nil {
				return err
			}
			out := command.OutOrStdout()
			if a.config.Model.Configured() {
				fmt.Fprintf(out, "Countersign demo, with the model %s and a sample shop.\n", a.config.Model.Name)
				if err := a.openModels(); err != nil {
					return err
				}
			} else {
				fmt.Fprintln(out, "Countersign demo, with a sample shop. No model is configured, so a small rule-based one stands in;")
				fmt.Fprintln(out, "the tools, approvals and store are the real ones. Set OPENAI_API_KEY to use a real model.")
				a.settings.Model = demo.Model{}
			}
			fmt.Fprintln(out, "Try:")
			for _, suggestion := range demo.Suggestions {
				fmt.Fprintln(out, "  "+suggestion)
			}
			if onWeb {
				return a.demoOnTheWeb(command)
			}
			return a.chat(command)
		}),
	}
	command.Flags().BoolVar(&onWeb, "web", false, "chat in the browser instead")
	return command
}

// useDemoConfig keeps only the model of the user's configuration, so that the demo touches none of
// their servers, contacts or records.
func (a *app) useDemoConfig() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	c := a.config
	dir := filepath.Join(c.DataDir, "demo")
	a.config = &config.Config{
		Path: c.Path, Dir: c.Dir, Model: c.Model, DataDir: dir, Workers: c.Workers, Limits: c.Limits, Retention: c.Retention,
		Servers: []config.Server{{
			Name: "demo", Command: self, Args: []string{"demo-tools", filepath.Join(dir, "outbox.jsonl")}, TrustHints: true, Timeout: time.Minute,
		}},
	}
	return a.compileSettings()
}

func demoToolsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo-tools OUTBOX", Short: "Serve the demo's tools over stdio", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return demo.ServeTools(command.Context(), command.InOrStdin(), command.OutOrStdout(), args[0])
		},
	}
}
