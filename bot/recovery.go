package bot

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// maxStalls is how many holders in a row may lose a thread, with no progress, before its work is suspect.
const maxStalls = 4

// recoverFromCrash deals with whatever an earlier holder began and did not finish. Model requests
// and read-only calls need nothing here: they are simply made again.
func (s *session) recoverFromCrash(failures int) {
	if !s.state.Restored.IsZero() {
		s.voidRestoredWork()
	}
	for _, request := range s.state.Requests {
		if request.Status == approval.Running && request.ReadOnly {
			request.Status = approval.Approved
		} else if request.Status == approval.Running {
			s.closeUnknown(request, "the bot stopped while the call was running")
		}
	}
	for _, p := range s.state.Posts {
		p.distrust()
	}
	if failures == 0 {
		s.state.Stalls = 0
		return
	}
	s.state.Stalls++
	if s.careful = s.state.Stalls >= maxStalls-1; s.state.Stalls >= maxStalls {
		s.skipSuspect()
	}
}

// progressed tells a thread that is merely unlucky, as on an overloaded machine, from one that is stuck.
func (s *session) progressed() { s.state.Stalls = 0 }

// skipSuspect drops one thing that may be what keeps killing workers. If that was the wrong one, the
// next holder drops another.
func (s *session) skipSuspect() {
	// Until its first commit, a turn's message is still in the queue.
	switch step, _ := s.talk.Advance(); {
	case step != agent.Rest:
		s.talk.EndTurn()
	case len(s.state.Arrivals) > 0:
		s.state.Arrivals = s.state.Arrivals[1:]
	case len(s.inbox) > 0:
		s.skipInput()
	case s.state.Stalls >= 3*maxStalls:
		s.state.Posts = nil
	default:
		return // only finished answers are left, which are worth more tries
	}
	s.log().Error("skipped work that keeps failing", "failures", s.state.Stalls)
	s.notify("A message or click here made me fail several times, so I skipped it. If yours got no answer, please send it again.")
}

// MarkRestored rewrites the state of a thread that comes back from a backup. Whatever it was about to
// do may have been done since, so it must not be done again.
func MarkRestored(at time.Time) func(data []byte, hasInputs bool) ([]byte, error) {
	return func(data []byte, hasInputs bool) ([]byte, error) {
		state, err := decodeState(data)
		if err != nil {
			return nil, err
		}
		work := len(state.Requests) + len(state.Arrivals) + len(state.Talk.Queue) + len(state.Talk.Calls) + len(state.Schedules)
		if !hasInputs && work == 0 && state.Talk.Turn == nil {
			return data, nil
		}
		state.Restored = at
		return encode(state), nil
	}
}

// skipInput drops the oldest input, but learns from it where a notice can go.
func (s *session) skipInput() {
	if in := s.consume(); in.Message != nil {
		s.state.Origin = cmp.Or(s.state.Origin, in.Message.Place)
	}
}

func (s *session) voidRestoredWork() {
	for len(s.inbox) > 0 {
		var in input
		if json.Unmarshal(s.inbox[0].Data, &in) == nil && in.At.After(s.state.Restored) {
			break
		}
		s.skipInput()
	}
	for _, request := range s.state.Requests {
		if s.endCover(request); request.Open() {
			s.closeUnknown(request, "the store was restored from a backup made while this was open")
		}
	}
	for _, call := range slices.Clone(s.talk.Calls) {
		s.talk.Refuse(call.ID, "Interrupted, outcome unknown: the store was restored from a backup.")
	}
	for i, schedule := range s.state.Schedules {
		s.state.Schedules[i].Next, _ = NextTime(schedule.Cron, schedule.Owner.Location(), s.state.Restored)
	}
	s.abandonTurn("I was restored from a backup, and dropped what was under way here.")
	for len(s.talk.Queue) > 0 {
		s.talk.Dismiss(s.talk.Queue[0].For.ID)
	}
	s.state.Arrivals, s.state.Restored = nil, time.Time{}
}
