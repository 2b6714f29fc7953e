package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/setup"
)

func initCommand() *cobra.Command {
	var options setup.Options
	var schema, noInput bool
	command := &cobra.Command{
		Use: "init", Short: "Set up the bot, checking each token as you paste it", Args: cobra.NoArgs,
		Long: "Set up the bot, checking each token as you paste it.\n\n" +
			"It asks only for what the flags, the environment and .env do not say. Secrets have no flags:\n" +
			"set SLACK_BOT_TOKEN, SLACK_APP_TOKEN, DISCORD_BOT_TOKEN or OPENAI_API_KEY.",
		Example: "  countersign init --no-input --platform slack --model gpt-5-mini --mcp-config .vscode/mcp.json",
		RunE: func(command *cobra.Command, _ []string) error {
			if schema {
				_, err := command.OutOrStdout().Write(config.JSONSchema())
				return err
			}
			opened := &parts{}
			defer opened.close()
			options.Path, options.Schema, options.Parts = command.Flag("config").Value.String(), config.JSONSchema(), opened
			options.In, options.Out = command.InOrStdin(), opened.secrets.Writer(command.OutOrStdout())
			if noInput {
				options.In = strings.NewReader("")
			}
			if err := setup.Run(command.Context(), options); err != nil {
				return errors.New(opened.secrets.Scrub(err.Error()))
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Platform, "platform", "", "slack, discord or both")
	flags.StringVar(&options.Model, "model", "", "the model's `name`")
	flags.StringVar(&options.BaseURL, "base-url", "", "the model's endpoint, if it is not OpenAI's")
	flags.StringVar(&options.MCPConfig, "mcp-config", "", "import the servers in this `file` of Claude Desktop, Cursor or VS Code")
	flags.StringVar(&options.Slack.EventsURL, "slack-events-url", "", "take Slack's events at this public address instead of by Socket Mode")
	flags.BoolVar(&options.Slack.Agent, "slack-agent", false, "turn on Slack's agent surface in the manifest")
	flags.BoolVar(&noInput, "no-input", false, "ask nothing: take each default, or fail")
	flags.BoolVar(&options.Force, "force", false, "replace the configuration and values in .env without asking")
	flags.BoolVar(&schema, "schema", false, "only print the configuration's JSON Schema")
	_ = command.RegisterFlagCompletionFunc("platform", // the flag exists
		cobra.FixedCompletions([]string{"slack", "discord", "both"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}
