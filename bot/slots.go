package bot

import (
	"context"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

const (
	// busyNoticeAfter is how long a thread waits for a worker before it is told so.
	busyNoticeAfter = 5 * time.Second
	busyNotice      = "I am busy right now. Your message is queued, and I will get to it."
)

// takeSlot reserves room for one startWithSlot. If there is none, a later pass runs when there is.
func (s *session) takeSlot(person agent.PersonID) bool {
	if s.ticket == nil {
		s.ticket, s.queuedAt = s.bot.pool.take(person), s.pass.now
	}
	if s.ticket == nil || s.ticket.isGranted() {
		s.ticket = nil
		s.pass.slots++
		return true
	}
	s.pass.needsSlot = true
	if due := s.queuedAt.Add(busyNoticeAfter); s.pass.now.Before(due) {
		s.dueAt(due)
	} else if !s.saidBusy {
		s.saidBusy = true
		s.notify(busyNotice)
	}
	return false
}

// returnSlot undoes takeSlot.
func (s *session) returnSlot() {
	s.pass.slots--
	s.bot.pool.free()
}

func (s *session) leaveLine() {
	if s.ticket != nil {
		s.bot.pool.cancel(s.ticket)
		s.ticket = nil
	}
}

// startWithSlot queues a model or tool call, and frees its slot when it ends, or when it says so.
func (s *session) startWithSlot(run func(freeSlot func()) (apply func())) {
	s.start(func() func() {
		freeSlot := sync.OnceFunc(s.bot.pool.free)
		defer freeSlot()
		return run(freeSlot)
	})
}

// sayBusy tells someone whose message no worker could even look at. Under a flood, it gives up
// rather than add to it.
func (b *Bot) sayBusy(message Incoming) {
	b.busyWhispers.TryGo(func() error {
		ctx, cancel := context.WithTimeout(b.work, lookupTimeout)
		defer cancel()
		if ok, _, _ := b.store.Take(ctx, "busy "+string(message.From), 1, time.Minute, time.Now()); ok {
			_ = b.platforms[message.Place.Platform].Whisper(ctx, Whisper{Place: message.Place, To: message.From, Text: busyNotice})
		}
		return nil
	})
}
