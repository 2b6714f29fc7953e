package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

var claimTests = []func(*fixture){
	claimWaitsForTheDueTime, claimTakesOnlyItsPlatforms, claimRespectsMax, claimTakesTheLongestDueFirst,
	claimStarvesNoThread, newerFormatsAreLeftAlone, failuresCountExpiredLeasesInARow, aNewClaimFencesOutTheOldLease,
	anExpiredLeaseIsGoodUntilClaimed, renewAnswersForEachLease,
}

// wantLost checks that a lease can do nothing, given the version that its next change would have.
func (f *fixture) wantLost(lease bot.Lease, version int64) {
	f.Helper()
	_, err := f.store.Commit(f.Context(), lease, bot.Change{Version: version, Now: start, State: []byte("stale")})
	equal(f, fmt.Sprint("Commit lost the lease: ", err), errors.Is(err, bot.ErrLeaseLost), true)
	_, err = f.store.Inbox(f.Context(), lease, 0)
	equal(f, fmt.Sprint("Inbox lost the lease: ", err), errors.Is(err, bot.ErrLeaseLost), true)
	equal(f, "Renew lost the lease", f.renew(at(999*time.Hour), lease)[0].Lost, true)
	equal(f, "stale state written", string(f.peek(lease.Thread)) == "stale", false)
}

func claimWaitsForTheDueTime(f *fixture) {
	equal(f, "next in an empty store", f.claimNone(start), time.Time{})
	f.settle(numbered(1), bot.Change{Due: at(2 * time.Hour)})
	f.settle(numbered(2), bot.Change{Due: at(time.Hour)})
	f.settle(numbered(3), bot.Change{})
	equal(f, "next", f.claimNone(at(time.Hour-time.Millisecond)), at(time.Hour))
	claimed, next := f.claim(at(time.Hour), 10)
	equal(f, "threads claimed", len(claimed), 1)
	equal(f, "thread", claimed[0], bot.Thread{Lease: bot.Lease{Thread: numbered(2), Fence: claimed[0].Lease.Fence}, Version: 1})
	equal(f, "next is the new lease's end", next, at(time.Hour+leaseFor))
}

func claimTakesOnlyItsPlatforms(f *fixture) {
	for _, id := range []bot.ThreadID{"discord:1:1", "terminal:1:1", "slackish:1:1"} {
		f.submit(bot.Submission{Thread: id})
	}
	equal(f, "next", f.claimNone(start), time.Time{})
	claimed, _ := f.claim(start, 10, []string{}...)
	equal(f, "claimed for no platform", len(claimed), 0)
	claimed, _ = f.claim(start, 10, "slack", "discord", "terminal", "discord")
	equal(f, "claimed for three platforms", len(claimed), 2)
}

func claimRespectsMax(f *fixture) {
	f.settleMany(100, func(int) bot.Change { return bot.Change{Due: start} })
	for _, most := range []int{0, 1, 3, 17, 60} {
		claimed, next := f.claim(start, most)
		equal(f, "threads claimed", len(claimed), most)
		equal(f, "next while some are left", next, start)
	}
	claimed, next := f.claim(start, 1000)
	equal(f, "the rest", len(claimed), 19)
	equal(f, "next", next, at(leaseFor))
}

// A thread's audit chain shows its partition.
func claimTakesTheLongestDueFirst(f *fixture) {
	const count = 80
	age := map[bot.ThreadID]int{}
	for i := range count {
		id := bot.ThreadID(fmt.Sprintf("%s:C1:%d", []string{"slack", "discord"}[i%2], i))
		age[id] = i * 37 % count
		f.settle(id, bot.Change{Due: at(time.Duration(1+age[id]) * time.Millisecond), Audit: auditRows(start, string(id))})
	}
	var order []bot.ThreadID
	for range count / 20 {
		claimed, _ := f.claim(at(time.Second), 20, "slack", "discord")
		for _, got := range claimed {
			order = append(order, got.Lease.Thread)
		}
	}
	equal(f, "threads claimed", len(order), count)
	for _, chain := range f.chains() {
		var ages []int
		for _, id := range order {
			if slices.ContainsFunc(chain, func(row bot.StoredAuditRow) bool { return string(row.Data) == string(id) }) {
				ages = append(ages, age[id])
			}
		}
		equal(f, "order within a partition", ages, slices.Sorted(slices.Values(ages)))
	}
}

