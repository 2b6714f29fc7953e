package storetest

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/bot"
)

var submitTests = []func(*fixture){
	submitQueuesInputsInOrder, submitClaimsInTheSameStep, submitLeavesALiveLeaseAlone, submitTakesOverAnExpiredLease,
	submitBringsATimerForward, submitNeverPutsADueThreadBack, duplicatesAreDroppedWithinTheWindow,
	keysBelongToOneThread, submitNeedsAKey, onlyIfKnownForgetsWhatItDrops, cancelledSubmitWritesNothing,
}

func submitQueuesInputsInOrder(f *fixture) {
	for _, text := range []string{"a", "b", "c"} {
		equal(f, "receipt", f.submit(bot.Submission{Data: []byte(text)}), bot.Receipt{Accepted: true})
	}
	got := f.claimOne(start)
	equal(f, "thread", got, bot.Thread{Lease: bot.Lease{Thread: thread, Fence: got.Lease.Fence}, Inbox: inputs(1, "a", "b", "c")})
	equal(f, "state is nil", got.State == nil && f.peek(thread) == nil, true)
}

func submitClaimsInTheSameStep(f *fixture) {
	f.settle(thread, bot.Change{State: []byte("state"), Append: entries("x", "y")})
	f.submit(bot.Submission{Data: []byte("waiting")})
	got := f.hold(thread)
	equal(f, "thread", got, bot.Thread{
		Lease: got.Lease, Version: 1, State: []byte("state"), Transcript: entries("x", "y"), Inbox: inputs(2, "waiting", "first"),
	})
	equal(f, "next", f.claimNone(start), at(leaseFor))
}

func submitLeavesALiveLeaseAlone(f *fixture) {
	held := f.hold(thread)
	justBefore := at(leaseFor - time.Millisecond)
	receipt := f.submit(bot.Submission{Data: []byte("second"), Now: justBefore, ClaimUntil: at(time.Hour)})
	equal(f, "receipt", receipt, bot.Receipt{Accepted: true})
	equal(f, "next", f.claimNone(justBefore), at(leaseFor))
	equal(f, "inbox", f.inbox(held.Lease, 0), inputs(1, "first", "second"))
	equal(f, "inbox after 1", f.inbox(held.Lease, 1), inputs(2, "second"))
	equal(f, "inbox after 2", f.inbox(held.Lease, 2), nil)
	equal(f, "inbox after 9", f.inbox(held.Lease, 9), nil)
}

func submitTakesOverAnExpiredLease(f *fixture) {
	old := f.hold(thread)
	got := f.submit(bot.Submission{Data: []byte("second"), Now: at(leaseFor), ClaimUntil: at(time.Hour)}).Claimed
	equal(f, "claimed", got != nil, true)
	equal(f, "thread", *got, bot.Thread{Lease: got.Lease, Failures: 1, Inbox: inputs(1, "first", "second")})
	f.wantLost(old.Lease, 1)
}

func submitBringsATimerForward(f *fixture) {
	f.settle(thread, bot.Change{Due: at(time.Hour)})
	f.submit(bot.Submission{Now: at(time.Minute)})
	f.claimOne(at(time.Minute))
}

func submitNeverPutsADueThreadBack(f *fixture) {
	f.submit(bot.Submission{})
	f.submit(bot.Submission{Now: at(time.Minute)})
	f.claimOne(start)
}

func duplicatesAreDroppedWithinTheWindow(f *fixture) {
	f.submit(bot.Submission{Key: "k", Data: []byte("a")})
	for _, now := range []time.Time{start, at(-time.Second), at(bot.DedupeWindow - time.Millisecond)} {
		equal(f, "duplicate", f.submit(bot.Submission{Key: "k", Now: now, ClaimUntil: now.Add(leaseFor)}), bot.Receipt{})
	}
	later := at(bot.DedupeWindow)
	equal(f, "accepted after the window", f.submit(bot.Submission{Key: "k", Data: []byte("b"), Now: later}).Accepted, true)
	equal(f, "accepted in the new window", f.submit(bot.Submission{Key: "k", Now: later}).Accepted, false)
	equal(f, "inbox", f.claimOne(later).Inbox, inputs(1, "a", "b"))
}

func keysBelongToOneThread(f *fixture) {
	for i := range 100 {
		for _, submission := range []bot.Submission{{Thread: numbered(i), Key: "b:c"}, {Thread: numbered(i) + ":b", Key: "c"}} {
			equal(f, "accepted", f.submit(submission).Accepted, true)
		}
	}
}

func submitNeedsAKey(f *fixture) {
	_, err := f.store.Submit(f.Context(), bot.Submission{Thread: thread, Now: start})
	equal(f, "refused", err != nil, true)
	f.claimNone(start)
}

func onlyIfKnownForgetsWhatItDrops(f *fixture) {
	reply := bot.Submission{Key: "k", Data: []byte("reply"), OnlyIfKnown: true, ClaimUntil: at(leaseFor)}
	equal(f, "receipt", f.submit(reply), bot.Receipt{})
	equal(f, "next", f.claimNone(start), time.Time{})
	held := f.hold(thread)
	equal(f, "accepted once the thread exists", f.submit(reply).Accepted, true)
	equal(f, "inbox", f.inbox(held.Lease, 0), inputs(1, "first", "reply"))
}

func cancelledSubmitWritesNothing(f *fixture) {
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	_, err := f.store.Submit(ctx, f.filled(bot.Submission{}))
	equal(f, "cancelled", errors.Is(err, context.Canceled), true)
	f.claimNone(start)
}
