package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// child is a running stdio server, with everything that it starts.
type child struct {
	cmd            *exec.Cmd
	group          *processGroup
	stdin          io.WriteCloser
	stdout, stderr *os.File
	// exited is closed when the command has ended, and gone when all who shared its stderr have too.
	exited, gone chan struct{}
	// lastWords is the last line of stderr. It may be read once gone is closed.
	lastWords string
}

func (d *dialer) startChild() (*child, error) {
	cmd := exec.Command(d.config.Command, d.config.Args...) //nolint:gosec,noctx // the operator names the command, and stop ends it
	cmd.Dir, cmd.Env = d.config.Dir, childEnvironment(os.Environ(), d.config.Env)
	d.config.Limits.apply(cmd)
	c := &child{cmd: cmd, exited: make(chan struct{}), gone: make(chan struct{})}
	if err := c.start(d); err != nil {
		_ = c.stdout.Close()
		_ = c.stderr.Close()
		return nil, fmt.Errorf("start its command: %w", err)
	}
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended
		close(c.exited)
	}()
	go func() {
		c.logStderr(d)
		<-c.exited
		close(c.gone)
	}()
	return c, nil
}

// start makes its own output pipes, because Wait would close those of os/exec with data unread.
func (c *child) start(d *dialer) (err error) {
	var stdout, stderr *os.File
	if c.stdout, stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer stdout.Close()
	if c.stderr, stderr, err = os.Pipe(); err != nil {
		return err
	}
	defer stderr.Close()
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	c.group, err = startInGroup(c.cmd, d.log)
	return err
}

// logStderr logs the start of each line, however long the line is.
func (c *child) logStderr(d *dialer) {
	lines := bufio.NewReaderSize(c.stderr, 8<<10)
	for continued := false; ; {
		raw, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if line := strings.TrimSpace(string(raw)); !continued && line != "" {
			c.lastWords = d.secrets.Scrub(line)
			d.log.Info("MCP server wrote to stderr", "line", c.lastWords)
		}
		continued = more
	}
}

// stop closes the child's input, then asks its group to end, then kills whatever is left of it.
func (c *child) stop(patience time.Duration) {
	_ = c.stdin.Close()
	pause(context.Background(), patience, c.gone)
	c.group.terminate()
	pause(context.Background(), patience, c.gone)
	c.group.kill()
	_ = c.cmd.Process.Kill() // in case it left the group
	<-c.exited
	pause(context.Background(), patience, c.gone)
	c.group.release()
	_ = c.stdout.Close()
	_ = c.stderr.Close()
	<-c.gone
}

// obituary says how a stopped child ended.
func (c *child) obituary() error {
	if c.lastWords == "" {
		return fmt.Errorf("its command ended (%s)", c.cmd.ProcessState)
	}
	return fmt.Errorf("its command ended (%s) after writing: %.300s", c.cmd.ProcessState, c.lastWords)
}
