// Countersign is a chat agent whose consequential tool calls wait for a person's click.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // people's time zones must work in a container that has no zone files

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/config"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "countersign:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "countersign",
		Short:         "A Slack and Discord agent whose consequential tool calls wait for a click",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().String("config", config.DefaultPath, "the configuration `file`")
	root.AddCommand(
		serveCommand(), chatCommand(), demoCommand(), demoToolsCommand(),
		toolsCommand(), policyCommand(), approvalsCommand(), auditCommand(), versionCommand(),
		initCommand(), doctorCommand(), consoleCommand(), evalCommand(), usageCommand(), threadsCommand(),
	)
	return root
}
