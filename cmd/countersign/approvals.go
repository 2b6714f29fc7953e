package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

// waitingRow is what scripts get, apart from how requests are stored.
type waitingRow struct {
	Request   approval.ID      `json:"request"`
	Thread    bot.ThreadID     `json:"thread"`
	Tool      agent.ToolID     `json:"tool"`
	Arguments agent.Arguments  `json:"arguments"`
	Requester agent.Person     `json:"requester"`
	Approvers []agent.PersonID `json:"approvers"`
	Awaited   []string         `json:"waiting_for"`
	Progress  string           `json:"progress"`
	Created   time.Time        `json:"created"`
	Expires   time.Time        `json:"expires"`
}

func approvalsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "approvals", Short: "List the requests that are waiting, oldest first", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, command *cobra.Command) error {
			rows, err := a.waitingRows()
			out := command.OutOrStdout()
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(out, rows...)
			case len(rows) == 0:
				_, err := fmt.Fprintln(out, "Nothing is waiting.")
				return err
			}
			t := newTable(out, "REQUEST", "TOOL", "REQUESTER", "APPROVALS", "EXPIRES", "THREAD", "ARGUMENTS")
			for _, row := range rows {
				if err := t.add(string(row.Request), string(row.Tool), nameAndID(row.Requester), row.Progress,
					row.Expires.Format(timeLayout), string(row.Thread), row.Arguments.String()); err != nil {
					return err
				}
			}
			return t.flush()
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) waitingRows() (rows []waitingRow, err error) {
	if err := a.openExistingStore(); err != nil {
		return nil, err
	}
	now := time.Now()
	for request, err := range bot.Waiting(a.ctx, a.store) {
		if err != nil {
			return nil, err
		}
		// With no bot running, nothing has yet closed a request that is past its deadline.
		if now.Before(request.Deadline()) {
			rows = append(rows, waitingRow{
				request.ID, bot.ThreadAt(request.Origin), request.Tool, request.Arguments, request.Requester, request.Voters(),
				request.Awaited(now), request.Progress(now), request.Created.UTC(), request.Deadline().UTC(),
			})
		}
	}
	slices.SortFunc(rows, func(a, b waitingRow) int { return a.Created.Compare(b.Created) })
	return rows, nil
}
