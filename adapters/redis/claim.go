package redis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

// heads holds, for each partition with anything scheduled, when its first thread is due.
type heads map[partition]int64

// Claim implements bot.Mailbox. It shares Max evenly among the partitions with threads due, longest
// due first. When nothing is due it is one round trip and runs no script. If only some partitions
// fail, it logs that and returns what the others gave.
func (s *Store) Claim(ctx context.Context, request bot.ClaimRequest) (claimed []bot.Thread, next time.Time, err error) {
	request.Platforms = slices.Compact(slices.Sorted(slices.Values(request.Platforms)))
	queue, err := s.readHeads(ctx, request.Platforms)
	for len(claimed) < request.Max {
		due := queue.dueBy(request.Now)
		if len(due) == 0 {
			break
		}
		threads, roundErr := s.claimRound(ctx, request, queue, due, request.Max-len(claimed))
		claimed, err = append(claimed, threads...), cmp.Or(err, roundErr)
	}
	if err != nil {
		if len(claimed) == 0 {
			return nil, time.Time{}, fmt.Errorf("claim threads: %w", err)
		}
		s.log.WarnContext(ctx, "could not claim from every partition", "error", err)
	}

	times := slices.Collect(maps.Values(queue))
	if len(claimed) > 0 {
		times = append(times, request.Until.UnixMilli())
	}
	if len(times) > 0 {
		next = time.UnixMilli(slices.Min(times))
	}
	return claimed, next, nil
}

func (s *Store) readHeads(ctx context.Context, platforms []string) (heads, error) {
	var calls []*call
	for p := range partition(partitions) {
		for _, platform := range platforms {
			calls = append(calls, command(p, "zrange", p.due(bot.Format, platform), 0, 0, "withscores"))
		}
	}
	err := s.doAll(ctx, calls...)
	queue := heads{}
	for _, c := range calls {
		if c.reply.len() == 0 {
			continue
		}
		due := c.reply.at(1).number()
		if earlier, ok := queue[c.partition]; !ok || due < earlier {
			queue[c.partition] = due
		}
	}
	return queue, err
}

func (h heads) dueBy(now time.Time) (due []partition) {
	for p, at := range h {
		if at <= now.UnixMilli() {
			due = append(due, p)
		}
	}
	slices.SortFunc(due, func(a, b partition) int { return cmp.Compare(h[a], h[b]) })
	return due
}

// claimRound asks partitions for equal shares of room, and brings their heads up to date.
func (s *Store) claimRound(ctx context.Context, request bot.ClaimRequest, queue heads, due []partition, room int) ([]bot.Thread, error) {
	due = due[:min(len(due), room)]
	share, fence := min(room/len(due), pageSize), newToken()
	calls := make([]*call, len(due))
	for i, p := range due {
		calls[i] = claimScript.on(p, request.Now.UnixMilli(), request.Until.UnixMilli(), fence, share)
		for _, platform := range request.Platforms {
			calls[i].args = append(calls[i].args, platform)
		}
	}
	err := s.doAll(ctx, calls...)

	var claimed []bot.Thread
	for _, c := range calls {
		delete(queue, c.partition)
		if head := c.reply.at(0); head.value != nil {
			queue[c.partition] = head.number()
		}
		for i := 1; i < c.reply.len(); i++ {
			claimed = append(claimed, c.reply.at(i).thread(fence))
		}
	}
	return claimed, err
}

// Renew implements bot.Mailbox.
func (s *Store) Renew(ctx context.Context, leases []bot.Lease, until time.Time) ([]bot.LeaseStatus, error) {
	var (
		calls  []*call
		callOf [partitions]*call
	)
	for _, lease := range leases {
		p := partitionOf(lease.Thread)
		if callOf[p] == nil {
			callOf[p] = renewScript.on(p, until.UnixMilli())
			calls = append(calls, callOf[p])
		}
		callOf[p].args = append(callOf[p].args, string(lease.Thread), lease.Fence)
	}
	if err := s.doAll(ctx, calls...); err != nil {
		return nil, fmt.Errorf("renew leases: %w", err)
	}

	statuses := make([]bot.LeaseStatus, len(leases))
	var read [partitions]int
	for i, lease := range leases {
		p := partitionOf(lease.Thread)
		lastInput := callOf[p].reply.at(read[p]).number()
		read[p]++
		statuses[i] = bot.LeaseStatus{Lost: lastInput == 0, LastInput: lastInput}
	}
	return statuses, nil
}
