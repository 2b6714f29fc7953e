//go:build unix

package mcp

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os/exec"
	"syscall"
)

// watchdogScript waits for the end of a pipe that only we hold, which comes however we die, and
// then kills its own process group. Its first line of output says that it is ready.
const watchdogScript = `trap '' HUP INT TERM; echo; read -r _; kill -s KILL 0`

// processGroup holds a child and its descendants. Its leader is the watchdog, so the child is never
// unwatched, and the group's id cannot pass to a stranger before release.
type processGroup struct {
	id       int
	watchdog *exec.Cmd
}

func startInGroup(cmd *exec.Cmd, log *slog.Logger) (*processGroup, error) {
	group := &processGroup{}
	if err := group.startWatchdog(); errors.Is(err, fs.ErrNotExist) {
		log.Warn("There is no /bin/sh for a watchdog, so this MCP server may outlive a killed bot")
	} else if err != nil {
		return nil, fmt.Errorf("start a watchdog: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id}
	err := cmd.Start()
	switch {
	case err != nil && group.watchdog != nil:
		group.kill()
		group.release()
	case err == nil && group.watchdog == nil:
		group.id = cmd.Process.Pid
	}
	return group, err
}

func (g *processGroup) startWatchdog() error {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "countersign-watchdog") //nolint:noctx // release ends it
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := watchdog.StdinPipe(); err != nil { // the Cmd keeps it open until Wait
		return err
	}
	ready, err := watchdog.StdoutPipe()
	if err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return errors.Join(err, watchdog.Wait())
	}
	g.id, g.watchdog = watchdog.Process.Pid, watchdog
	return nil
}

// Signalling fails only if the group is empty already.
func (g *processGroup) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *processGroup) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

// release reaps a killed group. When we are a container's first process, its orphans are ours.
func (g *processGroup) release() {
	if g.watchdog != nil {
		_ = g.watchdog.Wait() // it was killed
	}
	for {
		if pid, _ := syscall.Wait4(-g.id, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
