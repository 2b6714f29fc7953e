package storetest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/bot"
)

var raceTests = []func(*fixture){
	racingClaimersNeverShareAThread, racingSubmitsClaimOnceAndCountOnce, releaseNeverStrandsARacingInput,
	racingTakesKeepTheLimit, racingCommitsKeepTheChainsWhole,
}

func racingClaimersNeverShareAThread(f *fixture) {
	const count = 200
	f.settleMany(count, func(int) bot.Change { return bot.Change{Due: start} })
	var (
		mu  sync.Mutex
		got []bot.ThreadID
	)
	f.together(8, func(i int) error {
		for {
			claimed, _, err := f.replica(i).Claim(f.Context(), request(start, 7))
			if err != nil || len(claimed) == 0 {
				return err
			}
			mu.Lock()
			for _, held := range claimed {
				got = append(got, held.Lease.Thread)
			}
			mu.Unlock()
		}
	})
	equal(f, "claims", len(got), count)
	slices.Sort(got)
	equal(f, "threads", len(slices.Compact(got)), count)
}

func racingSubmitsClaimOnceAndCountOnce(f *fixture) {
	var accepted, claimed atomic.Int64
	f.together(40, func(i int) error {
		receipt, err := f.replica(i).Submit(f.Context(), f.filled(bot.Submission{Key: string(numbered(i / 4)), ClaimUntil: at(leaseFor)}))
		if receipt.Accepted {
			accepted.Add(1)
		}
		if receipt.Claimed != nil {
			claimed.Add(1)
		}
		return err
	})
	equal(f, "accepted", accepted.Load(), 10)
	equal(f, "claimed", claimed.Load(), 1)
	equal(f, "inbox", f.claimOne(at(leaseFor)).Inbox, inputs(1, make([]string, 10)...))
}

func releaseNeverStrandsARacingInput(f *fixture) {
	for round := range 50 {
		held := f.hold(numbered(round))
		var committed bot.Committed
		f.together(2, func(i int) (err error) {
			if i == round%2 {
				committed, err = f.store.Commit(f.Context(), held.Lease, bot.Change{Version: 1, Now: start, Consumed: 1, Release: bot.ReleaseIfIdle})
			} else {
				_, err = f.store.Peer.Submit(f.Context(), f.filled(bot.Submission{Thread: numbered(round), Data: []byte("racer")}))
			}
			return err
		})
		inbox := committed.Inbox
		if committed.Released {
			inbox = f.claimOne(start).Inbox
		}
		equal(f, "inbox", inbox, inputs(2, "racer"))
	}
}

func racingTakesKeepTheLimit(f *fixture) {
	var counted atomic.Int64
	f.together(40, func(i int) error {
		ok, _, err := f.replica(i).Take(f.Context(), "key", 7, time.Minute, start)
		if ok {
			counted.Add(1)
		}
		return err
	})
	equal(f, "counted", counted.Load(), 7)
}

func racingCommitsKeepTheChainsWhole(f *fixture) {
	var leases []bot.Lease
	for i := range 40 {
		leases = append(leases, f.hold(numbered(i)).Lease)
	}
	f.together(2*len(leases), func(i int) error {
		_, err := f.replica(i).Commit(f.Context(), leases[i/2], bot.Change{Version: 1, Now: start, Audit: auditRows(start, "a", "b")})
		return err
	})
	equal(f, "rows", len(slices.Concat(f.chains()...)), 2*len(leases))
}
