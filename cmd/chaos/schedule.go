//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// fault is one way for things to go wrong. cause returns when that is over, or with errMissed if it met no work.
type fault struct {
	kind  string
	cause func(ctx context.Context, dice *rand.Rand) error
}

var errMissed = errors.New("the fault met no work")

// outageGap keeps outages of the store so far apart that one of Slack's four tries gets through, which
// lets the checker take every message as acknowledged.
const outageGap = 12 * time.Second

// schedule causes faults in rounds. A round is a storm, in which lanes of faults overlap, and then one
// kill with nothing else going wrong, whose delay is measured.
type schedule struct {
	*world
	people     *workload
	worstDelay time.Duration
	lastOutage time.Time

	mu     sync.Mutex
	struck map[string]int
}

func (s *schedule) total() (total int) {
	for _, count := range s.struck {
		total += count
	}
	return total
}

func (s *schedule) run(ctx context.Context) error {
	seeds := rand.New(rand.NewPCG(s.seed, 0))                                        //nolint:gosec // it must repeat
	newDice := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), 0)) } //nolint:gosec // as above
	for s.total() < s.faults {
		// Only a deploy ends the first replica, so through the second half it gathers whatever leaks.
		deploys := s.total() <= s.faults/2
		storm, stormCtx := errgroup.WithContext(ctx)
		for _, lane := range [][]fault{s.processFaults(deploys), s.spaced(s.outages), s.linkFaults, s.platformFaults(), s.serviceFaults()} {
			dice := newDice()
			storm.Go(func() error { return s.runLane(stormCtx, dice, lane) })
		}
		if err := storm.Wait(); err != nil {
			return err
		}
		if err := s.strike(ctx, newDice(), fault{"kill -9, alone", s.killAlone}); err != nil {
			return err
		}
	}
	return nil
}

func (s *schedule) runLane(ctx context.Context, dice *rand.Rand, lane []fault) error {
	for _, f := range shuffled(dice, lane) {
		if !pause(ctx, between(dice, 500, 1500)) {
			return ctx.Err()
		}
		if err := s.strike(ctx, dice, f); err != nil {
			return err
		}
	}
	return nil
}

func (s *schedule) strike(ctx context.Context, dice *rand.Rand, f fault) error {
	note(s.dir, "schedule", "begins: "+f.kind)
	err := f.cause(ctx, dice)
	note(s.dir, "schedule", "ends: "+f.kind)
	if errors.Is(err, errMissed) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", f.kind, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.struck[f.kind]++
	return nil
}

func (s *schedule) spaced(outages []fault) (lane []fault) {
	for _, outage := range outages {
		lane = append(lane, fault{outage.kind, func(ctx context.Context, dice *rand.Rand) error {
			pause(ctx, max(time.Until(s.lastOutage.Add(outageGap)), between(dice, 0, 5000)))
			defer func() { s.lastOutage = time.Now() }()
			return outage.cause(ctx, dice)
		}})
	}
	return lane
}

// killAlone measures the conversations that began between all three being ready and the victim being back.
func (s *schedule) killAlone(ctx context.Context, dice *rand.Rand) error {
	if err := s.fleet.ready(ctx); err != nil {
		return err
	}
	calm := time.Now()
	pause(ctx, 2*time.Second)
	killed := time.Now()
	if err := pick(dice, s.fleet.replicas[1:]).restart(ctx, os.Kill); err != nil {
		return err
	}
	for _, c := range s.people.begunSince(calm) {
		s.worstDelay = max(s.worstDelay, c.longestWaitAfter(killed))
	}
	return nil
}

func between(dice *rand.Rand, leastMillis, mostMillis int) time.Duration {
	return time.Duration(leastMillis+dice.IntN(mostMillis-leastMillis)) * time.Millisecond
}
