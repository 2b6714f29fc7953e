package bot

import (
	"encoding/json"
	"errors"
	"time"
)

// unsaved is what the next commit writes, besides the state and the transcript's new entries. Work
// that is harmless to redo is not committed by itself, but with the next step that needs it.
type unsaved struct {
	version    int64
	consumed   int64
	storedTags []string
	audit      []AuditRow
	erase      bool
	// urgent means that this pass must commit, and durable that the commit must survive a failover.
	urgent, durable bool
}

func (s *session) release() (released bool, err error) {
	how, due := ReleaseIfIdle, s.pass.later
	if s.bot.isDraining() {
		how = ReleaseNow
	}
	if s.pass.leftover {
		due = s.pass.now
	}
	return s.commit(how, due)
}

// commit keeps trying for as long as the lease may be ours. A change is safe to send twice.
func (s *session) commit(release Release, due time.Time) (released bool, err error) {
	tags := s.state.tags()
	change := Change{
		Version: s.unsaved.version + 1, Now: time.Now(), State: encode(s.state), Consumed: s.unsaved.consumed,
		EraseTranscript: s.unsaved.erase, TranscriptStart: s.talk.Start, Audit: s.unsaved.audit,
		Tag: without(tags, s.unsaved.storedTags), Untag: without(s.unsaved.storedTags, tags),
		Durable: s.unsaved.durable, Release: release, Due: due,
	}
	for _, message := range s.talk.TakeUnsaved() {
		change.Append = append(change.Append, encode(message))
	}
	for failures := 0; ; failures++ {
		committed, err := s.bot.store.Commit(s.life, s.lease, change)
		if err == nil {
			s.unsaved = unsaved{version: change.Version, consumed: change.Consumed, storedTags: tags}
			s.receive(committed.Inbox)
			return committed.Released, nil
		}
		if errors.Is(err, ErrLeaseLost) || s.life.Err() != nil {
			return false, ErrLeaseLost
		}
		s.log().Warn("cannot commit; trying again", "error", err)
		pause(s.life, min(backoff(failures), s.bot.options.Lease/4))
	}
}

// readInbox fails only if the lease is lost. After any other error, the next renewal prompts it again.
func (s *session) readInbox() error {
	inputs, err := s.bot.store.Inbox(s.life, s.lease, s.lastSeen.Load())
	if errors.Is(err, ErrLeaseLost) {
		return err
	} else if err != nil {
		s.log().Warn("cannot read the inbox", "error", err)
	}
	s.receive(inputs)
	return nil
}

func (s *session) receive(inputs []Input) {
	for _, in := range inputs {
		if in.Seq > s.lastSeen.Load() {
			s.inbox = append(s.inbox, in)
			s.lastSeen.Store(in.Seq)
		}
	}
}

// consume takes the next input off the inbox.
func (s *session) consume() (in input) {
	next := s.inbox[0]
	s.inbox, s.unsaved.consumed = s.inbox[1:], next.Seq
	if err := json.Unmarshal(next.Data, &in); err != nil {
		s.log().Error("skipped an unreadable input", "error", err)
		s.notify("I could not read one message or click here, so I skipped it. Please send it again.")
		return input{}
	}
	return in
}

func (s *session) applyInputs() error {
	for len(s.inbox) > 0 {
		switch in := s.consume(); {
		case in.Message != nil:
			s.onMessage(arrival{*in.Message, in.At})
		case in.Click != nil:
			s.onClick(in)
		case in.SignedIn != nil:
			s.onSignedIn(*in.SignedIn)
		case in.Schedules != nil:
			s.onScheduleChange(*in.Schedules, in.At)
		}
		if s.careful {
			if _, err := s.commit(Keep, time.Time{}); err != nil {
				return err
			}
		}
	}
	return nil
}
