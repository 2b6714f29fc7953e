package redis

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

// Threads implements bot.Archive. Threads committed in the same millisecond come in falling order of id.
func (s *Store) Threads(ctx context.Context, after bot.ThreadStamp) iter.Seq2[bot.StoredThread, error] {
	return func(yield func(bot.StoredThread, error) bool) {
		fail := func(err error) { yield(bot.StoredThread{}, fmt.Errorf("list threads: %w", err)) }
		for last := after; ; {
			stamps, err := s.stampsAfter(ctx, last)
			if err != nil {
				fail(err)
			}
			if len(stamps) == 0 {
				return
			}
			for page := range slices.Chunk(stamps, pageSize) {
				states := make([]*call, len(page))
				for i, stamp := range page {
					states[i] = stateOf(stamp.Thread)
				}
				if err := s.doAll(ctx, states...); err != nil {
					fail(err)
					return
				}
				for i, stamp := range page {
					if state := states[i].reply.state(); state != nil && !yield(bot.StoredThread{ThreadStamp: stamp, State: state}, nil) {
						return
					}
				}
			}
			last = stamps[len(stamps)-1]
		}
	}
}

func newestFirst(a, b bot.ThreadStamp) int {
	return cmp.Or(cmp.Compare(b.Committed.UnixMilli(), a.Committed.UnixMilli()), cmp.Compare(b.Thread, a.Thread))
}

// stampsAfter merges a page from each partition, as far as none can have left a gap. It returns
// nothing only at the end.
func (s *Store) stampsAfter(ctx context.Context, last bot.ThreadStamp) ([]bot.ThreadStamp, error) {
	from := cmp.Or(optionalTime(last.Committed), "+inf")
	// A page starts at last's millisecond, so it grows if threads of that millisecond fill it.
	for size := pageSize; ; size *= 2 {
		pages := onEveryPartition(func(p partition) *call {
			return command(p, "zrevrangebyscore", p.committed(), from, "-inf", "withscores", "limit", 0, size)
		})
		if err := s.doAll(ctx, pages...); err != nil {
			return nil, err
		}
		var stamps, cutAt []bot.ThreadStamp
		for _, page := range pages {
			for i := 0; i < page.reply.len(); i += 2 {
				stamps = append(stamps, bot.ThreadStamp{
					Thread: bot.ThreadID(page.reply.at(i).text()), Committed: time.UnixMilli(page.reply.at(i + 1).number()),
				})
			}
			if page.reply.len() == 2*size {
				cutAt = append(cutAt, stamps[len(stamps)-1])
			}
		}
		slices.SortFunc(cutAt, newestFirst)
		stamps = slices.DeleteFunc(stamps, func(stamp bot.ThreadStamp) bool {
			return !last.Committed.IsZero() && newestFirst(stamp, last) <= 0 || len(cutAt) > 0 && newestFirst(stamp, cutAt[0]) > 0
		})
		if len(stamps) > 0 || len(cutAt) == 0 {
			slices.SortFunc(stamps, newestFirst)
			return stamps, nil
		}
	}
}

// Transcript implements bot.Archive.
func (s *Store) Transcript(ctx context.Context, thread bot.ThreadID) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		p := partitionOf(thread)
		for from := 0; ; from += pageSize {
			page, err := s.do(ctx, command(p, "lrange", p.transcript(thread), from, from+pageSize-1))
			if err != nil {
				yield(nil, fmt.Errorf("read the transcript of %s: %w", thread, err))
				return
			}
			for i := range page.len() {
				if !yield(page.at(i).bytes(), nil) {
					return
				}
			}
			if page.len() < pageSize {
				return
			}
		}
	}
}

// Erase implements bot.Archive. Redis's own files keep the thread until it next rewrites them.
func (s *Store) Erase(ctx context.Context, thread bot.ThreadID) error {
	erase := eraseScript.on(partitionOf(thread), string(thread))
	err := s.doDurably(ctx, erase)
	if err == nil && erase.reply.number() == 0 {
		err = bot.ErrThreadBusy
	}
	if err != nil {
		return fmt.Errorf("erase %s: %w", thread, err)
	}
	return nil
}

// Values implements bot.Archive.
func (s *Store) Values(ctx context.Context, prefix string) iter.Seq2[bot.KeyValue, error] {
	return func(yield func(bot.KeyValue, error) bool) {
		for p := range partition(partitions) {
			for value, err := range s.scanHash(ctx, p, p.values(), prefix) {
				if err != nil {
					yield(value, fmt.Errorf("list values: %w", err))
					return
				}
				if !yield(value, nil) {
					return
				}
			}
		}
	}
}