func claimStarvesNoThread(f *fixture) {
	const count = 40
	f.settleMany(count, func(int) bot.Change { return bot.Change{Due: start} })
	served := map[bot.ThreadID]bool{}
	for i := range count {
		now := at(time.Duration(1+i) * time.Millisecond)
		claimed, _ := f.claim(now, 1)
		served[claimed[0].Lease.Thread] = true
		f.commit(claimed[0].Lease, bot.Change{Version: claimed[0].Version + 1, Now: now, Release: bot.ReleaseNow, Due: now})
	}
	equal(f, "threads served", len(served), count)
}

func newerFormatsAreLeftAlone(f *fixture) {
	const count = 100
	f.settleMany(count, func(i int) bot.Change {
		if i < 2 {
			return bot.Change{State: []byte("idle")}
		}
		return bot.Change{Due: start}
	})
	for i := range count {
		f.must(f.store.Upgrade(numbered(i)))
	}
	equal(f, "receipt", f.submit(bot.Submission{Thread: numbered(0), ClaimUntil: at(leaseFor)}), bot.Receipt{Accepted: true})
	equal(f, "next", f.claimNone(at(time.Hour)), time.Time{})
	equal(f, "swept", f.sweep(at(time.Hour)), 0)

	f.submit(bot.Submission{Now: at(time.Minute)})
	claimed, _ := f.claim(at(time.Hour), 1)
	equal(f, "threads claimed", len(claimed), 1)
	equal(f, "thread behind the newer ones", claimed[0].Lease.Thread, thread)
}

func failuresCountExpiredLeasesInARow(f *fixture) {
	equal(f, "failures at first", f.hold(thread).Failures, 0)
	second := f.claimOne(at(leaseFor))
	equal(f, "failures after one", second.Failures, 1)
	f.commit(second.Lease, bot.Change{Version: 1})
	third := f.claimOne(at(2 * leaseFor))
	equal(f, "failures after a commit that kept the lease", third.Failures, 2)
	f.commit(third.Lease, bot.Change{Version: 2, Release: bot.ReleaseNow})
	equal(f, "failures after a release", f.claimOne(at(2*leaseFor)).Failures, 0)
}

func aNewClaimFencesOutTheOldLease(f *fixture) {
	old := f.hold(thread)
	f.commit(old.Lease, bot.Change{Version: 1})
	current := f.claimOne(at(leaseFor))
	f.wantLost(old.Lease, 2)
	f.wantLost(old.Lease, 1) // not even its latest change, after which it would carry on working
	f.wantLost(bot.Lease{Thread: numbered(404), Fence: current.Lease.Fence}, 1)
	equal(f, "next", f.claimNone(at(leaseFor)), at(2*leaseFor))
	f.commit(current.Lease, bot.Change{Version: 2, Consumed: 1, Release: bot.ReleaseNow})
	f.wantLost(old.Lease, 2)
	f.wantLost(bot.Lease{Thread: thread}, 3)
}

func anExpiredLeaseIsGoodUntilClaimed(f *fixture) {
	held := f.hold(thread)
	late := at(time.Hour)
	f.submit(bot.Submission{Now: late, Data: []byte("second")})
	equal(f, "inbox", f.commit(held.Lease, bot.Change{Version: 1, Now: late, Consumed: 1}).Inbox, inputs(2, "second"))
	equal(f, "status", f.renew(late.Add(leaseFor), held.Lease), []bot.LeaseStatus{{LastInput: 2}})
	equal(f, "next", f.claimNone(late), late.Add(leaseFor))
}

func renewAnswersForEachLease(f *fixture) {
	equal(f, "no leases", f.renew(start), nil)
	var (
		leases []bot.Lease
		want   []bot.LeaseStatus
	)
	for i := range 40 {
		if i%3 == 0 {
			leases, want = append(leases, f.settle(numbered(i), bot.Change{})), append(want, bot.LeaseStatus{Lost: true})
			continue
		}
		leases, want = append(leases, f.hold(numbered(i)).Lease), append(want, bot.LeaseStatus{LastInput: int64(i % 3)})
		if i%3 == 2 {
			f.submit(bot.Submission{Thread: numbered(i)})
		}
	}
	equal(f, "statuses", f.renew(at(time.Minute), leases...), want)
	equal(f, "next", f.claimNone(at(time.Minute-time.Millisecond)), at(time.Minute))
	claimed, _ := f.claim(at(time.Minute), 100)
	equal(f, "threads whose renewed lease ran out", len(claimed), 26)
}
