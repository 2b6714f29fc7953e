package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/bot"
)

// Benchmark measures, on an empty store, a turn's traffic alone and among others, and then a Claim
// that finds nothing while 100,000 threads wait.
func Benchmark(b *testing.B, store bot.Store) {
	var threads atomic.Int64
	run := func(b *testing.B, turns, inFlight int, due time.Time) {
		last := threads.Load() + int64(turns)
		var group errgroup.Group
		for range inFlight {
			group.Go(func() error {
				for n := threads.Add(1); n <= last; n = threads.Add(1) {
					if err := turn(b.Context(), store, int(n), due); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			b.Fatal(err)
		}
	}
	for _, inFlight := range []int{1, 64} {
		b.Run(fmt.Sprint("Turn/in_flight=", inFlight), func(b *testing.B) {
			b.ReportAllocs()
			run(b, b.N, inFlight, time.Time{})
		})
	}
	b.Run("IdleClaim", func(b *testing.B) {
		run(b, 100_000, 128, time.Now().Add(72*time.Hour))
		b.ReportAllocs()
		for b.Loop() {
			if claimed, _, err := store.Claim(b.Context(), request(time.Now(), 64)); err != nil || len(claimed) > 0 {
				b.Fatalf("claimed %d threads: %v", len(claimed), err)
			}
		}
	})
}

var payload = bytes.Repeat([]byte("x"), 400)

// turn is what a mention costs the store when it arrives twice and leads to one read-only call.
func turn(ctx context.Context, store bot.Store, n int, due time.Time) error {
	now := time.Now()
	mention := bot.Submission{Thread: numbered(n), Key: "mention", Data: payload, Now: now, ClaimUntil: now.Add(leaseFor)}
	receipt, err := store.Submit(ctx, mention)
	if err != nil {
		return err
	}
	if receipt.Claimed == nil {
		return errors.New("a new thread was not claimed")
	}
	if _, err := store.Submit(ctx, mention); err != nil {
		return err
	}
	if _, _, err := store.Take(ctx, "turns:"+strconv.Itoa(n%1000), 30, time.Minute, now); err != nil {
		return err
	}
	change := bot.Change{
		Version: 1, Now: now, State: payload, Consumed: 1,
		Append: [][]byte{payload, payload}, Audit: []bot.AuditRow{{At: now, Data: payload}},
	}
	if _, err := store.Commit(ctx, receipt.Claimed.Lease, change); err != nil {
		return err
	}
	change.Version, change.Release, change.Due = 2, bot.ReleaseIfIdle, due
	_, err = store.Commit(ctx, receipt.Claimed.Lease, change)
	return err
}
