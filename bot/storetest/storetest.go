// Package storetest holds every bot.Store to the same contract.
package storetest

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

// Subject is an empty store under test.
type Subject struct {
	bot.Store
	// Peer is the same data as another process sees it.
	Peer bot.Store
	// Backup is the store again.
	Backup backup.Store
	// Upgrade leaves a thread as a program with the next bot.Format would.
	Upgrade func(thread bot.ThreadID) error
}

// Run checks the contract, one test at a time. open gives each an empty store, and closes it on cleanup.
func Run(t *testing.T, open func(t *testing.T) Subject) {
	for _, group := range [][]func(*fixture){
		submitTests, claimTests, commitTests, upkeepTests, sharedTests, auditTests, ledgerTests, archiveTests,
		backupTests, signalTests, raceTests,
	} {
		for _, test := range group {
			name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
			t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
				test(&fixture{T: t, store: open(t)})
			})
		}
	}
}

const (
	thread   bot.ThreadID = "slack:C1:1700000000.000100"
	leaseFor              = 10 * time.Second
	// patience is how long to wait for an event that is on its way.
	patience = 30 * time.Second
	// manyPages is more than any store reads or deletes at once.
	manyPages = 600
)

// start is far from the real time, which a store must not use.
var start = time.UnixMilli(1_500_000_000_123)

func at(offset time.Duration) time.Time { return start.Add(offset) }

func numbered(i int) bot.ThreadID { return bot.ThreadID(fmt.Sprintf("slack:C1:%d", i)) }

// fixture calls a store and ends the test on any error.
type fixture struct {
	*testing.T
	store Subject
	keys  atomic.Int64
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// equal compares printed values, which makes nil and empty slices alike.
func equal[T any](f *fixture, what string, got, want T) {
	f.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		f.Fatalf("%s:\n got %.400s\nwant %.400s", what, got, want)
	}
}

// filled gives a submission the usual thread and time, and a new key, where it has none.
func (f *fixture) filled(submission bot.Submission) bot.Submission {
	if submission.Thread == "" {
		submission.Thread = thread
	}
	if submission.Key == "" {
		submission.Key = fmt.Sprint("key-", f.keys.Add(1))
	}
	if submission.Now.IsZero() {
		submission.Now = start
	}
	return submission
}

func (f *fixture) submit(submission bot.Submission) bot.Receipt {
	f.Helper()
	receipt, err := f.store.Submit(f.Context(), f.filled(submission))
	f.must(err)
	return receipt
}

// hold submits an input at start and claims its thread.
func (f *fixture) hold(id bot.ThreadID) bot.Thread {
	f.Helper()
	receipt := f.submit(bot.Submission{Thread: id, Data: []byte("first"), ClaimUntil: at(leaseFor)})
	if receipt.Claimed == nil {
		f.Fatalf("%s was not claimed", id)
	}
	return *receipt.Claimed
}

func (f *fixture) commit(lease bot.Lease, change bot.Change) bot.Committed {
	f.Helper()
	if change.Now.IsZero() {
		change.Now = start
	}
	committed, err := f.store.Commit(f.Context(), lease, change)
	f.must(err)
	return committed
}

// settle gives a thread one whole turn that ends in change.
func (f *fixture) settle(id bot.ThreadID, change bot.Change) bot.Lease {
	f.Helper()
	held := f.hold(id)
	change.Version, change.Consumed, change.Release = held.Version+1, held.Inbox[len(held.Inbox)-1].Seq, bot.ReleaseNow
	f.commit(held.Lease, change)
	return held.Lease
}

func request(now time.Time, most int, platforms ...string) bot.ClaimRequest {
	if platforms == nil {
		platforms = []string{"slack"}
	}
	return bot.ClaimRequest{Platforms: platforms, Max: most, Now: now, Until: now.Add(leaseFor)}
}

func (f *fixture) claim(now time.Time, most int, platforms ...string) ([]bot.Thread, time.Time) {
	f.Helper()
	claimed, next, err := f.store.Claim(f.Context(), request(now, most, platforms...))
	f.must(err)
	return claimed, next
}

func (f *fixture) claimOne(now time.Time) bot.Thread {
	f.Helper()
	claimed, _ := f.claim(now, 10)
	equal(f, "threads claimed", len(claimed), 1)
	return claimed[0]
}

func (f *fixture) claimNone(now time.Time) (next time.Time) {
	f.Helper()
	claimed, next := f.claim(now, 10)
	equal(f, "threads claimed", len(claimed), 0)
	return next
}

func (f *fixture) renew(until time.Time, leases ...bot.Lease) []bot.LeaseStatus {
	f.Helper()
	statuses, err := f.store.Renew(f.Context(), leases, until)
	f.must(err)
	return statuses
}

func (f *fixture) inbox(lease bot.Lease, after int64) []bot.Input {
	f.Helper()
	inputs, err := f.store.Inbox(f.Context(), lease, after)
	f.must(err)
	return inputs
}

func (f *fixture) peek(id bot.ThreadID) []byte {
	f.Helper()
	state, err := f.store.Peer.Peek(f.Context(), id)
	f.must(err)
	return state
}

// together runs count calls at once, and ends the test if any fails.
func (f *fixture) together(count int, call func(i int) error) {
	f.Helper()
	errs := make(chan error, count)
	for i := range count {
		go func() { errs <- call(i) }()
	}
	for range count {
		if err := <-errs; err != nil {
			f.Error(err)
		}
	}
	if f.Failed() {
		f.FailNow()
	}
}

// settleMany is settle for count new threads at once.
func (f *fixture) settleMany(count int, change func(i int) bot.Change) {
	f.Helper()
	f.together(count, func(i int) error {
		receipt, err := f.store.Submit(f.Context(), f.filled(bot.Submission{Thread: numbered(i), ClaimUntil: at(leaseFor)}))
		if err != nil {
			return err
		}
		turn := change(i)
		turn.Version, turn.Now, turn.Consumed, turn.Release = 1, start, 1, bot.ReleaseNow
		_, err = f.store.Commit(f.Context(), receipt.Claimed.Lease, turn)
		return err
	})
}

// replica spreads numbered callers over the store and its peer.
func (f *fixture) replica(i int) bot.Store {
	if i%2 == 0 {
		return f.store.Store
	}
	return f.store.Peer
}

func entries(texts ...string) (list [][]byte) {
	for _, text := range texts {
		list = append(list, []byte(text))
	}
	return list
}

func inputs(firstSeq int64, texts ...string) (list []bot.Input) {
	for i, text := range texts {
		list = append(list, bot.Input{Seq: firstSeq + int64(i), Data: []byte(text)})
	}
	return list
}
