package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/bot"
)

var commitTests = []func(*fixture){
	commitConsumesInputs, commitRefusesAVersionOutOfTurn, aRepeatedCommitWritesNothingTwice, aRepeatedReleaseSucceeds,
	releaseIfIdleKeepsABusyThread, releaseNowLeavesABusyThreadDue, transcriptLoadsFromItsStart,
	bytesAndNamesAreOpaque, longListsFitInOneStep,
}

func commitConsumesInputs(f *fixture) {
	held := f.hold(thread)
	f.submit(bot.Submission{Data: []byte("b")})
	f.submit(bot.Submission{Data: []byte("c")})
	got := f.commit(held.Lease, bot.Change{Version: 1, State: []byte("one"), Consumed: 2, Due: start, Durable: true})
	equal(f, "committed", got, bot.Committed{Inbox: inputs(3, "c")})
	equal(f, "state", string(f.peek(thread)), "one")
	equal(f, "inbox", f.inbox(held.Lease, 0), inputs(3, "c"))
	equal(f, "a kept lease ignores Due", f.claimNone(start), at(leaseFor))
	equal(f, "consuming less", f.commit(held.Lease, bot.Change{Version: 2}).Inbox, inputs(3, "c"))
	equal(f, "a nil state stays nil", f.peek(thread) == nil, true)
	equal(f, "consuming too much", f.commit(held.Lease, bot.Change{Version: 3, Consumed: 99}).Inbox, nil)
	f.submit(bot.Submission{Data: []byte("d")})
	equal(f, "inbox", f.inbox(held.Lease, 0), inputs(4, "d"))
}

func commitRefusesAVersionOutOfTurn(f *fixture) {
	held := f.hold(thread)
	refuse := func(version int64) {
		_, err := f.store.Commit(f.Context(), held.Lease, bot.Change{
			Version: version, Now: start, State: []byte("wrong"), Audit: auditRows(start, "wrong"),
		})
		equal(f, fmt.Sprintf("version %d refused: %v", version, err), err != nil && !errors.Is(err, bot.ErrLeaseLost), true)
	}
	refuse(0)
	refuse(2)
	f.commit(held.Lease, bot.Change{Version: 1})
	f.commit(held.Lease, bot.Change{Version: 2, State: []byte("right")})
	refuse(1)
	equal(f, "state", string(f.peek(thread)), "right")
	equal(f, "audit rows", len(slices.Concat(f.chains()...)), 0)
}

func aRepeatedCommitWritesNothingTwice(f *fixture) {
	held := f.hold(thread)
	change := bot.Change{Version: 1, Consumed: 1, Append: entries("x"), Audit: auditRows(start, "row"), Durable: true}
	f.commit(held.Lease, change)
	f.submit(bot.Submission{Data: []byte("b")})
	equal(f, "repeat", f.commit(held.Lease, change), bot.Committed{Inbox: inputs(2, "b")})
	equal(f, "transcript", f.claimOne(at(leaseFor)).Transcript, entries("x"))
	equal(f, "audit rows", len(slices.Concat(f.chains()...)), 1)
}

func aRepeatedReleaseSucceeds(f *fixture) {
	held := f.hold(thread)
	change := bot.Change{Version: 1, Consumed: 1, Append: entries("x"), Audit: auditRows(start, "row"), Release: bot.ReleaseIfIdle}
	released := bot.Committed{Released: true}
	equal(f, "release", f.commit(held.Lease, change), released)
	equal(f, "repeat", f.commit(held.Lease, change), released)
	f.wantLost(held.Lease, 2)

	f.submit(bot.Submission{Data: []byte("b")})
	equal(f, "repeat after an input", f.commit(held.Lease, change), released)
	next := f.claimOne(start)
	equal(f, "repeat after a claim", f.commit(held.Lease, change), released)
	equal(f, "transcript", next.Transcript, entries("x"))
	equal(f, "the new holder's inbox", f.inbox(next.Lease, 0), inputs(2, "b"))
	equal(f, "audit rows", len(slices.Concat(f.chains()...)), 1)

	f.commit(next.Lease, bot.Change{Version: 2})
	f.wantLost(held.Lease, 2)
}

