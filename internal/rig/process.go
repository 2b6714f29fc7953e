package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
)

// Process is a running bot.
type Process struct {
	command *exec.Cmd
	exited  chan struct{}
	exitErr error

	mu     sync.Mutex
	output bytes.Buffer
	grown  chan struct{}
}

// maxOutput bounds what is kept of a process's output.
const maxOutput = 4 << 20

// CleanEnv is env plus the little that any program needs, so that the caller's own tokens and
// endpoints never reach a bot under test.
func CleanEnv(env ...string) []string {
	var kept []string
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "SystemRoot", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			kept = append(kept, name+"="+value)
		}
	}
	return append(kept, env...)
}

// Start runs a command in dir with a CleanEnv. The end of ctx kills it.
func Start(ctx context.Context, dir string, env []string, command ...string) (*Process, error) {
	p := &Process{exited: make(chan struct{}), grown: make(chan struct{})}
	p.command = exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // running the given bot is the point
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = dir, CleanEnv(env...), p, p
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.exitErr = p.command.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Write takes the process's output.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.output.Len() < maxOutput {
		p.output.Write(data)
	}
	close(p.grown)
	p.grown = make(chan struct{})
	return len(data), nil
}

// Output is what the process has printed.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// WaitOutput waits until the output matches a pattern, and returns the submatches.
func (p *Process) WaitOutput(ctx context.Context, pattern string) ([]string, error) {
	compiled := regexp.MustCompile(pattern)
	for exited := false; ; {
		p.mu.Lock()
		match, grown := compiled.FindStringSubmatch(p.output.String()), p.grown
		p.mu.Unlock()
		if match != nil {
			return match, nil
		} else if exited || ctx.Err() != nil {
			return nil, fmt.Errorf("the process never printed %q:\n%s", pattern, p.Output())
		}
		select {
		case <-grown:
		case <-p.exited:
			exited = true
		case <-ctx.Done():
		}
	}
}

// PID is the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal without waiting.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) } // it may have exited

// Exited is closed once the process has gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop sends a signal and returns how the process exited.
func (p *Process) Stop(signal os.Signal) error {
	p.Signal(signal)
	<-p.exited
	return p.exitErr
}

// Kill is kill -9.
func (p *Process) Kill() { _ = p.Stop(os.Kill) } // the error says that it was killed
