package bot

import (
	"cmp"

	"github.com/countersign/countersign/bot/approval"
)

// maxFailures is how many workers in a row may die on a thread before its work is suspect.
const maxFailures = 4

// recoverFromCrash deals with whatever an earlier holder began and did not finish. Model requests
// and read-only calls need nothing here: they are simply made again.
func (s *session) recoverFromCrash(failures int) {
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
	s.careful = failures >= maxFailures-1
	if failures >= maxFailures {
		s.skipSuspect(failures)
	}
}

// skipSuspect drops what keeps killing workers. The last holder was careful, so that is the oldest
// input or the work under way.
func (s *session) skipSuspect(failures int) {
	s.log().Error("skipping work that keeps failing", "failures", failures)
	if len(s.inbox) > 0 {
		if in := s.consume(); in.Message != nil {
			s.state.Origin = cmp.Or(s.state.Origin, in.Message.Place)
		}
	}
	if len(s.state.Arrivals) > 0 {
		s.state.Arrivals = s.state.Arrivals[1:]
	}
	// Until its first commit, a turn's message is still in the queue.
	s.talk.Advance()
	s.talk.EndTurn()
	if failures > maxFailures {
		s.state.Posts = nil
	}
	s.notify("Something here made me fail several times, so I skipped it. Please send your last message or click again.")
}
