package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/audit"
	"github.com/countersign/countersign/config"
)

func auditCommand() *cobra.Command {
	var (
		filter        audit.Filter
		user          string
		asJSON, asCSV bool
	)
	command := &cobra.Command{
		Use: "audit", Short: "Print who asked for, approved and ran what", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) (err error) {
			if filter.Users, err = a.accountsOf(user); err != nil {
				return err
			}
			if filter.Tool != "" && !strings.ContainsAny(filter.Tool, ".*") {
				return fmt.Errorf("--tool takes server.tool, in which * stands for any text; try '*.%s'", filter.Tool)
			}
			if err := a.openExistingStore(); err != nil {
				return err
			}
			write := writeAuditTable
			if asJSON {
				write = audit.WriteJSON
			} else if asCSV {
				write = audit.WriteCSV
			}
			out := bufio.NewWriter(command.OutOrStdout())
			defer out.Flush()
			return steps(func() error { return write(out, audit.Rows(a.ctx, a.store, filter)) }, out.Flush)
		}),
	}
	flags := command.Flags()
	flags.Var(timeFlag{&filter.Since}, "since", "from this time on: 2027-01-31 (UTC), 2027-01-31T09:00:00+01:00, or 30d ago")
	flags.Var(timeFlag{&filter.Until}, "until", "up to this time, not including it")
	flags.StringVar(&user, "user", "", "only rows that involve this account, such as slack:U024BE7LH, or this name under people:")
	flags.StringVar(&filter.Tool, "tool", "", "only this tool, such as shop.issue_refund or 'shop.*'")
	flags.BoolVar(&asCSV, "csv", false, "print CSV for a spreadsheet")
	jsonFlag(command, &asJSON)
	command.MarkFlagsMutuallyExclusive("json", "csv")
	command.AddCommand(verifyCommand())
	return command
}

// accountsOf takes an account or a name under "people:". Empty gives none.
func (a *app) accountsOf(user string) ([]agent.PersonID, error) {
	if accounts, named := a.config.Policy.People[user]; named || user == "" {
		return accounts, nil
	}
	if agent.PersonID(user).Account() == "" {
		return nil, fmt.Errorf("--user takes an account such as slack:U024BE7LH, or a name under people:, not %q", user)
	}
	return []agent.PersonID{agent.PersonID(user)}, nil
}

func writeAuditTable(out io.Writer, rows iter.Seq2[audit.Row, error]) error {
	t := newTable(out, "TIME", "REQUEST", "EVENT", "TOOL", "REQUESTER", "BY", "ARGUMENTS AND DETAIL")
	for row, err := range rows {
		if err == nil {
			err = t.add(row.At.Format(timeLayout), string(row.Request), string(row.Event), string(row.Tool),
				nameAndID(row.Requester), nameAndID(row.Actor), strings.TrimSpace(row.ArgumentText()+"  "+row.Detail))
		}
		if err != nil {
			return err
		}
	}
	return t.flush()
}

func verifyCommand() *cobra.Command {
	var against string
	var asJSON bool
	command := &cobra.Command{
		Use: "verify", Short: "Check that no row has been changed, removed or reordered", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			var earlier audit.Checkpoint
			if against != "" {
				data, err := config.ReadText(against)
				if err != nil {
					return err
				}
				if json.Unmarshal([]byte(data), &earlier) != nil || len(earlier.Chains) == 0 {
					return fmt.Errorf("%s is not what \"audit verify --json\" prints", against)
				}
			}
			if err := a.openExistingStore(); err != nil {
				return err
			}
			checkpoint, err := audit.Verify(a.ctx, a.store, earlier)
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(command.OutOrStdout(), checkpoint)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "The audit log is intact: %d rows.\n", checkpoint.Rows)
			return err
		}),
	}
	command.Flags().StringVar(&against, "against", "", "also compare with a checkpoint `file` from an earlier --json")
	command.Flags().BoolVar(&asJSON, "json", false, "print a checkpoint, to keep somewhere else")
	return command
}

// timeFlag is a moment, or a time ago.
type timeFlag struct{ target *time.Time }

func (timeFlag) Type() string   { return "time" }
func (timeFlag) String() string { return "" }

func (f timeFlag) Set(text string) (err error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339, timeLayout, "2006-01"} {
		if *f.target, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	ago, err := config.ParseDuration(text)
	if err != nil {
		return errors.New("write a date such as 2027-01-31, a time such as 2027-01-31T09:00:00Z, or an age such as 30d")
	}
	*f.target = time.Now().Add(-ago)
	return nil
}
