package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/doctor"
	"github.com/countersign/countersign/secret"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	var timeout time.Duration
	command := &cobra.Command{
		Use: "doctor", Short: "Check everything that the bot needs, and say how to fix what is wrong", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return errors.New("--timeout must be longer than 0, such as 30s")
			}
			opened := &parts{}
			defer opened.close()
			var findings []doctor.Finding
			flag := command.Flag("config")
			if loaded, err := config.Load(flag.Value.String(), flag.Changed, os.LookupEnv); err != nil {
				findings = doctor.Unloadable(err)
			} else {
				findings = doctor.Examine(command.Context(), loaded, opened, timeout)
			}
			if err := command.Context().Err(); err != nil {
				return err
			}
			for i, f := range findings {
				findings[i].Detail, findings[i].Fix = opened.secrets.Scrub(f.Detail), opened.secrets.Scrub(f.Fix)
			}
			return printFindings(command.OutOrStdout(), findings, asJSON)
		},
	}
	jsonFlag(command, &asJSON)
	command.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long each check may take")
	return command
}

func printFindings(out io.Writer, findings []doctor.Finding, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(out, findings...)
	} else {
		_, err = io.WriteString(out, doctor.Text(findings...))
	}
	if failed := len(doctor.Having(findings, doctor.Failed)); failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(findings))
	}
	return err
}

// parts is a doctor.Parts. Each part gets an app of its own, so that one failure stops no other.
type parts struct {
	secrets secret.Scrubber

	mu   sync.Mutex
	apps []*app
}

var discardLog = slog.New(slog.DiscardHandler)

func (p *parts) newApp(ctx context.Context, c *config.Config, log *slog.Logger) *app {
	p.secrets.Add(c.Secrets()...)
	a := &app{ctx: ctx, config: c, secrets: &p.secrets, log: log, tools: agent.NewRegistry()}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.apps = append(p.apps, a)
	return a
}

func (p *parts) close() {
	for _, a := range p.apps {
		a.close()
	}
}

func (p *parts) Policy(c *config.Config) (*policy.Policy, error) {
	a := p.newApp(context.Background(), c, discardLog)
	err := a.compileSettings()
	return a.settings.Policy, err
}

func (p *parts) TryStore(ctx context.Context, c *config.Config, log *slog.Logger) error {
	a := p.newApp(ctx, c, log)
	defer func() { a.close(); a.closers = nil }()
	if err := a.openStore(); err != nil {
		return err
	}
	_, _, err := a.store.Take(ctx, "doctor", 1000, time.Second, time.Now())
	return err
}

func (p *parts) Model(ctx context.Context, c *config.Config, endpoint config.Endpoint) (agent.Model, error) {
	alone := *c
	alone.Model = config.Model{Endpoint: endpoint}
	a := p.newApp(ctx, &alone, discardLog)
	err := a.openModels()
	return a.settings.Model, err
}

func (p *parts) Platform(ctx context.Context, c *config.Config, name string) (bot.Platform, error) {
	alone := *c
	if name == slack.Name {
		alone.Discord = config.Discord{}
	} else {
		alone.Slack = config.Slack{}
	}
	a := p.newApp(ctx, &alone, discardLog)
	if err := a.openPlatforms(); err != nil {
		return nil, err
	}
	return a.platforms[0], nil
}

func (p *parts) Catalog(ctx context.Context, c *config.Config, log *slog.Logger, platforms func() []bot.Platform) (*agent.Catalog, error) {
	a := p.newApp(ctx, c, log)
	_ = a.compileSettings() // Policy reports its mistakes
	if err := a.startServers(); err != nil {
		return nil, err
	}
	a.platforms = platforms()
	if err := a.offerBuiltins(); err != nil {
		return nil, err
	}
	_ = a.awaitServers() // the catalog shows which were too slow
	return a.tools.Catalog(), nil
}
