package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/eval"
)

type evalFlags struct {
	models         []string
	runs, parallel int
	threshold      float64
	out            string
}

func evalCommand() *cobra.Command {
	var flags evalFlags
	command := &cobra.Command{
		Use: "eval FILE", Short: "Measure how often the model does what a file of prompts expects", Args: cobra.ExactArgs(1),
		Long: `Measure how often the model does what a file of prompts expects. Read-only tools are
called for real; no other tool ever is. The file is a YAML list:

  - prompt: Refund 30 dollars on order A-17
    tool: shop.issue_refund
    arguments: {order: A-17, amount: 30}
  - prompt: Say hello
    tool: none
    answer_contains: hello`,
		RunE: withApp(func(a *app, command *cobra.Command) error { return a.evaluate(command, flags) }),
	}
	command.Flags().StringArrayVar(&flags.models, "model", nil, "a model's `name` at the configured endpoint; repeat it to compare (default: as configured)")
	command.Flags().IntVar(&flags.runs, "runs", 5, "how many times each model gets each prompt")
	command.Flags().IntVar(&flags.parallel, "parallel", 4, "how many runs go on at once")
	command.Flags().Float64Var(&flags.threshold, "threshold", 1, "the `share` of runs, from 0 to 1, in which each expectation must hold")
	command.Flags().StringVar(&flags.out, "out", "", "write each run to this `file` as JSON Lines")
	return command
}

func (f evalFlags) check(path string) error {
	cases, _ := os.Stat(path) // SameFile takes the nil of a missing file
	out, _ := os.Stat(f.out)
	switch {
	case slices.Contains(f.models, ""):
		return errors.New("--model needs a name")
	case f.runs < 1 || f.parallel < 1:
		return errors.New("--runs and --parallel must be 1 or more")
	case f.threshold < 0 || f.threshold > 1 || math.IsNaN(f.threshold):
		return errors.New("--threshold must be from 0 to 1, such as 0.9")
	case os.SameFile(cases, out):
		return errors.New("--out would overwrite the file of prompts")
	}
	return nil
}

func (a *app) evaluate(command *cobra.Command, flags evalFlags) error {
	path := command.Flags().Arg(0)
	file, err := eval.Load(path)
	if err := cmp.Or(flags.check(path), err, a.config.CheckModel()); err != nil {
		return err
	}
	if err := steps(a.openCatalog, a.openModels); err != nil {
		return err
	}
	// With a server missing, the model would have an easier choice than it has in service.
	if err := cmp.Or(checkServers(a.tools.Catalog()), file.Check(a.settings, a.tools.Catalog())); err != nil {
		return err
	}
	options := eval.Options{Settings: a.settings, Tools: a.tools, Secrets: a.secrets, Runs: flags.runs, Parallel: flags.parallel}
	for _, name := range flags.models {
		options.Models = append(options.Models, eval.Model{Name: name, Model: a.modelNamed(name)})
	}
	if options.Models == nil {
		options.Models = []eval.Model{{Name: a.config.Model.Name}}
	}
	records := io.Discard
	if flags.out != "" {
		out, err := os.OpenFile(flags.out, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		defer out.Close()
		records = a.secrets.Writer(out)
	}
	done, total := 0, len(options.Models)*len(file.Cases)*flags.runs
	options.Finished = func(record *eval.Record) error {
		done++
		fmt.Fprintf(command.ErrOrStderr(), "[%d/%d] %s, line %d: %s\n", done, total, record.Model, record.Line, bot.Visible(record.Summary()))
		return printJSON(records, record)
	}
	reports, err := eval.Run(a.ctx, file, options)
	if err != nil {
		return fmt.Errorf("stopped after %d of %d runs: %w", done, total, err)
	}
	return printReports(command.OutOrStdout(), reports, flags.threshold)
}

// printReports fails if any expectation is under the threshold.
func printReports(out io.Writer, reports []*eval.Report, threshold float64) error {
	headings := []string{"LINE", "PROMPT", "EXPECTATION"}
	for _, report := range reports {
		headings = append(headings, report.Model)
	}
	scores, under := newTable(out, headings...), 0
	for i, first := range reports[0].Scores {
		row := []string{fmt.Sprint(first.Case.Line), agent.CutText(first.Case.Prompt, 40), first.Expectation}
		for _, report := range reports {
			score, mark := report.Scores[i], ""
			if score.Share() < threshold {
				under, mark = under+1, " FAIL"
			}
			row = append(row, fmt.Sprintf("%d/%d%s", score.Held, score.Runs, mark))
		}
		if err := scores.add(row...); err != nil {
			return err
		}
	}
	if err := scores.flush(); err != nil {
		return err
	}
	fmt.Fprintln(out)
	totals := newTable(out, "MODEL", "RUNS", "ERRORS", "MODEL CALLS", "TOKENS IN", "CACHED", "OUT", "COST", "MEDIAN", "SLOWEST")
	for _, r := range reports {
		median, slowest := r.Latency()
		err := totals.add(r.Model, fmt.Sprint(r.Runs), fmt.Sprint(r.Unfinished), fmt.Sprint(r.ModelCalls), fmt.Sprint(r.Tokens.Input),
			fmt.Sprint(r.Tokens.CachedInput), fmt.Sprint(r.Tokens.Output), fmt.Sprintf("%.4f", r.Cost), median.String(), slowest.String())
		if err != nil {
			return err
		}
	}
	if err := totals.flush(); err != nil || under == 0 {
		return err
	}
	return fmt.Errorf("%d of %d scores are under the threshold of %g", under, len(reports)*len(reports[0].Scores), threshold)
}
