package redis

import (
	"context"
	"iter"
	"strings"

	"github.com/countersign/countersign/bot"
)

// scanCount is how many entries one step of a scan looks at.
const scanCount = 512

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// scan yields the pages of SCAN or HSCAN for the names with a prefix. A name may come twice.
func (s *Store) scan(ctx context.Context, p partition, prefix string, verb ...any) iter.Seq2[reply, error] {
	return func(yield func(reply, error) bool) {
		for cursor := "0"; ; {
			step := command(p)
			step.args = append(append(step.args, verb...), cursor, "match", globEscaper.Replace(prefix)+"*", "count", scanCount)
			page, err := s.do(ctx, step)
			if cursor = page.at(0).text(); !yield(page.at(1), err) || err != nil || cursor == "0" {
				return
			}
		}
	}
}

// scanHash yields, once each, the fields of a hash that start with prefix.
func (s *Store) scanHash(ctx context.Context, p partition, key, prefix string) iter.Seq2[bot.KeyValue, error] {
	return func(yield func(bot.KeyValue, error) bool) {
		seen := map[string]bool{}
		for page, err := range s.scan(ctx, p, prefix, "hscan", key) {
			if err != nil {
				yield(bot.KeyValue{}, err)
				return
			}
			for i := 0; i < page.len(); i += 2 {
				field := page.at(i).text()
				if !seen[field] && !yield(bot.KeyValue{Key: field, Value: page.at(i + 1).bytes()}, nil) {
					return
				}
				seen[field] = true
			}
		}
	}
}
