//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/countersign/countersign/internal/rig"
)

const replicaCount = 3

// replica is a place for a bot process, which is started again whenever it is ended.
type replica struct {
	name, binary, dir string
	env               []string

	process atomic.Pointer[rig.Process]
	address string
	crashes []string
	leaked  bool
}

// start returns once the process listens. Like a service manager it tries again, as the store may be down.
func (r *replica) start(ctx context.Context) error {
	for failures := 0; ; failures++ {
		process, err := rig.Start(context.WithoutCancel(ctx), r.dir, r.env, r.binary, "serve")
		if err != nil {
			return err
		}
		r.process.Store(process)
		match, err := r.await(ctx, `msg=listening address=(\S+)\s`)
		if err == nil {
			r.address = match[1]
			return nil
		}
		process.Kill()
		note(r.dir, r.name, "did not start:\n"+r.process.Swap(nil).Output())
		if failures == 30 || !pause(ctx, 500*time.Millisecond) {
			return err
		}
	}
}

func (r *replica) await(ctx context.Context, pattern string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.process.Load().WaitOutput(ctx, pattern)
}

// end signals the process and waits for it to go.
func (r *replica) end(signal os.Signal) {
	process := r.process.Swap(nil)
	if process == nil {
		return
	}
	select {
	case <-process.Exited():
		r.crashes = append(r.crashes, r.name+" ended by itself")
	default:
		defer time.AfterFunc(patience, process.Kill).Stop()
		if err := process.Stop(signal); err != nil && signal != os.Kill {
			r.crashes = append(r.crashes, fmt.Sprintf("%s did not shut down cleanly: %v", r.name, err))
		}
	}
	output := process.Output()
	note(r.dir, r.name, fmt.Sprintf("process %d ended (%v), having printed:\n%s", process.PID(), signal, output))
	if strings.Contains(output, "panic") {
		r.crashes = append(r.crashes, r.name+" logged a panic")
	}
	r.leaked = r.leaked || strings.Contains(output, secret)
}

func (r *replica) restart(ctx context.Context, signal os.Signal) error {
	r.end(signal)
	return r.start(ctx)
}

var goroutinesMetric = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

func (r *replica) goroutines(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.address+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	match := goroutinesMetric.FindSubmatch(body)
	if match == nil {
		return 0, fmt.Errorf("%s's /metrics (%s) has no go_goroutines", r.name, response.Status)
	}
	return strconv.Atoi(string(match[1]))
}

type fleet struct{ replicas []*replica }

func (f *fleet) start(ctx context.Context) error {
	for _, r := range f.replicas {
		if err := r.start(ctx); err != nil {
			return err
		}
	}
	return f.ready(ctx)
}

func (f *fleet) ready(ctx context.Context) error {
	for _, r := range f.replicas {
		if _, err := r.await(ctx, `msg=ready`); err != nil {
			return err
		}
	}
	return nil
}

// stop shuts every replica down, and gives what went wrong with any of their processes.
func (f *fleet) stop() (crashes, exposures []string) {
	var stopping sync.WaitGroup
	for _, r := range f.replicas {
		stopping.Go(func() { r.end(syscall.SIGTERM) })
	}
	stopping.Wait()
	for _, r := range f.replicas {
		crashes = append(crashes, r.crashes...)
		if r.leaked {
			exposures = append(exposures, r.name+" logged the secret")
		}
	}
	return crashes, exposures
}

func (f *fleet) kill() {
	for _, r := range f.replicas {
		r.end(os.Kill)
	}
}
