package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/bot"
)

func usageCommand() *cobra.Command {
	var since, until time.Time
	var asJSON bool
	command := &cobra.Command{
		Use: "usage", Short: "Print tokens and cost in all, and by person, model and channel", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			periods, err := periodsBetween(since, until)
			if err = errors.Join(err, a.openExistingStore()); err != nil {
				return err
			}
			rows, err := bot.ReadUsage(a.ctx, a.store, periods...)
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(command.OutOrStdout(), rows...)
			}
			t := newTable(command.OutOrStdout(), "SCOPE", "NAME", "REQUESTS", "TOKENS", "OF WHICH CACHED", "OF WHICH OUTPUT", "COST")
			for _, row := range rows {
				if err := t.add(string(row.Scope), row.Name, fmt.Sprint(row.Requests), fmt.Sprint(row.Tokens),
					fmt.Sprint(row.CachedInput), fmt.Sprint(row.Output), row.Cost.String()); err != nil {
					return err
				}
			}
			return t.flush()
		}),
	}
	command.Flags().Var(timeFlag{&since}, "since", "from this day on, in UTC, such as 2027-01-01 or 7d (default: the first of the month)")
	command.Flags().Var(timeFlag{&until}, "until", "up to this day, not including it")
	jsonFlag(command, &asJSON)
	return command
}

// periodsBetween covers the days with whole months where it can.
func periodsBetween(since, until time.Time) (periods []string, err error) {
	const day = 24 * time.Hour
	now := time.Now().UTC()
	if since.IsZero() && !until.IsZero() {
		return nil, errors.New("--until needs --since")
	} else if since.IsZero() {
		return []string{bot.Month.Name(now)}, nil
	}
	if until.IsZero() || until.After(now) {
		until = now
	}
	for at := since.UTC().Truncate(day); at.Before(until); {
		if next := at.AddDate(0, 1, 0); at.Day() == 1 && !next.After(until) {
			periods, at = append(periods, bot.Month.Name(at)), next
		} else {
			periods, at = append(periods, bot.Day.Name(at)), at.Add(day)
		}
	}
	return periods, nil
}
