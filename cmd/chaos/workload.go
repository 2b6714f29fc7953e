//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/cmd/chaos/check"
)

// maxOpen bounds the conversations that go on at once, so that the work slows down with the machine.
const maxOpen = 150

// workload starts conversations at a steady rate of messages.
type workload struct {
	*world
	sent atomic.Int64

	mu  sync.Mutex
	all []*conversation
}

// run goes on until it has sent enough and the faults are over, and then waits for every conversation.
func (w *workload) run(ctx context.Context, faultsOver <-chan struct{}) {
	var talking sync.WaitGroup
	defer talking.Wait()
	room, tick := make(chan struct{}, maxOpen), time.Tick(time.Second/time.Duration(w.rate))
	for number, credit := uint64(0), int64(0); ctx.Err() == nil; <-tick {
		select {
		case <-faultsOver:
			if w.sent.Load() >= int64(w.turns) {
				return
			}
		default:
		}
		// Follow-ups use up ticks too. After a stall, only a second's worth is made up for.
		if credit = min(credit+1, w.sent.Load()+int64(w.rate)); credit <= w.sent.Load() {
			continue
		}
		room <- struct{}{}
		number++
		dice := rand.New(rand.NewPCG(w.seed, number)) //nolint:gosec // it must repeat
		c := &conversation{workload: w, dice: dice, platform: pick(dice, w.platforms), began: time.Now(), done: make(chan struct{})}
		c.record = check.Conversation{Platform: c.platform.Name(), Approvers: c.platform.approvers}
		w.mu.Lock()
		w.all = append(w.all, c)
		w.mu.Unlock()
		talking.Go(func() {
			defer func() { <-room }()
			defer close(c.done)
			c.play(ctx)
		})
	}
}

func (w *workload) newTask(v verb, amount int) task {
	return task{fmt.Sprint("t", w.sent.Add(1)), v, amount}
}

// begunSince lists the conversations that began after a moment.
func (w *workload) begunSince(moment time.Time) []*conversation {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.all), func(c *conversation) bool { return c.began.Before(moment) })
}

// conversations reads every thread afresh, since a doubled answer may come long after the first.
func (w *workload) conversations(ctx context.Context) (records []*check.Conversation) {
	for _, c := range w.all {
		c.record.Shown = c.shown(ctx)
		records = append(records, &c.record)
	}
	return records
}

func pick[T any](dice *rand.Rand, among []T) T { return among[dice.IntN(len(among))] }

func shuffled[T any](dice *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	dice.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
