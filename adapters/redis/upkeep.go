package redis

import (
	"context"
	"fmt"
	"iter"
	"time"
)

// Tagged implements bot.Mailbox.
func (s *Store) Tagged(ctx context.Context, tag string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for p := range partition(partitions) {
			for from := "-"; ; {
				page, err := s.do(ctx, taggedScript.on(p, tag, from, pageSize))
				if err != nil {
					yield(nil, fmt.Errorf("read tagged threads: %w", err))
					return
				}
				if page.len() == 0 {
					break
				}
				for i := 1; i < page.len(); i++ {
					if !yield(page.at(i).bytes(), nil) {
						return
					}
				}
				from = "(" + page.at(0).text()
			}
		}
	}
}

// Sweep implements bot.Mailbox. Submissions' keys and counted uses expire by themselves.
func (s *Store) Sweep(ctx context.Context, _, idleSince time.Time) (deleted int, err error) {
	for p := range partition(partitions) {
		for more, kept := true, int64(0); more; {
			page, err := s.do(ctx, sweepScript.on(p, idleSince.UnixMilli(), kept, kept+pageSize-1))
			if err != nil {
				return deleted, fmt.Errorf("sweep threads: %w", err)
			}
			more = page.at(0).number() == pageSize
			kept += pageSize - page.at(1).number()
			deleted += int(page.at(1).number())
		}
	}
	return deleted, nil
}
