package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// openCatalog connects to everything that serve would, and listens to nothing.
func (a *app) openCatalog() error {
	return steps(a.compileSettings, a.startServers, a.openPlatforms, a.offerBuiltins, a.awaitServers)
}

type toolRow struct {
	Tool        agent.ToolID `json:"tool"`
	ModelName   string       `json:"model_name"`
	ReadOnly    bool         `json:"read_only"`
	Verdict     string       `json:"verdict"`
	Reasons     []string     `json:"reasons"`
	Description string       `json:"description"`
}

func toolsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "tools", Short: "List each tool, and whether it runs, asks or is denied", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			if err := a.openCatalog(); err != nil {
				return err
			}
			catalog := a.tools.Catalog()
			rows := make([]toolRow, len(catalog.Tools))
			for i, tool := range catalog.Tools {
				action, reasons := a.settings.Policy.Outlook(catalog, tool)
				rows[i] = toolRow{tool.ID, tool.ModelName, tool.ReadOnly, cmp.Or(string(action), "depends"), reasons, tool.Description}
			}
			return steps(func() error { return printTools(command.OutOrStdout(), rows, asJSON) }, func() error { return checkServers(catalog) })
		}),
	}
	jsonFlag(command, &asJSON)
	command.AddCommand(loginCommand())
	return command
}

func printTools(out io.Writer, rows []toolRow, asJSON bool) error {
	if asJSON {
		return printJSON(out, rows...)
	}
	t := newTable(out, "TOOL", "VERDICT", "WHY")
	for _, row := range rows {
		if err := t.add(string(row.Tool), row.Verdict, strings.Join(row.Reasons, " ")); err != nil {
			return err
		}
	}
	return t.flush()
}

func checkServers(catalog *agent.Catalog) error {
	for _, server := range catalog.Servers {
		if server.Status != agent.ServerUp {
			return fmt.Errorf("the tools of %s are missing: %s", server.Name, cmp.Or(server.Problem, "it has not answered"))
		}
	}
	return nil
}

func policyCommand() *cobra.Command {
	var toolID, argumentText, user, channel string
	var asJSON bool
	command := &cobra.Command{
		Use: "policy", Short: "Say what would happen to a call, and which rules decide", Args: cobra.NoArgs,
		Example: `  countersign policy --tool shop.issue_refund --args '{"amount": 500}' --user slack:U024BE7LH`,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			arguments, err := agent.ParseArguments(argumentText)
			if err != nil {
				return fmt.Errorf("--args: %w", err)
			}
			accounts, err := a.accountsOf(user)
			if err != nil {
				return err
			}
			if err := a.openCatalog(); err != nil {
				return err
			}
			catalog := a.tools.Catalog()
			i := slices.IndexFunc(catalog.Tools, func(tool *agent.Tool) bool { return string(tool.ID) == toolID || tool.ModelName == toolID })
			if i < 0 {
				return cmp.Or(checkServers(catalog), fmt.Errorf("there is no tool %q; \"countersign tools\" lists them", toolID))
			}
			requester := append(accounts, "")[0]
			where := placeOf(cmp.Or(channel, requester.Platform()))
			verdict := bot.New(a.botOptions()).Explain(a.ctx, catalog.Tools[i], arguments, requester, where)
			if asJSON {
				return printJSON(command.OutOrStdout(), verdict)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), bot.Visible(strings.Join(describeVerdict(verdict), "\n  ")))
			return err
		}),
	}
	flags := command.Flags()
	flags.StringVar(&toolID, "tool", "", "the tool, such as shop.issue_refund")
	flags.StringVar(&argumentText, "args", "{}", "its arguments, as a JSON object")
	flags.StringVar(&user, "user", "", "who asks, such as slack:U024BE7LH")
	flags.StringVar(&channel, "channel", "", "where they ask, such as slack:C0SUPPORT")
	jsonFlag(command, &asJSON)
	_ = command.MarkFlagRequired("tool") // the flag exists
	return command
}

func describeVerdict(verdict policy.Verdict) []string {
	lines := slices.Concat([]string{string(verdict.Action)}, verdict.Reasons, verdict.Summaries)
	for _, demand := range verdict.Demands {
		line := "It needs the requester's approval"
		if len(demand.Approvers) > 0 {
			line = fmt.Sprintf("It needs %d of %s", demand.Quorum, strings.Join(demand.Approvers, " or "))
		}
		if !demand.SelfApprove {
			line += ", not the requester"
		}
		if demand.PostTo != "" {
			line += ", in " + demand.PostTo
		}
		lines = append(lines, fmt.Sprintf("%s, within %s.", line, policy.ShortDuration(demand.Expires)))
	}
	if len(verdict.Quotas) > 0 {
		lines = append(lines, "Past the daily number, it asks.")
	}
	return lines
}
