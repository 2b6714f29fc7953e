// Package redistest runs a real redis-server on a free loopback port.
package redistest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testtools"
)

var errPortTaken = errors.New("another program took redis-server's port")

// Server is a running redis-server. It persists nothing unless its arguments say so.
type Server struct {
	// URL is "redis://" and Addr.
	URL string
	// Addr is "127.0.0.1:port".
	Addr string
	PID  int

	process *os.Process
	exited  chan struct{}
}

// Start launches a server for one test, and stops it on cleanup. extraArgs are redis-server's own,
// such as "--appendonly", "yes".
func Start(t testing.TB, extraArgs ...string) *Server {
	t.Helper()
	return start(t, "redis-server", extraArgs)
}

// StartValkey is Start for valkey-server.
func StartValkey(t testing.TB, extraArgs ...string) *Server {
	t.Helper()
	return start(t, "valkey-server", extraArgs)
}

func start(t testing.TB, program string, args []string) *Server {
	t.Helper()
	server, err := launchOnAFreePort(t.Context(), testtools.Program(t, program), t.TempDir(), args)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Launch starts a server with its files in dir, and returns once it is ready. ctx bounds only that
// wait: the caller must call Stop.
func Launch(ctx context.Context, dir string, args ...string) (*Server, error) {
	return launchOnAFreePort(ctx, "redis-server", dir, args)
}

func launchOnAFreePort(ctx context.Context, program, dir string, args []string) (server *Server, err error) {
	for range 5 {
		if server, err = launch(ctx, program, dir, args); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return server, err
}

// Stop kills the server, as a crash would, and waits until it has gone. It may be called again.
func (s *Server) Stop() {
	_ = s.process.Kill() // fails if it has already exited
	<-s.exited
}

// FreePort finds a loopback port that is unused for now.
func FreePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func launch(ctx context.Context, program, dir string, args []string) (*Server, error) {
	port, err := FreePort(ctx)
	if err != nil {
		return nil, err
	}
	// A sentinel insists on a file to keep its state in.
	const config = "redis.conf"
	if err := os.WriteFile(filepath.Join(dir, config), []byte("bind 127.0.0.1\nport "+port+"\nsave \"\"\n"), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, append([]string{config}, args...)...) //nolint:gosec // the caller's own arguments
	cmd.Dir = dir
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	addr := "127.0.0.1:" + port
	server := &Server{URL: "redis://" + addr, Addr: addr, PID: cmd.Process.Pid, process: cmd.Process, exited: make(chan struct{})}

	ready := make(chan error, 1)
	go func() {
		ready <- awaitReady(output)
		go io.Copy(io.Discard, output) //nolint:errcheck // it ends when Wait closes the pipe
		_ = cmd.Wait()
		close(server.exited)
	}()
	select {
	case err = <-ready:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

func awaitReady(output io.Reader) error {
	var log strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch line := lines.Text(); {
		case strings.Contains(line, "Ready to accept connections"), strings.Contains(line, "Sentinel ID is"):
			return nil
		case strings.Contains(line, "Address already in use"):
			return errPortTaken
		default:
			log.WriteString(line + "\n")
		}
	}
	return fmt.Errorf("redis-server exited:\n%s", log.String())
}
