package mcp

import (
	"fmt"
	"log/slog"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// processGroup is a job object. Windows ends its processes when our handle closes, however we die.
type processGroup struct{ job windows.Handle }

func startInGroup(cmd *exec.Cmd, _ *slog.Logger) (*processGroup, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	group := &processGroup{}
	if err := group.adopt(uint32(cmd.Process.Pid)); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		group.release()
		return nil, fmt.Errorf("put it in a job object: %w", err)
	}
	return group, nil
}

func (g *processGroup) adopt(pid uint32) (err error) {
	if g.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, pid)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	return windows.AssignProcessToJobObject(g.job, process)
}

// terminate is kill, since Windows has no gentler signal.
func (g *processGroup) terminate() { g.kill() }
func (g *processGroup) kill()      { _ = windows.TerminateJobObject(g.job, 1) }
func (g *processGroup) release()   { _ = windows.CloseHandle(g.job) }