func releaseIfIdleKeepsABusyThread(f *fixture) {
	held := f.hold(thread)
	f.submit(bot.Submission{Data: []byte("b")})
	got := f.commit(held.Lease, bot.Change{Version: 1, Consumed: 1, Release: bot.ReleaseIfIdle})
	equal(f, "busy", got, bot.Committed{Inbox: inputs(2, "b")})
	f.claimNone(start)
	got = f.commit(held.Lease, bot.Change{Version: 2, Consumed: 2, Release: bot.ReleaseIfIdle})
	equal(f, "idle", got, bot.Committed{Released: true})
	equal(f, "next", f.claimNone(at(time.Hour)), time.Time{})
}

func releaseNowLeavesABusyThreadDue(f *fixture) {
	held := f.hold(thread)
	got := f.commit(held.Lease, bot.Change{Version: 1, Release: bot.ReleaseNow, Due: at(time.Hour)})
	equal(f, "committed", got, bot.Committed{Released: true})
	equal(f, "inbox", f.claimOne(start).Inbox, inputs(1, "first"))
}

func transcriptLoadsFromItsStart(f *fixture) {
	held := f.hold(thread)
	for _, step := range []struct {
		change bot.Change
		want   [][]byte
	}{
		{bot.Change{Append: entries("a", "b")}, entries("a", "b")},
		{bot.Change{Append: entries("c", "d"), TranscriptStart: 3}, entries("d")},
		{bot.Change{TranscriptStart: 4}, nil},
		{bot.Change{TranscriptStart: 1}, entries("b", "c", "d")},
		{bot.Change{EraseTranscript: true, Append: entries("x", "y"), TranscriptStart: 1}, entries("y")},
		{bot.Change{Append: entries("z")}, entries("x", "y", "z")},
		{bot.Change{EraseTranscript: true}, nil},
	} {
		step.change.Version, step.change.Release = held.Version+1, bot.ReleaseNow
		f.commit(held.Lease, step.change)
		held = f.claimOne(start)
		equal(f, fmt.Sprint("transcript at version ", held.Version), held.Transcript, step.want)
	}
}

func bytesAndNamesAreOpaque(f *fixture) {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	const odd = "{a} \"b\"\r\n\x00'é*%"
	id := bot.ThreadID("slack:" + odd)
	values := [][]byte{everyByte, {}, []byte("007"), bytes.Repeat(everyByte, 4096)}
	for i, value := range values {
		f.submit(bot.Submission{Thread: id, Key: odd + strconv.Itoa(i), Data: value})
	}
	f.commit(f.claimOne(start).Lease, bot.Change{
		Version: 1, State: everyByte, Append: values, Tag: []string{odd}, Release: bot.ReleaseNow,
		Audit: []bot.AuditRow{{At: start, Data: everyByte}, {At: start}},
	})
	got := f.claimOne(start)
	equal(f, "name", got.Lease.Thread, id)
	equal(f, "state", got.State, everyByte)
	equal(f, "transcript is whole", slices.EqualFunc(got.Transcript, values, bytes.Equal), true)
	equal(f, "inbox is whole", slices.EqualFunc(got.Inbox, values, func(input bot.Input, value []byte) bool {
		return bytes.Equal(input.Data, value)
	}), true)
	equal(f, "tagged", f.tagged(odd), []string{string(everyByte)})
	equal(f, "audit row", slices.Concat(f.chains()...)[0].Data, everyByte)
}

// Lua refuses to unpack about 8,000 values.
func longListsFitInOneStep(f *fixture) {
	const count, senders = 8200, 100
	f.together(senders, func(int) error {
		for range count / senders {
			if _, err := f.store.Submit(f.Context(), f.filled(bot.Submission{Data: []byte("input")})); err != nil {
				return err
			}
		}
		return nil
	})
	held := f.claimOne(start)
	equal(f, "inbox", held.Inbox, inputs(1, slices.Repeat([]string{"input"}, count)...))

	var transcript [][]byte
	for i := range count {
		transcript = append(transcript, []byte(strconv.Itoa(i)))
	}
	got := f.commit(held.Lease, bot.Change{Version: 1, Consumed: count - 1, Append: transcript})
	equal(f, "inbox", got.Inbox, inputs(count, "input"))
	equal(f, "transcript", f.claimOne(at(leaseFor)).Transcript, transcript)
}
