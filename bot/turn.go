package bot

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

// thought is a model request in flight.
type thought struct {
	cancel context.CancelFunc

	mu    sync.Mutex
	text  string
	fresh bool
}

// grow stores the text so far, and reports whether the session has yet to be told. It is told once
// per draft, not once per chunk.
func (t *thought) grow(soFar string) (tell bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tell = !t.fresh
	t.text, t.fresh = soFar, true
	return tell
}

func (t *thought) hasNews() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.fresh
}

func (t *thought) read() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fresh = false
	return t.text
}

// advance moves the conversation on as far as it can without waiting.
func (s *session) advance() {
	for {
		s.gateCalls()
		if s.startApproved() {
			continue
		}
		s.startReads()
		if s.thinking != nil {
			return
		}
		step, reason := s.talk.Advance()
		switch step {
		case agent.Halted:
			s.finishAnswer()
			s.notify(reason)
			continue
		case agent.Ordered:
			continue
		case agent.Think, agent.Summarize:
			s.think(step)
		case agent.Rest:
			s.finishAnswer()
		case agent.AwaitCalls:
		}
		return
	}
}

// toolsAreStarting keeps a turn just after start-up from meeting a model that has no tools yet. Once
// one server is up, a slower one is given little time, since it may never answer.
func (s *session) toolsAreStarting() bool {
	if !s.pass.catalog.Any(agent.ServerConnecting) {
		return false
	}
	patience := 15 * time.Second
	if slices.ContainsFunc(s.pass.catalog.Tools, func(tool *agent.Tool) bool { return tool.Server != agent.BuiltinServer }) {
		patience = 900 * time.Millisecond
	}
	until := s.bot.started.Add(patience)
	if s.pass.now.After(until) {
		return false
	}
	s.pass.needsCatalog = true
	s.dueAt(until)
	return true
}

func (s *session) think(step agent.Step) {
	if s.toolsAreStarting() || !s.takeSlot(s.talk.Turn.For.ID) {
		return
	}
	ctx, cancel := context.WithDeadline(s.work, s.talk.Deadline())
	t, offer, person := &thought{cancel: cancel}, s.offer(s.talk.Specialist), s.talk.Turn.For
	s.thinking = t
	call := modelCall{offer.Model, s.talk.Request(offer), s.pass.settings.Spending, s.payer(person.ID), person.Location(), func(soFar string) {
		if step == agent.Think && t.grow(soFar) {
			nudge(s.newText)
		}
	}}
	s.startWithSlot(func(func()) func() {
		defer cancel()
		reply, spent, err := s.bot.callModel(ctx, call)
		timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
		return func() {
			switch {
			case s.thinking != t:
			case step == agent.Summarize:
				s.thinking = nil
				s.talk.Summarized(reply, spent)
			default:
				s.onReply(reply, spent, err, timedOut)
			}
		}
	})
}

func (s *session) onReply(reply agent.Reply, spent agent.Spent, err error, timedOut bool) {
	var notice *agent.Notice
	switch {
	case err == nil:
		s.thinking = nil
		s.takeReply(reply, spent)
	case s.work.Err() != nil:
		s.thinking = nil // the next holder asks again
	case timedOut:
		s.abandonTurn(s.talk.OutOfTime())
	case errors.Is(err, agent.ErrContextOverflow):
		if s.talk.Shrink() {
			s.thinking = nil
			return
		}
		s.abandonTurn("This is too long for the model, even without the earlier messages.")
	case errors.As(err, &notice):
		s.log().Warn("a turn ended early", "error", err)
		s.abandonTurn(s.bot.options.Secrets.Scrub(notice.Text))
	default:
		s.log().Error("the model request failed", "error", err)
		s.abandonTurn("The model request failed. Please try again.")
	}
}

func (s *session) takeReply(reply agent.Reply, spent agent.Spent) {
	s.progressed()
	s.addToAnswer(reply.Text)
	s.talk.Replied(reply, spent)
	if len(reply.Calls) > 0 {
		return
	}
	switch answered := s.finishAnswer(); {
	case reply.Truncated:
		s.notify("The answer is incomplete: the model reached its output limit.")
	case !answered:
		s.notify("The model gave an empty answer. Please try again.")
	}
}

// abandonTurn ends the turn at once, keeping whatever text the model had written.
func (s *session) abandonTurn(why string) {
	if s.thinking != nil {
		s.thinking.cancel()
		if partial := s.thinking.read(); partial != "" {
			s.addToAnswer(partial)
			why += " The answer above is incomplete."
		}
		s.thinking = nil
	}
	for _, call := range s.talk.Calls {
		if call.Phase == agent.CallReading {
			s.interrupt(call.ID)
		}
	}
	s.talk.EndTurn()
	s.finishAnswer()
	s.notify(why)
}

// showStatus tells the platform what the thread is doing. A thread at rest says so each time, which
// is how a terminal knows that its input has been dealt with.
func (s *session) showStatus(idle bool) {
	shower, ok := s.platform.Platform.(StatusShower)
	if !ok || s.state.Origin.Channel == "" {
		return
	}
	switch {
	case idle && s.talk.Parked(), s.status != StatusWaiting && s.onlyAwaitsAnswers():
		s.status = StatusWaiting
	case idle:
		s.status = StatusIdle
	case s.status != StatusWorking && !s.onlyAwaitsAnswers() && (s.thinking != nil || len(s.calling) > 0):
		s.status = StatusWorking
	default:
		return
	}
	shower.ShowStatus(s.state.Origin, s.status, s.state.Title)
}
