package storetest

import (
	"context"
	"time"

	"github.com/countersign/countersign/bot"
)

var signalTests = []func(*fixture){broadcastReachesEveryWatch, submitSignalsUnlessItClaims, releaseSignalsWhenTheThreadIsDue}

var signalDue = bot.Signal{Kind: bot.SignalDue}

// watch returns once a Watch has said that it is listening.
func (f *fixture) watch() <-chan bot.Signal {
	f.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	signals, ended := make(chan bot.Signal, 100), make(chan error)
	go func() { ended <- f.store.Watch(ctx, func(signal bot.Signal) { signals <- signal }) }()
	f.Cleanup(func() {
		cancel()
		f.must(<-ended)
	})
	equal(f, "first signal", f.nextSignal(signals), signalDue)
	return signals
}

func (f *fixture) nextSignal(signals <-chan bot.Signal) (signal bot.Signal) {
	f.Helper()
	select {
	case signal = <-signals:
	case <-time.After(patience):
		f.Fatal("no signal came")
	}
	return signal
}

// wantSignals checks what thread has signalled since the last check. An input for a thread that
// is leased ends the list: it comes from the same server, so it cannot overtake the others.
func (f *fixture) wantSignals(signals <-chan bot.Signal, lease bot.Lease, want ...bot.Signal) {
	f.Helper()
	f.submit(bot.Submission{Thread: lease.Thread})
	for _, signal := range append(want, bot.Signal{Kind: bot.SignalInput, Thread: lease.Thread}) {
		equal(f, "signal", f.nextSignal(signals), signal)
	}
}

func broadcastReachesEveryWatch(f *fixture) {
	watches := []<-chan bot.Signal{f.watch(), f.watch()}
	coolDown := bot.Signal{Kind: bot.SignalCoolDown, Route: "chat.postMessage", Until: at(time.Minute).UTC()}
	f.must(f.store.Broadcast(f.Context(), coolDown))
	for _, signals := range watches {
		equal(f, "signal", f.nextSignal(signals), coolDown)
	}
}

func submitSignalsUnlessItClaims(f *fixture) {
	signals := f.watch()
	f.wantSignals(signals, f.hold("slack:\"quoted\"/é:1").Lease)

	f.submit(bot.Submission{OnlyIfKnown: true})
	f.submit(bot.Submission{Key: "k"})
	f.submit(bot.Submission{Key: "k"})
	f.wantSignals(signals, f.claimOne(start).Lease, signalDue)
}

func releaseSignalsWhenTheThreadIsDue(f *fixture) {
	signals := f.watch()
	f.settle(thread, bot.Change{})
	f.settle(thread, bot.Change{Due: at(time.Millisecond)})
	held := f.hold(thread)
	f.wantSignals(signals, held.Lease)

	f.commit(held.Lease, bot.Change{Version: 3, Release: bot.ReleaseNow})
	held = f.claimOne(start)
	f.wantSignals(signals, held.Lease, signalDue)

	f.commit(held.Lease, bot.Change{Version: 4, Consumed: 5, Release: bot.ReleaseIfIdle, Due: start})
	f.wantSignals(signals, f.claimOne(start).Lease, signalDue)
}
