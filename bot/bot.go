// Package bot runs threads. It stores what platforms hand it, gives each thread to one worker at a
// time, drives the agent, collects approvals and delivers the answers.
package bot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/secret"
)

// Options are a Bot's parts. All are required, except where a default is given.
type Options struct {
	Store     Store
	Platforms []Platform
	Tools     *agent.Registry
	Settings  Settings
	Secrets   *secret.Scrubber
	Log       *slog.Logger
	// Observer may be nil.
	Observer Observer
	// Replica, if set, is the name under which this process reports its Health.
	Replica string
	// Workers bounds the model and tool calls in flight.
	Workers int
	// Retention is how long an idle thread is kept. 0 is for ever.
	Retention time.Duration
	// Lease is how long a dead replica's threads wait for another. The default is 7 s.
	Lease time.Duration
	// Drain is how long running work may take to finish at shutdown. The default is 25 s.
	Drain time.Duration
}

// Settings say how the bot behaves.
type Settings struct {
	agent.Setup
	Limits agent.Limits
	// TurnsPerMinute bounds each person's messages. 0 is no limit.
	TurnsPerMinute int
	Policy         *policy.Policy
	Access         Access
	Spending       Spending
	Shortcuts      []Shortcut
	// Schedules need an Owner, a Place with its channel, a Cron and a Prompt.
	Schedules []Schedule
	// Channels are keyed by Place.ChannelID.
	Channels map[string]Channel
}

// Access says who may talk to the bot, by group names and principals. Deny wins. With no Allow,
// each platform's default holds.
type Access struct{ Allow, Deny []string }

// Channel is what one channel does differently.
type Channel struct {
	agent.Profile
	// FirstSpecialist, if set, replaces the Setup's.
	FirstSpecialist string
}

// Bot is one replica.
type Bot struct {
	options   Options
	store     Store
	log       *slog.Logger
	settings  atomic.Pointer[Settings]
	platforms map[string]*platform
	directory *directory
	coolDowns coolDowns
	offers    offers
	// draftsSpent maps a draftBudget to when it has room again.
	draftsSpent  sync.Map
	unrecorded   unrecorded
	reconfigured chan struct{}
	started      time.Time

	pool         pool
	busyWhispers errgroup.Group
	// claimNow wakes the claimer, and storeHealthy is what it last found.
	claimNow     chan struct{}
	storeHealthy atomic.Bool

	// renewed is when the last round of renewals that succeeded began.
	renewed atomic.Pointer[time.Time]

	// Shutdown has three steps: draining is closed, then work ends, then life does.
	draining         chan struct{}
	work, life       context.Context
	endWork, endLife context.CancelFunc
	// running counts sessions and their effects.
	running sync.WaitGroup

	mu       sync.Mutex
	sessions map[ThreadID]*session
}

// platform is a Platform with its Traits read once.
type platform struct {
	Platform
	traits Traits
}

// New makes a Bot that does nothing until Run.
func New(options Options) *Bot {
	if options.Lease == 0 {
		options.Lease = 7 * time.Second
	}
	if options.Observer == nil {
		options.Observer = noObserver{}
	}
	if options.Drain == 0 {
		options.Drain = 25 * time.Second
	}
	b := &Bot{
		options: options, store: options.Store, log: options.Log, started: time.Now(),
		platforms:    map[string]*platform{},
		pool:         pool{size: options.Workers},
		claimNow:     make(chan struct{}, 1),
		reconfigured: make(chan struct{}, 1),
		draining:     make(chan struct{}),
		sessions:     map[ThreadID]*session{},
	}
	for _, p := range options.Platforms {
		b.platforms[p.Traits().Name] = &platform{p, p.Traits()}
	}
	b.directory = &directory{platforms: b.platforms}
	b.settings.Store(&options.Settings)
	b.busyWhispers.SetLimit(8)
	b.life, b.endLife = context.WithCancel(context.Background())
	b.work, b.endWork = context.WithCancel(b.life) //nolint:gosec // Run ends it
	return b
}

// Run serves until ctx ends or a platform stops. Then it lets running work finish and hands the
// rest back to the store.
func (b *Bot) Run(ctx context.Context) error {
	b.renewed.Store(new(time.Now()))
	var upkeep sync.WaitGroup
	upkeep.Go(b.watchSignals)
	upkeep.Go(b.renewLeases)
	upkeep.Go(b.keepRecordingUsage)

	ctx, stopIntake := context.WithCancel(ctx)
	defer stopIntake()
	var intake errgroup.Group
	intake.Go(func() error { b.claimThreads(ctx); return nil })
	intake.Go(func() error { b.sweep(ctx); return nil })
	intake.Go(func() error { b.reportHealth(ctx); return nil })
	intake.Go(func() error { b.keepSchedulesInSync(ctx); return nil })
	for name, p := range b.platforms {
		intake.Go(func() error {
			defer stopIntake()
			if err := p.Run(ctx, receiver{b}); err != nil && !errors.Is(err, context.Canceled) {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	<-ctx.Done()
	close(b.draining)
	stopWork := time.AfterFunc(b.options.Drain, b.endWork)
	defer stopWork.Stop()
	giveUp := time.AfterFunc(b.options.Drain+handBackTime, b.endLife)
	defer giveUp.Stop()

	err := intake.Wait()
	b.running.Wait()
	_ = b.busyWhispers.Wait() // none fails
	b.recordUsage(b.life)
	b.endLife()
	upkeep.Wait()
	return err
}

// Reconfigure applies new settings to everything that starts from now on.
func (b *Bot) Reconfigure(settings Settings) {
	b.settings.Store(&settings)
	nudge(b.reconfigured)
}

// handBackTime is how long interrupted threads get to record where they stood.
const handBackTime = 3 * time.Second

// Ready says why the bot cannot serve, or returns nil.
func (b *Bot) Ready() error {
	if b.isDraining() {
		return errors.New("shutting down")
	}
	for name, p := range b.platforms {
		if !p.Connected() {
			return fmt.Errorf("%s is not connected", name)
		}
	}
	if !b.storeHealthy.Load() {
		return errors.New("the store does not answer")
	}
	return nil
}

func (b *Bot) isDraining() bool {
	select {
	case <-b.draining:
		return true
	default:
		return false
	}
}

// nudge sends on a channel of capacity one without waiting.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// pause waits, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// backoff doubles from a quarter of a second to about a minute.
func backoff(failures int) time.Duration { return 250 * time.Millisecond << min(failures, 8) }
