package main

import (
	"fmt"
	"os"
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

func processCPU(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The fields after the program's name; user and system time are in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int64
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return time.Duration(user+system) * 10 * time.Millisecond, err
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
