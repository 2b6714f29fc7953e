//go:build linux

package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/countersign/countersign/cmd/chaos/check"
)

// observe runs the workload under the faults, lets the bot come to rest, stops it, and gathers what was seen.
func observe(ctx context.Context, w *world, people *workload, faults *schedule) (record check.Record, err error) {
	if err := w.fleet.start(ctx); err != nil {
		return record, err
	}
	w.dropIdleConnections(ctx)
	if record.FreshGoroutines, err = w.fleet.replicas[0].goroutines(ctx); err != nil {
		return record, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	faultsOver := make(chan struct{})
	go func() {
		defer close(faultsOver)
		if err := faults.run(ctx); err != nil {
			abort(err)
		}
	}()
	people.run(ctx, faultsOver)
	<-faultsOver
	if err := context.Cause(ctx); err != nil {
		return record, err
	}
	if record.Goroutines, err = goroutinesAtRest(ctx, w, record.FreshGoroutines+check.SpareGoroutines); err != nil {
		return record, err
	}
	record.Crashes, record.Exposures = w.fleet.stop()
	record.Orphans = endOrphans(ctx, w.dir)
	record.Conversations = people.conversations(ctx)
	for _, call := range w.tools.Calls(refundTool) {
		record.Runs = append(record.Runs, check.Run{Arguments: call.Arguments, At: call.At})
	}
	for _, p := range w.platforms {
		record.Exposures = append(record.Exposures, p.Faults()...)
		if p.link.CarriedWatched() {
			record.Exposures = append(record.Exposures, "the secret was sent to "+p.Name())
		}
	}
	if w.modelLink.CarriedWatched() {
		record.Exposures = append(record.Exposures, "the secret was sent to the model")
	}
	return record, nil
}

// dropIdleConnections comes before a count of goroutines, since each pooled HTTP connection holds two.
func (w *world) dropIdleConnections(ctx context.Context) {
	for _, l := range w.httpLinks {
		l.Drop()
	}
	pause(ctx, time.Second)
}

// goroutinesAtRest gives the replicas time to get down to the limit.
func goroutinesAtRest(ctx context.Context, w *world, limit int) (counts []int, err error) {
	w.dropIdleConnections(ctx)
	_ = until(ctx, "rest", func() bool { // the checker judges the last counts
		counts = make([]int, len(w.fleet.replicas))
		for i, r := range w.fleet.replicas {
			if counts[i], err = r.goroutines(ctx); err != nil {
				return false
			}
		}
		return slices.Max(counts) <= limit
	})
	return counts, err
}

// endOrphans finds the stdio servers of this run that are left once every replica has gone, and ends them.
func endOrphans(ctx context.Context, dir string) (orphans []int) {
	arguments := []byte("\x00" + stdioCommand + "\x00" + dir + "\x00")
	_ = until(ctx, "no orphans", func() bool { // the checker judges the last list
		orphans = nil
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline") // the pattern is valid
		for _, path := range paths {
			if command, err := os.ReadFile(path); err == nil && bytes.HasSuffix(command, arguments) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
				orphans = append(orphans, pid)
			}
		}
		return orphans == nil
	})
	for _, pid := range orphans {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have gone since
	}
	return orphans
}
