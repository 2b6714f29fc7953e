package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// threadFlags are shared by the commands under "threads".
type threadFlags struct {
	user   string
	limit  int
	asJSON bool
}

func threadsCommand() *cobra.Command {
	var f threadFlags
	sub := func(use, short string, args cobra.PositionalArgs, run func(a *app, out io.Writer, threads iter.Seq2[bot.ThreadInfo, error]) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: args, RunE: withApp(func(a *app, command *cobra.Command) error {
			accounts, err := a.accountsOf(f.user)
			if err = errors.Join(err, a.openExistingStore()); err != nil {
				return err
			}
			out := bufio.NewWriter(command.OutOrStdout())
			return errors.Join(run(a, out, a.chosenThreads(command.Flags().Args(), accounts)), out.Flush())
		})}
	}
	command := sub("threads", "List, show, export and erase conversations; back the store up", cobra.NoArgs, f.list)
	list := sub("list", "List the threads, newest first", cobra.NoArgs, f.list)
	for _, c := range []*cobra.Command{command, list} {
		c.Flags().IntVar(&f.limit, "limit", 50, "the most threads to list; 0 is all")
	}
	command.PersistentFlags().StringVar(&f.user, "user", "", "only the threads in which this account, or this name under people:, spoke to the bot")
	command.PersistentFlags().BoolVar(&f.asJSON, "json", false, "print JSON, one value a line")
	command.AddCommand(list,
		sub("show THREAD", "Print a thread's timeline", cobra.ExactArgs(1), f.show),
		sub("export [THREAD]...", "Print whole threads as JSON, one a line", cobra.ArbitraryArgs, exportThreads),
		sub("erase [THREAD]...", "Delete threads for good, by id or with --user; the audit log stays", func(_ *cobra.Command, ids []string) error {
			if len(ids) == 0 && f.user == "" {
				return errors.New("name the threads to erase, or a person with --user")
			}
			return nil
		}, eraseThreads),
		backupCommand(), restoreCommand())
	return command
}

// chosenThreads yields the named threads, or else all, narrowed to those of some accounts if any are given.
func (a *app) chosenThreads(ids []string, accounts []agent.PersonID) iter.Seq2[bot.ThreadInfo, error] {
	source := bot.Threads(a.ctx, a.store, bot.ThreadStamp{})
	if len(ids) > 0 {
		source = func(yield func(bot.ThreadInfo, error) bool) {
			for _, id := range ids {
				info, found, err := bot.ReadThread(a.ctx, a.store, bot.ThreadID(id))
				if err == nil && !found {
					err = fmt.Errorf("there is no thread %q; \"countersign threads\" lists them", id)
				}
				if !yield(info, err) {
					return
				}
			}
		}
	}
	return func(yield func(bot.ThreadInfo, error) bool) {
		for info, err := range source {
			spoke := slices.ContainsFunc(info.People, func(person agent.Person) bool { return slices.Contains(accounts, person.ID) })
			if (err != nil || len(accounts) == 0 || spoke) && !yield(info, err) {
				return
			}
		}
	}
}

func (f *threadFlags) list(_ *app, out io.Writer, threads iter.Seq2[bot.ThreadInfo, error]) error {
	var t *table
	if !f.asJSON {
		t = newTable(out, "THREAD", "UPDATED", "PEOPLE", "TOKENS", "COST", "OPEN REQUESTS", "TITLE")
		defer t.writer.Flush()
	}
	count := 0
	for info, err := range threads {
		var people []string
		for _, person := range info.People {
			people = append(people, cmp.Or(person.Name, string(person.ID)))
		}
		if err == nil && f.asJSON {
			err = printJSON(out, info)
		} else if err == nil {
			err = t.add(string(info.Thread), info.Updated.UTC().Format(timeLayout), strings.Join(people, ", "),
				fmt.Sprint(info.Total.Tokens), info.Total.Cost.String(), fmt.Sprint(len(info.Requests)), info.Title)
		}
		if count++; err != nil || count == f.limit {
			return err
		}
	}
	return nil
}

type exportedThread struct {
	bot.ThreadInfo
	Messages []agent.Message `json:"messages"`
}

func (a *app) eachWholeThread(threads iter.Seq2[bot.ThreadInfo, error], use func(exportedThread) error) error {
	for info, err := range threads {
		if err != nil {
			return err
		}
		thread := exportedThread{ThreadInfo: info}
		for message, err := range bot.Transcript(a.ctx, a.store, info.Thread) {
			if err != nil {
				return err
			}
			thread.Messages = append(thread.Messages, message)
		}
		if err := use(thread); err != nil {
			return err
		}
	}
	return nil
}

func exportThreads(a *app, out io.Writer, threads iter.Seq2[bot.ThreadInfo, error]) error {
	return a.eachWholeThread(threads, func(thread exportedThread) error { return printJSON(out, thread) })
}

func (f *threadFlags) show(a *app, out io.Writer, threads iter.Seq2[bot.ThreadInfo, error]) error {
	if f.asJSON {
		return exportThreads(a, out, threads)
	}
	return a.eachWholeThread(threads, func(thread exportedThread) error {
		body := func(text string) { fmt.Fprintln(out, "    "+strings.ReplaceAll(bot.Visible(text), "\n", "\n    ")) }
		for _, message := range thread.Messages {
			for _, event := range message.Events {
				fmt.Fprintf(out, "%s %s %s\n", event.At.Format(timeLayout), event.What, event.By.ID)
			}
			fmt.Fprintf(out, "%s %s %s%s", message.At.Format(timeLayout), message.Role, message.From, message.CallID)
			if spent := message.Spent; spent != nil {
				fmt.Fprintf(out, "%s: %d tokens in, %d out, cost %s, %s", spent.Model, spent.Input, spent.Output, spent.Cost, spent.Time)
			}
			if fmt.Fprintln(out); message.Text != "" {
				body(message.Text)
			}
			for _, call := range message.Calls {
				body(fmt.Sprintf("call %s: %s %s", call.ID, call.Name, call.Arguments))
			}
		}
		for _, request := range thread.Requests {
			fmt.Fprintf(out, "%s %s: %s\n", request.Created.UTC().Format(timeLayout), request.Status, bot.Visible(string(request.Tool)))
		}
		return nil
	})
}

func eraseThreads(a *app, out io.Writer, threads iter.Seq2[bot.ThreadInfo, error]) (busy error) {
	erased := 0
	defer func() { fmt.Fprintf(out, "Erased %d threads.\n", erased) }()
	for info, err := range threads {
		if err == nil {
			err = a.store.Erase(a.ctx, info.Thread)
		}
		switch {
		case errors.Is(err, bot.ErrThreadBusy):
			busy = errors.Join(busy, fmt.Errorf("%s was kept: %w; decide its requests, or send !stop there, and run this again", info.Thread, err))
		case err != nil:
			return err
		default:
			erased++
		}
	}
	return busy
}
