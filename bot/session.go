package bot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/agent"
)

// session is one replica's hold on one thread, and the thread's only writer. It works in passes: each
// reads the state, decides what to do, commits, and only then starts the effects. An effect's result
// changes the state and leads to another pass.
type session struct {
	bot      *Bot
	lease    Lease
	platform *platform

	// life ends with the lease. work also ends when shutdown runs out of patience.
	life, work       context.Context
	endLife, endWork context.CancelFunc

	// These are touched by other goroutines.
	leasedUntil atomic.Pointer[time.Time]
	lastSeen    atomic.Int64
	newInput    chan struct{}
	newText     chan struct{}
	// results come from effects that have ended, and errands from those that go on.
	results, errands chan func()

	state *threadState
	talk  *agent.Conversation
	inbox []Input
	// careful commits after each input, so that one which crashes its worker is known by its place.
	careful bool
	unsaved unsaved
	pass    pass

	inFlight int
	// ticket is its place in line for a worker, since queuedAt.
	ticket    *ticket
	queuedAt  time.Time
	saidBusy  bool
	admitting bool
	thinking  *thought
	calling   map[agent.CallID]*runningCall
	status    Status
	observed  func()
}

// pass is what one pass has decided so far.
type pass struct {
	now      time.Time
	settings *Settings
	catalog  *agent.Catalog
	effects  []effect
	// slots counts those held for effects that have not started.
	slots int
	// soon is a wait that is worth keeping the thread for, and later one that is not.
	soon, later time.Time
	// needsSlot and needsCatalog say what else would let the next pass get further.
	needsSlot, needsCatalog bool
	// leftover means that shutdown has kept some work from starting.
	leftover bool
}

// effect does I/O on a goroutine of its own. What it returns runs in the session.
type effect func() (apply func())

func newSession(b *Bot, lease Lease, until time.Time) *session {
	s := &session{
		bot: b, lease: lease, platform: b.platforms[lease.Thread.Platform()],
		newInput: make(chan struct{}, 1), newText: make(chan struct{}, 1), results: make(chan func()), errands: make(chan func()),
		calling: map[agent.CallID]*runningCall{},
	}
	s.life, s.endLife = context.WithCancel(b.life)
	s.work, s.endWork = context.WithCancel(context.WithValue(b.work, threadKey{}, lease.Thread))
	s.work, s.observed = b.options.Observer.Holding(s.work, lease.Thread)
	s.leasedUntil.Store(&until)
	return s
}

func (s *session) log() *slog.Logger { return s.bot.log.With("thread", s.lease.Thread) }

// abandon stops the session without another write. The thread is, or will be, someone else's.
func (s *session) abandon() {
	s.endLife()
	s.endWork()
}

func (s *session) renewed(status LeaseStatus, until time.Time) {
	if status.Lost {
		s.abandon()
		return
	}
	s.leasedUntil.Store(&until)
	if status.LastInput > s.lastSeen.Load() {
		nudge(s.newInput)
	}
}

// serve works on the thread until it has nothing to do but wait for people.
func (s *session) serve(thread Thread) {
	defer s.observed()
	defer s.abandon()
	defer func() {
		s.leaveLine()
		for s.pass.slots > 0 {
			s.returnSlot()
		}
	}()
	defer s.containPanic()
	err := s.load(thread)
	for released := false; err == nil && !released; {
		released, err = s.runPass()
	}
	if errors.Is(err, ErrLeaseLost) || s.life.Err() != nil && err != nil {
		s.log().Warn("lost the thread; its next holder takes over")
	} else if err != nil {
		s.log().Error("cannot work on the thread", "error", err)
	}
}

