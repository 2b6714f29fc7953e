//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/cmd/chaos/link"
)

// lease is how long the bot keeps a silent replica's threads for it.
const lease = 7 * time.Second

func (w *world) processFaults(deploys bool) []fault {
	kill := fault{"kill -9", func(ctx context.Context, dice *rand.Rand) error {
		return pick(dice, w.fleet.replicas[1:]).restart(ctx, os.Kill)
	}}
	freeze := fault{"SIGSTOP past the lease", func(ctx context.Context, dice *rand.Rand) error {
		process := pick(dice, w.fleet.replicas).process.Load()
		process.Signal(syscall.SIGSTOP)
		pause(ctx, lease+between(dice, 1500, 3000))
		process.Signal(syscall.SIGCONT)
		return nil
	}}
	if !deploys {
		return []fault{kill, kill, freeze}
	}
	return []fault{kill, freeze, {"rolling SIGTERM restart of all three", func(ctx context.Context, dice *rand.Rand) error {
		for _, r := range shuffled(dice, w.fleet.replicas) {
			if err := r.restart(ctx, syscall.SIGTERM); err != nil {
				return err
			}
		}
		return nil
	}}}
}

// injection is a fault that has been set in a fake platform.
type injection interface {
	Struck() <-chan struct{}
	Release()
}

func injected(kind string, inject func() injection) fault {
	return fault{kind, func(ctx context.Context, _ *rand.Rand) error {
		set := inject()
		defer set.Release()
		pause(ctx, time.Second)
		select {
		case <-set.Struck():
			return nil
		default:
			return errMissed
		}
	}}
}

func (w *world) platformFaults() []fault {
	const times = 5
	onSlack := func(kind string, f slacktest.Fault, methods ...string) fault {
		f.Times = times
		return injected(kind, func() injection { return w.slack.Inject(f, methods...) })
	}
	onDiscord := func(kind string, f discordtest.Fault, routes ...discordtest.Route) fault {
		f.Times = times
		return injected(kind, func() injection { return w.discord.Inject(f, routes...) })
	}
	const lostPost, lostEdit, refused = "platform loses replies to posts", "platform loses replies to edits", "platform answers 429 or 503"
	return []fault{
		onSlack(lostPost, slacktest.Fault{Status: http.StatusBadGateway, AfterEffect: true}, slacktest.PostMethods...),
		onSlack(lostEdit, slacktest.Fault{Status: http.StatusBadGateway, AfterEffect: true}, slacktest.EditMethods...),
		onSlack(refused, slacktest.Fault{RetryAfter: time.Second}, slacktest.PostMethods...),
		onDiscord(lostPost, discordtest.Fault{AfterEffect: true}, discordtest.CreateMessage),
		onDiscord(lostEdit, discordtest.Fault{AfterEffect: true}, discordtest.EditMessage),
		onDiscord(refused, discordtest.Fault{Status: http.StatusServiceUnavailable}, discordtest.CreateMessage, discordtest.EditMessage),
		{"platform drops its sockets", func(_ context.Context, dice *rand.Rand) error {
			pick(dice, []func(){w.slack.DropSockets, w.discord.DropSockets})()
			return nil
		}},
	}
}

func (w *world) serviceFaults() []fault {
	return []fault{
		w.model.overloaded.fault("model answers 503"),
		w.model.refusing.fault("model answers 400"),
		w.model.breaking.fault("model breaks off its stream"),
		w.model.crashingChild.fault("stdio server crashes"),
		w.shop.failing.fault("tool reports errors"),
		onLink("link to the tool server is cut", (*link.Link).Cut, 200, 600, w.toolLink),
		onLink("tool server's replies are lost", func(l *link.Link) { l.LoseReplies(3) }, 800, 1200, w.toolLink),
		onLink("link to a platform, the model or the tools is slow", slow, 1000, 2000, w.httpLinks...),
	}
}

func slow(l *link.Link) { l.Slow(150 * time.Millisecond) }

// onLink spoils one of the links for a while.
func onLink(kind string, spoil func(*link.Link), leastMillis, mostMillis int, links ...*link.Link) fault {
	return fault{kind, func(ctx context.Context, dice *rand.Rand) error {
		l := pick(dice, links)
		spoil(l)
		pause(ctx, between(dice, leastMillis, mostMillis))
		l.Mend()
		return nil
	}}
}

// trigger makes the next few requests to a fake go wrong.
type trigger struct{ left atomic.Int64 }

func (t *trigger) fires() bool { return t.left.Add(-1) >= 0 }

func (t *trigger) fault(kind string) fault {
	const times = 8
	return fault{kind, func(ctx context.Context, _ *rand.Rand) error {
		t.left.Store(times)
		for tries := 0; tries < 3 && t.left.Load() == times; tries++ {
			pause(ctx, time.Second)
		}
		if t.left.Swap(0) == times {
			return errMissed
		}
		return nil
	}}
}
