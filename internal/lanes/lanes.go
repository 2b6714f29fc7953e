// Package lanes runs jobs in order within a key and concurrently across keys.
package lanes

import (
	"context"
	"sync"
)

// Dispatcher holds a bounded number of jobs. A key with no jobs costs nothing.
type Dispatcher struct {
	slots chan struct{}
	busy  sync.WaitGroup

	mu sync.Mutex
	// waiting has an entry for each key with a running job: the jobs behind that one.
	waiting map[string][]func()
}

// New returns a Dispatcher that holds up to limit jobs, running and waiting together.
func New(limit int) *Dispatcher {
	return &Dispatcher{slots: make(chan struct{}, limit), waiting: map[string][]func(){}}
}

// Go runs job after the key's earlier jobs. It blocks while the Dispatcher is full, and drops the
// job only if ctx ends during that wait.
func (d *Dispatcher) Go(ctx context.Context, key string, job func()) error {
	select {
	case d.slots <- struct{}{}:
	default:
		select {
		case d.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if queue, running := d.waiting[key]; running {
		d.waiting[key] = append(queue, job)
		return nil
	}
	d.waiting[key] = nil
	d.busy.Go(func() {
		for ; job != nil; job = d.next(key) {
			job()
			<-d.slots
		}
	})
	return nil
}

func (d *Dispatcher) next(key string) func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	queue := d.waiting[key]
	if len(queue) == 0 {
		delete(d.waiting, key)
		return nil
	}
	job := queue[0]
	queue[0] = nil
	d.waiting[key] = queue[1:]
	return job
}

// Drain waits until every accepted job has finished. Call it once calls to Go have stopped.
func (d *Dispatcher) Drain() { d.busy.Wait() }
