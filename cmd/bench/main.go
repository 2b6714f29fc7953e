// Bench runs a bot as a black box against fakes of a chat platform, a model and a tool server.
//
//	bench [flags] -- command [args] [-- another command [args]]...
//
// Each command gets the same workloads, one after the other, and a column of the report. It finds
// the fakes through SLACK_API_URL, SLACK_BOT_TOKEN and SLACK_APP_TOKEN (or Discord's three),
// OPENAI_BASE_URL, OPENAI_API_KEY, OPENAI_MODEL, RIG_MCP_URL and REDIS_URL, and starts in a scratch
// folder that has a countersign.yaml. CPU and memory are read from /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

type options struct {
	platform, store string
	overHTTP        bool
	scale           float64
	// config is added to the countersign.yaml.
	config string
}

// figure is one row of the report.
type figure struct {
	name  string
	value float64
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var o options
	flag.StringVar(&o.platform, "platform", "slack", "slack or discord")
	flag.StringVar(&o.store, "store", "redis", "redis or sqlite")
	flag.BoolVar(&o.overHTTP, "http", false, "send Slack's events as signed HTTP requests, not by Socket Mode")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies the number of turns and threads")
	flag.StringVar(&o.config, "config", "", "YAML to add to countersign.yaml")
	only := flag.String("only", strings.Join(workloadNames(true), ","), "workloads to run, from: "+strings.Join(workloadNames(false), ", "))
	flag.Parse()
	commands := splitCommands(flag.Args())
	if len(commands) == 0 {
		return errors.New("give a command after --, as in: bench -- bin/countersign serve")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	report := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer report.Flush()
	for _, command := range commands {
		fmt.Fprint(report, "\t", filepath.Base(command[0]))
	}
	fmt.Fprintln(report)
	var failures error
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return fmt.Errorf("there is no workload %q", name)
		}
		columns := make([][]figure, len(commands))
		for c, command := range commands {
			fmt.Fprintf(os.Stderr, "%s: %s\n", name, filepath.Base(command[0]))
			var err error
			if columns[c], err = measure(ctx, o, workloads[i], command); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s on %s: %w", name, command[0], err))
			}
		}
		printRows(report, columns)
	}
	return failures
}

func measure(ctx context.Context, o options, w workload, command []string) ([]figure, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(o.scale, 1)*float64(30*time.Minute)))
	defer cancel()
	r, err := newRun(ctx, o, command)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if w.prepare != nil {
		w.prepare(r)
	}
	if err := r.start(); err != nil {
		return nil, err
	}
	figures, err := w.run(r)
	if err != nil {
		return nil, fmt.Errorf("%w\nthe bot printed: %.2000s", err, r.bot.Output())
	}
	return figures, nil
}

// splitCommands makes paths absolute, because the commands run in another folder.
func splitCommands(args []string) (commands [][]string) {
	var command []string
	for _, arg := range append(args, "--") {
		if arg == "--" {
			if command != nil {
				commands, command = append(commands, command), nil
			}
			continue
		}
		if _, err := os.Stat(arg); err == nil && (command != nil || strings.ContainsRune(arg, filepath.Separator)) {
			arg, _ = filepath.Abs(arg)
		}
		command = append(command, arg)
	}
	return commands
}

func printRows(report *tabwriter.Writer, columns [][]figure) {
	for row, first := range slices.MaxFunc(columns, func(a, b []figure) int { return len(a) - len(b) }) {
		fmt.Fprint(report, first.name)
		for _, column := range columns {
			if row < len(column) {
				fmt.Fprintf(report, "\t%.2f", column[row].value)
			} else {
				fmt.Fprint(report, "\tfailed")
			}
		}
		fmt.Fprintln(report)
	}
}
