package redis

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/bot"
)

// Submit implements bot.Mailbox.
func (s *Store) Submit(ctx context.Context, submission bot.Submission) (bot.Receipt, error) {
	if submission.Key == "" {
		return bot.Receipt{}, fmt.Errorf("submit to %s: the submission has no key", submission.Thread)
	}
	token := newToken()
	submit := submitScript.on(partitionOf(submission.Thread),
		string(submission.Thread), submission.Key, submission.Data, submission.Now.UnixMilli(),
		bot.DedupeWindow.Milliseconds(), submission.OnlyIfKnown, optionalTime(submission.ClaimUntil), token, s.channel)
	submit.durable = true
	answer, err := s.do(ctx, submit)
	if err != nil {
		return bot.Receipt{}, fmt.Errorf("submit to %s: %w", submission.Thread, err)
	}
	receipt := bot.Receipt{Accepted: answer.at(0).number() == 1}
	if answer.len() > 1 {
		receipt.Claimed = new(answer.at(1).thread(token))
	}
	return receipt, nil
}

// Inbox implements bot.Mailbox.
func (s *Store) Inbox(ctx context.Context, lease bot.Lease, after int64) ([]bot.Input, error) {
	answer, err := s.do(ctx, inboxScript.on(partitionOf(lease.Thread), string(lease.Thread), lease.Fence, after))
	if err != nil {
		return nil, fmt.Errorf("read the inbox of %s: %w", lease.Thread, err)
	}
	if answer.len() == 0 {
		return nil, bot.ErrLeaseLost
	}
	return answer.inbox(), nil
}

var releaseNames = map[bot.Release]string{bot.Keep: "keep", bot.ReleaseIfIdle: "if_idle", bot.ReleaseNow: "now"}

// Commit implements bot.Mailbox.
func (s *Store) Commit(ctx context.Context, lease bot.Lease, change bot.Change) (bot.Committed, error) {
	answer, err := s.do(ctx, s.commitCall(lease, &change))
	if err == nil {
		switch answer.at(0).text() {
		case "kept":
			return bot.Committed{Inbox: answer.at(1).inbox()}, nil
		case "released":
			return bot.Committed{Released: true}, nil
		case "lost":
			err = bot.ErrLeaseLost
		default:
			err = fmt.Errorf("version %d does not follow %d", change.Version, answer.at(1).number())
		}
	}
	return bot.Committed{}, fmt.Errorf("commit to %s: %w", lease.Thread, err)
}

func (s *Store) commitCall(lease bot.Lease, change *bot.Change) *call {
	commit := commitScript.on(partitionOf(lease.Thread),
		string(lease.Thread), lease.Fence, change.Version, change.Now.UnixMilli(), change.State, change.Consumed,
		change.EraseTranscript, change.TranscriptStart, releaseNames[change.Release], optionalTime(change.Due), s.channel,
		len(change.Append), len(change.Untag), len(change.Tag))
	commit.durable = change.Durable
	for _, entry := range change.Append {
		commit.args = append(commit.args, entry)
	}
	for _, tag := range change.Untag {
		commit.args = append(commit.args, tag)
	}
	for _, tag := range change.Tag {
		commit.args = append(commit.args, tag)
	}
	for _, row := range change.Audit {
		commit.args = append(commit.args, row.At.UnixMilli(), bot.RowDigest(row.Data), row.Data)
	}
	return commit
}

// Peek implements bot.Mailbox.
func (s *Store) Peek(ctx context.Context, thread bot.ThreadID) ([]byte, error) {
	answer, err := s.do(ctx, stateOf(thread))
	if err != nil {
		return nil, fmt.Errorf("read thread %s: %w", thread, err)
	}
	return answer.state(), nil
}

func stateOf(thread bot.ThreadID) *call {
	p := partitionOf(thread)
	return command(p, "hget", p.thread(thread), "state")
}