// containPanic treats a bug like a crash of this thread alone: its lease runs out and counts a failure.
func (s *session) containPanic() {
	if value := recover(); value != nil {
		s.log().Error("worker failed", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
		s.abandon()
	}
}

func (s *session) load(thread Thread) (err error) {
	if s.state, err = decodeState(thread.State); err != nil {
		return err
	}
	transcript := make([]agent.Message, len(thread.Transcript))
	for i, entry := range thread.Transcript {
		if err := json.Unmarshal(entry, &transcript[i]); err != nil {
			return fmt.Errorf("read transcript: %w", err)
		}
	}
	s.beginPass()
	s.talk = agent.Resume(&s.state.Talk, transcript, s.pass.settings.Limits)
	s.talk.SetTime(s.pass.now)
	s.unsaved = unsaved{version: thread.Version, storedTags: s.state.tags()}
	s.receive(thread.Inbox)
	if s.recoverFromCrash(thread.Failures); thread.Failures > 0 {
		_, err = s.commit(Keep, time.Time{})
	}
	return err
}

func (s *session) beginPass() {
	s.pass = pass{now: time.Now(), settings: s.bot.settings.Load(), catalog: s.bot.options.Tools.Catalog()}
	if s.talk != nil {
		s.talk.SetTime(s.pass.now)
	}
}

func (s *session) runPass() (released bool, err error) {
	if s.work.Err() == nil {
		s.keepTime()
		if err := s.applyInputs(); err != nil {
			return false, err
		}
		s.fireSchedules()
		s.admitNext()
		s.advance()
		s.deliver()
	} else {
		s.pass.leftover = true
	}
	if !s.pass.needsSlot {
		s.leaveLine()
	}

	idle := s.inFlight == 0 && len(s.pass.effects) == 0 && s.pass.soon.IsZero() && !s.pass.needsSlot && !s.pass.needsCatalog
	s.showStatus(idle)
	if idle {
		released, err = s.release()
		s.beginPass()
		return released, err
	}
	if s.unsaved.urgent || s.careful {
		if _, err := s.commit(Keep, time.Time{}); err != nil {
			return false, err
		}
	}
	s.startEffects()
	return false, s.wait()
}

func (s *session) startEffects() {
	// Go runs the newest goroutine first, and a pass queues its most urgent effect first.
	for _, run := range slices.Backward(s.pass.effects) {
		s.inFlight++
		s.bot.running.Go(func() {
			defer s.containPanic()
			apply := run()
			select {
			case s.results <- apply:
			case <-s.life.Done():
			}
		})
	}
	s.pass.effects, s.pass.slots = nil, 0
}

// wait blocks until something has happened, and begins the pass that deals with it.
func (s *session) wait() error {
	var (
		timer    <-chan time.Time
		slot     <-chan struct{}
		catalog  <-chan struct{}
		shutdown <-chan struct{}
	)
	if s.work.Err() == nil {
		if len(s.inbox) > 0 {
			s.beginPass()
			return nil
		}
		shutdown = s.work.Done()
	}
	if at := earliest(s.pass.soon, s.pass.later); !at.IsZero() {
		timer = time.After(time.Until(at))
	}
	if s.ticket != nil {
		slot = s.ticket.granted
	}
	if s.pass.needsCatalog {
		catalog = s.pass.catalog.Replaced()
	}
	var apply func()
	select {
	case <-s.life.Done():
		return ErrLeaseLost
	case apply = <-s.results:
		s.inFlight--
	case apply = <-s.errands:
	case <-slot:
	case <-s.newInput:
		if err := s.readInbox(); err != nil {
			return err
		}
	case <-s.newText:
	case <-timer:
	case <-catalog:
	case <-shutdown:
	}
	s.beginPass()
	if apply != nil {
		apply()
	}
	return nil
}

// start queues an effect that is harmless to repeat after a crash.
func (s *session) start(run effect) { s.pass.effects = append(s.pass.effects, run) }

// commitThenStart queues an effect that must not begin until the state that led to it is stored.
func (s *session) commitThenStart(run effect) {
	s.unsaved.urgent = true
	s.start(run)
}

// retryAt asks for another pass, and lets the thread go meanwhile if that is a long way off.
func (s *session) retryAt(at time.Time) {
	const worthHolding = 5 * time.Second
	if at.Sub(s.pass.now) < worthHolding {
		s.pass.soon = earliest(s.pass.soon, at)
	} else {
		s.dueAt(at)
	}
}

// dueAt asks for another pass, by whichever replica then holds the thread.
func (s *session) dueAt(at time.Time) { s.pass.later = earliest(s.pass.later, at) }

// earliest takes the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
