package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Write the whole store to a new file", Args: cobra.ExactArgs(1),
		RunE: withApp(func(a *app, command *cobra.Command) error {
			if err := a.openExistingStore(); err != nil {
				return err
			}
			file, err := os.OpenFile(command.Flags().Arg(0), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			summary, err := backup.Write(a.ctx, file, a.store)
			if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
				return errors.Join(err, os.Remove(file.Name()))
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Wrote %d threads and %d audit rows.\n", summary.Threads, summary.AuditRows)
			return err
		}),
	}
}

func restoreCommand() *cobra.Command {
	var move bool
	command := &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty store from a backup", Args: cobra.ExactArgs(1),
		RunE: withApp(func(a *app, command *cobra.Command) error {
			file, err := os.Open(command.Flags().Arg(0))
			if err != nil {
				return err
			}
			defer file.Close()
			var options backup.Options
			if now := time.Now(); !move {
				options.Rewrite = bot.MarkRestored(now)
			}
			if err := a.openStore(); err != nil {
				return err
			}
			summary, err := backup.Restore(a.ctx, file, a.store, options)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Restored %d threads and %d audit rows. In %d threads, what was under way will not be run.\n",
				summary.Threads, summary.AuditRows, summary.Rewritten)
			return err
		}),
	}
	command.Flags().BoolVar(&move, "move", false, "keep waiting requests, because no bot has run since the backup was made")
	return command
}
