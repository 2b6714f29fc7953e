package eval

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/secret"
)

// Options say what the cases run against. All are required.
type Options struct {
	Settings bot.Settings
	Tools    *agent.Registry
	Secrets  *secret.Scrubber
	Models   []Model
	// Runs is how often each model gets each case, and Parallel how many runs go on at once.
	Runs, Parallel int
	// Finished gets each run as it ends, one at a time. An error stops the rest.
	Finished func(*Record) error
}

// Model is one of the models to compare.
type Model struct {
	Name string
	// Model stands in for every configured model, the specialists' too. Nil leaves them as they are.
	Model agent.Model
}

// Run gives every case to every model, and returns a Report for each model.
func Run(ctx context.Context, file *File, options Options) ([]*Report, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(options.Parallel)
	var (
		finishing sync.Mutex
		reports   []*Report
	)
	for _, model := range options.Models {
		report := newReport(model.Name, file)
		offers := &offers{settings: options.Settings, catalog: options.Tools.Catalog(), model: model.Model, made: map[offerKey]*agent.Offer{}}
		reports = append(reports, report)
		for _, c := range file.Cases {
			for run := 1; run <= options.Runs && ctx.Err() == nil; run++ {
				group.Go(func() error {
					record := &Record{Model: model.Name, Line: c.Line, Run: run, Prompt: c.Prompt, Calls: []Call{}}
					options.try(ctx, c, offers, record)
					if ctx.Err() != nil {
						return ctx.Err()
					}
					finishing.Lock()
					defer finishing.Unlock()
					report.add(c, record)
					return options.Finished(record)
				})
			}
		}
	}
	// The loops may have stopped early with no run in flight to say so.
	interrupted := ctx.Err()
	return reports, cmp.Or(group.Wait(), interrupted)
}

func (o *Options) try(ctx context.Context, c *Case, offers *offers, record *Record) {
	t := &trial{
		Options: o, record: record, channel: c.channel.name, talk: agent.Resume(&agent.State{}, nil, o.Settings.Limits),
		offer: func(specialist string) *agent.Offer { return offers.get(c.channel.name, specialist) },
	}
	began := time.Now()
	err := t.run(ctx)
	record.LatencyMS = time.Since(began).Milliseconds()
	if err != nil {
		record.Error = o.Secrets.Scrub(err.Error())
	}
	for _, e := range c.expectations {
		record.Checks = append(record.Checks, Check{e.name, err == nil && e.holds(record)})
	}
}

// offers makes each offer once, so that building a search index is not part of every run's latency.
type offers struct {
	settings bot.Settings
	catalog  *agent.Catalog
	model    agent.Model

	mu   sync.Mutex
	made map[offerKey]*agent.Offer
}

type offerKey struct{ channel, specialist string }

func (o *offers) get(channelID, specialist string) *agent.Offer {
	channel := o.settings.Channels[channelID]
	key := offerKey{channelID, cmp.Or(specialist, channel.FirstSpecialist)}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.made[key] == nil {
		offer := o.settings.Offer(o.catalog, channel.Profile, key.specialist)
		offer.Model = cmp.Or(o.model, offer.Model)
		o.made[key] = offer
	}
	return o.made[key]
}
