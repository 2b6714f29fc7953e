package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

var errHalfRestored = errors.New("a restore is under way or did not finish: " +
	"wait for it, or delete every key that starts with countersign: and restore again")

// checkWhole refuses a store that has Import's mark.
func (s *Store) checkWhole(ctx context.Context) error {
	marked, err := s.do(ctx, command(0, "exists", partition(0).restoring()))
	if err == nil && marked.number() == 1 {
		return errHalfRestored
	}
	return err
}

// Import implements backup.Store. Redis cannot roll back, so the store is marked until all is durable.
func (s *Store) Import(ctx context.Context, records iter.Seq2[backup.Record, error]) error {
	token := strconv.FormatInt(newToken(), 10)
	err := s.undisturbed(ctx, func(servers owners) error {
		for page, err := range s.keys(ctx, servers) {
			if err != nil || page.len() > 0 {
				return cmp.Or(err, backup.ErrNotEmpty)
			}
		}
		if err := s.mark(ctx, token); err != nil {
			return err
		}
		if err := s.importRecords(ctx, records); err != nil {
			return err
		}
		// Replicas and disk take writes in order, so a durable one to each server covers all before it.
		return s.doDurably(ctx, onEveryPartition(func(p partition) *call { return command(p, "set", p.restoring(), token) })...)
	})
	if err != nil {
		return err
	}
	return s.doDurably(ctx, onEveryPartition(func(p partition) *call { return command(p, "del", p.restoring()) })...)
}

// mark also keeps out a second restore.
func (s *Store) mark(ctx context.Context, token string) error {
	key := partition(0).restoring()
	holder := command(0, "get", key)
	err := s.doDurably(ctx, command(0, "set", key, token, "nx"), holder)
	if err == nil && holder.reply.text() != token {
		return backup.ErrNotEmpty
	}
	return err
}

func (s *Store) importRecords(ctx context.Context, records iter.Seq2[backup.Record, error]) error {
	var batch []*call
	for record, err := range records {
		if err != nil {
			return err
		}
		writes, err := importCalls(record)
		if err != nil {
			return err
		}
		if batch = append(batch, writes...); len(batch) >= pageSize {
			if err := s.doAll(ctx, batch...); err != nil {
				return err
			}
			batch = nil
		}
	}
	return s.doAll(ctx, batch...)
}

func importCalls(r backup.Record) ([]*call, error) {
	switch {
	case r.Thread != nil:
		return []*call{importThread(r.Thread)}, nil
	case r.Seen != nil:
		p, acceptedAt := partitionOf(r.Seen.Thread), r.Seen.Expires-bot.DedupeWindow.Milliseconds()
		return []*call{command(p, "set", p.seen(r.Seen.Thread, r.Seen.Key), fmt.Sprint(acceptedAt, " restored"), "px", timeToLive(r.Seen.Expires))}, nil
	case r.Use != nil:
		p := partitionOf(r.Use.Key)
		return []*call{
			command(p, "zadd", p.uses(r.Use.Key), r.Use.Expires, newToken()),
			command(p, "pexpire", p.uses(r.Use.Key), timeToLive(r.Use.Expires)),
		}, nil
	case r.Value != nil:
		p := partitionOf(r.Value.Key)
		return []*call{command(p, "hset", p.values(), r.Value.Key, r.Value.Value)}, nil
	case r.Counter != nil:
		return []*call{command(ledgerPartition, "hset", ledgerPartition.counters(r.Counter.Period), r.Counter.Name, r.Counter.Total)}, nil
	case r.Settled != nil:
		key := ledgerPartition.settled(r.Settled.ID)
		return []*call{command(ledgerPartition, "set", key, r.Settled.Expires, "px", timeToLive(r.Settled.Expires))}, nil
	case r.AuditRow != nil:
		row := r.AuditRow
		p, err := partitionOfChain(row.Chain)
		if err != nil {
			return nil, err
		}
		return []*call{command(p, "xadd", p.audit(), fmt.Sprintf("%d-%d", row.At, row.Seq), "link", row.Link, "data", row.Data)}, nil
	case r.AuditHead != nil:
		head := r.AuditHead
		p, err := partitionOfChain(head.Chain)
		if err != nil || head.Seq == 0 {
			return nil, err
		}
		return []*call{command(p, "hset", p.auditHead(), "seq", head.Seq, "at", head.At, "link", head.Link)}, nil
	}
	return nil, errors.New("a record is empty")
}

func timeToLive(expires int64) int64 {
	return (max(time.Until(time.UnixMilli(expires)), 0) + clockSlack).Milliseconds()
}

func importThread(t *backup.Thread) *call {
	var due string
	if t.Due != nil {
		due = strconv.FormatInt(*t.Due, 10)
	}
	write := importThreadScript.on(partitionOf(t.ID), string(t.ID), t.Format, t.Version, t.Committed, t.State, t.Failures, due,
		t.Consumed, t.LastInput(), t.TranscriptStart, len(t.Tags))
	for _, tag := range t.Tags {
		write.args = append(write.args, tag)
	}
	for _, data := range slices.Concat(t.Inbox, t.Transcript) {
		write.args = append(write.args, data)
	}
	return write
}
