package mcp

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Limits bound each process of a stdio server. Zero means no limit.
type Limits struct {
	// MemoryBytes bounds the heap and other private writable memory, used or not.
	MemoryBytes int64
	// CPUTime is for a process's whole life. It is killed after that, and a server is started again.
	CPUTime   time.Duration
	OpenFiles int
}

const shell = "/bin/sh"

func (l Limits) validate() error {
	switch {
	case l == Limits{}:
		return nil
	case l.MemoryBytes < 0 || l.CPUTime < 0 || l.OpenFiles < 0:
		return errors.New("one of its limits is negative")
	case l.MemoryBytes > 0 && runtime.GOOS != "linux":
		return errors.New("a memory limit is enforced only on Linux; run the server in a container instead")
	}
	if _, err := os.Stat(shell); err != nil {
		return errors.New("limits need " + shell + ", which this system lacks; run the server in a container instead")
	}
	return nil
}

// apply has a shell set the limits and then become the command, so it never runs without them.
func (l Limits) apply(cmd *exec.Cmd) {
	if l == (Limits{}) {
		return
	}
	script := ""
	limit := func(flag string, value, unit int64) {
		if value > 0 {
			script += fmt.Sprintf("ulimit %s %d && ", flag, (value-1)/unit+1)
		}
	}
	limit("-d", l.MemoryBytes, 1<<10) // not -v, since Node and Go reserve far more address space than they use
	limit("-t", int64(l.CPUTime), int64(time.Second))
	limit("-n", int64(l.OpenFiles), 1)
	cmd.Path, cmd.Args = shell, append([]string{shell, "-c", script + `exec "$0" "$@"`, cmd.Path}, cmd.Args[1:]...)
}
