package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

var upkeepTests = []func(*fixture){
	tagsFindTheLatestState, taggedYieldsEachThreadOnce, sweepDeletesOnlyIdleThreads, aSweptThreadStartsAfresh,
	sweepGoesThroughEveryPage, sweepLooksPastWaitingThreads,
}

func (f *fixture) tagged(tag string) (states []string) {
	f.Helper()
	for state, err := range f.store.Peer.Tagged(f.Context(), tag) {
		f.must(err)
		states = append(states, string(state))
	}
	slices.Sort(states)
	return states
}

func (f *fixture) sweep(now time.Time) int {
	f.Helper()
	deleted, err := f.store.Sweep(f.Context(), now, now)
	f.must(err)
	return deleted
}

func tagsFindTheLatestState(f *fixture) {
	due := at(time.Hour)
	f.settle(numbered(1), bot.Change{State: []byte("a"), Tag: []string{"open", "mine"}, Due: due})
	f.settle(numbered(2), bot.Change{State: []byte("b"), Tag: []string{"open"}, Due: due})
	f.settle(numbered(2), bot.Change{State: []byte("b2"), Tag: []string{"open"}, Untag: []string{"absent"}, Due: due})
	equal(f, "open", f.tagged("open"), []string{"a", "b2"})
	f.settle(numbered(1), bot.Change{State: []byte("a2"), Untag: []string{"open"}, Due: due})
	equal(f, "open", f.tagged("open"), []string{"b2"})
	equal(f, "mine", f.tagged("mine"), []string{"a2"})
	equal(f, "absent", f.tagged("absent"), nil)
}

func taggedYieldsEachThreadOnce(f *fixture) {
	var want []string
	for i := range manyPages {
		want = append(want, fmt.Sprintf("%04d", i))
	}
	f.settleMany(manyPages, func(i int) bot.Change {
		return bot.Change{State: []byte(want[i]), Tag: []string{"open"}, Due: at(time.Hour)}
	})
	equal(f, "states", f.tagged("open"), want)
	for range f.store.Tagged(f.Context(), "open") {
		break // an iterator that goes on after this panics
	}
}

func sweepDeletesOnlyIdleThreads(f *fixture) {
	state := []byte("state")
	kept := []bot.ThreadID{"slack:recent:1", "slack:timer:1", "slack:input:1", "slack:leased:1", "slack:revived:1"}
	for _, id := range append(kept, thread) {
		f.settle(id, bot.Change{State: state})
	}
	f.settle("slack:revived:1", bot.Change{State: state, Now: at(time.Minute)})
	f.settle("slack:recent:1", bot.Change{State: state, Now: at(time.Hour)})
	f.settle("slack:timer:1", bot.Change{State: state, Due: at(time.Second)})
	f.submit(bot.Submission{Thread: "slack:input:1"})
	leased := f.hold("slack:leased:1")
	f.commit(leased.Lease, bot.Change{Version: 2, State: state, Consumed: 2})

	equal(f, "deleted", f.sweep(at(time.Minute)), 1)
	equal(f, "swept state is nil", f.peek(thread) == nil, true)
	for _, id := range kept {
		equal(f, string(id), f.peek(id), state)
	}
	f.commit(leased.Lease, bot.Change{Version: 3, Release: bot.ReleaseNow})
	equal(f, "deleted once idle", f.sweep(at(time.Minute+time.Millisecond)), 2)
}

func aSweptThreadStartsAfresh(f *fixture) {
	f.submit(bot.Submission{Key: "k"})
	old := f.settle(thread, bot.Change{State: []byte("old"), Append: entries("old"), Audit: auditRows(start, "row")})
	f.must(f.store.Put(f.Context(), "key", []byte("value")))
	f.take("uses", 1, time.Hour, start)
	equal(f, "deleted", f.sweep(at(time.Minute)), 1)

	equal(f, "known", f.submit(bot.Submission{OnlyIfKnown: true}).Accepted, false)
	equal(f, "old key accepted", f.submit(bot.Submission{Key: "k"}).Accepted, false)
	equal(f, "audit rows", len(slices.Concat(f.chains()...)), 1)
	equal(f, "shared value", string(f.get("key")), "value")
	equal(f, "use", f.take("uses", 1, time.Hour, at(time.Minute)), at(time.Hour))

	fresh := f.hold(thread)
	equal(f, "thread", fresh, bot.Thread{Lease: fresh.Lease, Inbox: inputs(1, "first")})
	f.wantLost(old, 1)
	f.commit(fresh.Lease, bot.Change{Version: 1, Append: entries("new")})
	equal(f, "transcript", f.claimOne(at(leaseFor)).Transcript, entries("new"))
}

func sweepGoesThroughEveryPage(f *fixture) {
	f.settleMany(manyPages, func(int) bot.Change { return bot.Change{} })
	equal(f, "deleted", f.sweep(at(48*time.Hour)), manyPages)
	equal(f, "deleted again", f.sweep(at(48*time.Hour)), 0)
}

func sweepLooksPastWaitingThreads(f *fixture) {
	f.settleMany(2*manyPages, func(i int) bot.Change {
		if i%10 == 0 {
			return bot.Change{}
		}
		return bot.Change{Due: at(time.Hour)}
	})
	equal(f, "deleted", f.sweep(at(time.Minute)), 2*manyPages/10)
}
