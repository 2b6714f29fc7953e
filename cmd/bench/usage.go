package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// cpu is the processor time that the bot and its Redis have used.
func (r *benchRun) cpu() (bot, store time.Duration, err error) {
	if bot, err = processCPU(r.bot.PID()); err == nil && r.redis != nil {
		store, err = processCPU(r.redis.PID)
	}
	return bot, store, err
}

// processCPU sums the nanoseconds that each thread has run. Go, Node and Redis keep their threads.
func processCPU(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // the pattern is valid
	for _, path := range threads {
		var ran time.Duration
		if stat, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(stat), &ran) // a thread that has just ended has nothing
		}
		total += ran
	}
	if total == 0 {
		return 0, fmt.Errorf("cannot read the CPU time of process %d", pid)
	}
	return total, nil
}

// The sizes in /proc/PID/status.
const (
	residentNow  = "VmRSS:"
	residentPeak = "VmHWM:"
	// residentOwn leaves out the pages of the program's file, which the kernel shares and can drop.
	residentOwn = "RssAnon:"
)

func (r *benchRun) megabytes(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.bot.PID()))
	_, rest, found := strings.Cut(string(status), field)
	if !found {
		return 0, fmt.Errorf("cannot read the bot's memory: %w", err)
	}
	kilobytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	return kilobytes / 1024, err
}
