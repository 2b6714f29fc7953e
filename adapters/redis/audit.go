package redis

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/bot"
)

// auditPageSize is larger than pageSize because rows are small and need no script.
const auditPageSize = 256

// AuditHeads implements bot.AuditLog. Each partition has a chain.
func (s *Store) AuditHeads(ctx context.Context) ([]bot.AuditHead, error) {
	calls := onEveryPartition(func(p partition) *call { return command(p, "hmget", p.auditHead(), "seq", "link") })
	if err := s.doAll(ctx, calls...); err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	heads := make([]bot.AuditHead, partitions)
	for i, c := range calls {
		heads[i] = bot.AuditHead{Seq: c.reply.at(0).number(), Link: c.reply.at(1).text()}
	}
	return heads, nil
}

// AuditRows implements bot.AuditLog. A row's id in its stream is "time-seq".
func (s *Store) AuditRows(ctx context.Context, chain int, since time.Time) iter.Seq2[bot.StoredAuditRow, error] {
	return func(yield func(bot.StoredAuditRow, error) bool) {
		p, err := partitionOfChain(chain)
		if err != nil {
			yield(bot.StoredAuditRow{}, err)
			return
		}
		from := strconv.FormatInt(max(since.UnixMilli(), 0), 10)
		for {
			page, err := s.do(ctx, command(p, "xrange", p.audit(), from, "+", "count", auditPageSize))
			if err != nil {
				yield(bot.StoredAuditRow{}, fmt.Errorf("read the audit log: %w", err))
				return
			}
			for i := range page.len() {
				if !yield(auditRow(page.at(i)), nil) {
					return
				}
			}
			if page.len() < auditPageSize {
				return
			}
			from = "(" + page.at(auditPageSize-1).at(0).text()
		}
	}
}

func partitionOfChain(chain int) (partition, error) {
	if chain < 0 || chain >= partitions {
		return 0, fmt.Errorf("the audit log has no chain %d", chain)
	}
	return partition(chain), nil
}

// auditRow reads a stream entry: {id, {"link", link, "data", data}}.
func auditRow(entry reply) bot.StoredAuditRow {
	at, seq, _ := strings.Cut(entry.at(0).text(), "-")
	fields := entry.at(1)
	return bot.StoredAuditRow{
		AuditRow: bot.AuditRow{At: time.UnixMilli(reply{at}.number()), Data: fields.at(3).bytes()},
		Seq:      reply{seq}.number(),
		Link:     fields.at(1).text(),
	}
}
