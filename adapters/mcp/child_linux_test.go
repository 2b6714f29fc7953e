package mcp

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// family holds a wrapped server, its shell and its watchdog by handles that outlast their ids.
type family map[int]int

func familyOf(t *testing.T, pids string) family {
	t.Helper()
	var server, shell int
	if _, err := fmt.Sscan(pids, &server, &shell); err != nil {
		t.Fatalf("%q: %v", pids, err)
	}
	watchdog, _ := syscall.Getpgid(server)
	if watchdog == syscall.Getpgrp() {
		t.Fatal("the server shares our process group")
	}
	members := family{}
	for _, pid := range []int{server, shell, watchdog} {
		handle, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			t.Skipf("this kernel gives no handle to a process: %v", err)
		}
		members[pid] = handle
		t.Cleanup(func() {
			_ = unix.PidfdSendSignal(handle, unix.SIGKILL, nil, 0)
			unix.Close(handle)
		})
	}
	return members
}

func (f family) expectEnded(t *testing.T, within time.Duration) {
	t.Helper()
	for pid, handle := range f {
		ready, err := 0, error(unix.EINTR)
		for err == unix.EINTR { //nolint:errorlint // a bare errno
			ready, err = unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, int(within.Milliseconds()))
		}
		if ready != 1 {
			t.Errorf("process %d still runs (%v)", pid, err)
		}
	}
}

func TestAStubbornGrandchildOutlivesNeitherAReconnectNorClose(t *testing.T) {
	t.Parallel()
	r := connected(t, wrapped())
	families := []family{familyOf(t, r.mustRun("pids", "").Text)}
	for i := range 5 {
		for pid := range families[i] { // the shell dies, and leaves its child behind
			if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(command), "play stubborn") {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		r.awaitLog("MCP server connected", i+2)
		families[i].expectEnded(t, 0)
		families = append(families, familyOf(t, r.mustRun("pids", "").Text))
	}
	r.Close()
	families[5].expectEnded(t, patience)
	for _, members := range families {
		for pid := range members {
			if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
				t.Errorf("process %d was not reaped", pid)
			}
		}
	}
}

func TestAStubbornGrandchildDiesWhenWeAreKilled(t *testing.T) {
	t.Parallel()
	host := exec.Command(os.Args[0], "play", "host")
	input, _ := host.StdinPipe()
	defer input.Close()
	output, _ := host.StdoutPipe()
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	pids, _ := bufio.NewReader(output).ReadString('\n')
	members := familyOf(t, pids)
	_ = host.Process.Kill()
	_ = host.Wait()
	members.expectEnded(t, patience)
}
