//go:build linux

// Command chaos runs three replicas of the bot through a seeded schedule of faults, and judges the
// five promises by what the fakes around them saw. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/countersign/countersign/cmd/chaos/check"
)

type options struct {
	binary, store, mutant string
	seed                  uint64
	turns, faults, rate   int
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == stdioCommand {
		serveStdio()
		return
	}
	var o options
	flag.StringVar(&o.binary, "binary", "bin/countersign", "the bot to run")
	flag.StringVar(&o.store, "store", "redis", "redis, sentinel, cluster or sqlite")
	flag.StringVar(&o.mutant, "mutant", "", "in place of -binary, build the module in this folder without its fence, dedupe or started")
	flag.Uint64Var(&o.seed, "seed", 1, "chooses the faults and the workload")
	flag.IntVar(&o.turns, "turns", 500, "send at least this many messages")
	flag.IntVar(&o.faults, "faults", 1, "cause at least this many faults, in whole rounds")
	flag.IntVar(&o.rate, "rate", 30, "messages a second")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if o.rate < 1 {
		return errors.New("-rate must be at least 1")
	}
	dir, err := os.MkdirTemp("", "countersign-chaos")
	if err != nil {
		return err
	}
	if err := runIn(ctx, dir, o); err != nil {
		return fmt.Errorf("%w\nThe schedule and the replicas' logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func runIn(ctx context.Context, dir string, o options) (err error) {
	if o.mutant != "" {
		o.binary, err = buildMutant(ctx, dir, o)
	} else {
		o.binary, err = filepath.Abs(o.binary)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	w := &world{options: o, dir: dir}
	defer w.close()
	if err := w.open(ctx); err != nil {
		return err
	}
	people := &workload{world: w}
	faults := &schedule{world: w, people: people, struck: map[string]int{}}
	record, err := observe(ctx, w, people, faults)
	if err != nil {
		return err
	}
	verdict := check.Judge(record)
	fmt.Printf("store %s, seed %d, %s\n", o.store, o.seed, time.Since(began).Round(time.Second))
	report(record, verdict, faults)
	if len(verdict.Violations) > 0 {
		return fmt.Errorf("%d violations", len(verdict.Violations))
	}
	return nil
}
