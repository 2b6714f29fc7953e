package storetest

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/bot"
)

var archiveTests = []func(*fixture){
	threadsComeMostRecentlyCommittedFirst, threadsResumeAfterAnyStamp, theWholeTranscriptCanBeRead, eraseSparesBusyThreads,
	anErasedThreadLeavesOnlyItsAuditRows, valuesAreFoundByALiteralPrefix,
}

// collect reads everything, and then stops early once: an iterator that goes on after that panics.
func collect[T any](f *fixture, items iter.Seq2[T, error]) (list []T) {
	f.Helper()
	for item, err := range items {
		f.must(err)
		list = append(list, item)
	}
	for range items {
		break
	}
	return list
}

func (f *fixture) threads(after bot.ThreadStamp) []bot.StoredThread {
	f.Helper()
	return collect(f, f.store.Peer.Threads(f.Context(), after))
}

func stored(id bot.ThreadID, committed time.Time, state string) bot.StoredThread {
	return bot.StoredThread{ThreadStamp: bot.ThreadStamp{Thread: id, Committed: committed}, State: []byte(state)}
}

func threadsComeMostRecentlyCommittedFirst(f *fixture) {
	equal(f, "at first", f.threads(bot.ThreadStamp{}), nil)
	f.settle("slack:swept:1", bot.Change{State: []byte("swept"), Now: at(-time.Hour)})
	f.settle("slack:twice:1", bot.Change{State: []byte("old")})
	f.settle("discord:idle:1", bot.Change{State: []byte("idle"), Now: at(time.Second)})
	f.settle("slack:timer:1", bot.Change{State: []byte("timer"), Now: at(2 * time.Second), Due: at(time.Hour)})
	f.commit(f.hold("slack:twice:1").Lease, bot.Change{Version: 2, State: []byte("leased"), Now: at(3 * time.Second)})
	f.submit(bot.Submission{Thread: "discord:idle:1", Now: at(4 * time.Second)})
	f.settle("slack:stateless:1", bot.Change{})
	f.hold("slack:uncommitted:1")
	f.sweep(start)

	want := []bot.StoredThread{
		stored("slack:twice:1", at(3*time.Second), "leased"),
		stored("slack:timer:1", at(2*time.Second), "timer"),
		stored("discord:idle:1", at(time.Second), "idle"),
	}
	equal(f, "threads", f.threads(bot.ThreadStamp{}), want)
	equal(f, "after one that has gone", f.threads(bot.ThreadStamp{Thread: "slack:gone:1", Committed: at(2500 * time.Millisecond)}), want[1:])
}

func threadsResumeAfterAnyStamp(f *fixture) {
	// Many pages of threads share one millisecond.
	f.settleMany(manyPages, func(i int) bot.Change { return bot.Change{State: []byte(numbered(i))} })
	for i := range 20 {
		f.settle(numbered(i), bot.Change{State: []byte(numbered(i)), Now: at(time.Duration(i-10) * time.Second)})
	}
	all, seen := f.threads(bot.ThreadStamp{}), map[bot.ThreadID]bool{}
	for i, listed := range all {
		equal(f, "state", string(listed.State), string(listed.Thread))
		equal(f, "out of order", i > 0 && listed.Committed.After(all[i-1].Committed), false)
		seen[listed.Thread] = true
	}
	equal(f, "threads, and distinct ones", []int{len(all), len(seen)}, []int{manyPages, manyPages})
	for _, i := range []int{0, 9, 300, manyPages - 15, manyPages - 1} {
		equal(f, fmt.Sprint("after thread ", i), f.threads(all[i].ThreadStamp), all[i+1:])
	}
}

func theWholeTranscriptCanBeRead(f *fixture) {
	transcript := func() [][]byte { return collect(f, f.store.Peer.Transcript(f.Context(), thread)) }
	equal(f, "of a missing thread", transcript(), nil)
	want := [][]byte{{}, {0, 0xff}}
	for i := range manyPages {
		want = append(want, fmt.Append(nil, i))
	}
	f.settle(numbered(1), bot.Change{Append: entries("another thread's")})
	f.settle(thread, bot.Change{Append: want, TranscriptStart: manyPages})
	equal(f, "entries", transcript(), want)
	f.settle(thread, bot.Change{EraseTranscript: true, Append: entries("new")})
	equal(f, "after a reset", transcript(), entries("new"))
}

func eraseSparesBusyThreads(f *fixture) {
	state := []byte("state")
	f.settle("slack:timer:1", bot.Change{State: state, Due: at(time.Hour)})
	f.settle("slack:input:1", bot.Change{State: state})
	f.submit(bot.Submission{Thread: "slack:input:1"})
	f.commit(f.hold("slack:leased:1").Lease, bot.Change{Version: 1, State: state, Consumed: 1})
	for _, id := range []bot.ThreadID{"slack:timer:1", "slack:input:1", "slack:leased:1"} {
		equal(f, string(id)+" is busy", errors.Is(f.store.Erase(f.Context(), id), bot.ErrThreadBusy), true)
		equal(f, string(id), f.peek(id), state)
	}
}

func anErasedThreadLeavesOnlyItsAuditRows(f *fixture) {
	f.settle(numbered(1), bot.Change{State: []byte("kept")})
	old := f.settle(thread, bot.Change{State: []byte("old"), Append: entries("old"), Audit: auditRows(start, "row")})
	for range 2 { // the second time it is missing
		f.must(f.store.Erase(f.Context(), thread))
	}
	equal(f, "state is nil", f.peek(thread) == nil, true)
	equal(f, "transcript", collect(f, f.store.Transcript(f.Context(), thread)), nil)
	equal(f, "threads", f.threads(bot.ThreadStamp{}), []bot.StoredThread{stored(numbered(1), start, "kept")})
	equal(f, "audit rows", len(slices.Concat(f.chains()...)), 1)
	fresh := f.hold(thread)
	equal(f, "thread", fresh, bot.Thread{Lease: fresh.Lease, Inbox: inputs(1, "first")})
	f.wantLost(old, 1)
}

func valuesAreFoundByALiteralPrefix(f *fixture) {
	values := func(prefix string) []bot.KeyValue {
		found := collect(f, f.store.Peer.Values(f.Context(), prefix))
		slices.SortFunc(found, func(a, b bot.KeyValue) int { return strings.Compare(a.Key, b.Key) })
		return found
	}
	var many []bot.KeyValue
	for i := range manyPages {
		many = append(many, bot.KeyValue{Key: fmt.Sprintf("token:%04d", i), Value: fmt.Append(nil, i)})
	}
	f.together(manyPages, func(i int) error { return f.store.Put(f.Context(), many[i].Key, many[i].Value) })
	odd := []string{"a*", "a?", "a[b]", `a\`, "a%", "a_", "ab", "Ab", "aé", "token;"}
	for _, key := range append(odd, "token:deleted") {
		f.must(f.store.Put(f.Context(), key, []byte{}))
	}
	f.must(f.store.Put(f.Context(), "token:deleted", nil))

	equal(f, "tokens", values("token:"), many)
	equal(f, "all", len(values("")), manyPages+len(odd))
	for _, key := range odd {
		equal(f, key, values(key), []bot.KeyValue{{Key: key}})
		equal(f, "an empty value is nil", values(key)[0].Value == nil, false)
	}
}
