package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/adapters/discord"
	"github.com/countersign/countersign/adapters/mcp"
	"github.com/countersign/countersign/adapters/redis"
	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/secret"
)

// app is the configuration, and the parts that a command has opened from it.
type app struct {
	ctx      context.Context
	config   *config.Config
	secrets  *secret.Scrubber
	log      *slog.Logger
	logLevel slog.LevelVar

	settings   bot.Settings
	modelNamed func(name string) agent.Model
	store      store
	platforms  []bot.Platform
	tools      *agent.Registry
	servers    *mcp.Host
	// listening is the address of the HTTP server, once there is one.
	listening atomic.Pointer[string]
	// bot is set once one is about to run.
	bot     atomic.Pointer[bot.Bot]
	closers []func()
}

type store interface {
	bot.Store
	backup.Store
	Close() error
}

// withApp makes a command's RunE. Until the command says otherwise, only problems are logged.
func withApp(run func(*app, *cobra.Command) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		flag := command.Flag("config")
		loaded, err := config.Load(flag.Value.String(), flag.Changed, os.LookupEnv)
		if err != nil {
			return err
		}
		a := &app{ctx: command.Context(), config: loaded, secrets: &secret.Scrubber{}, tools: agent.NewRegistry()}
		a.secrets.Add(loaded.Secrets()...)
		if loaded.LogLevel > slog.LevelDebug {
			a.logLevel.Set(max(loaded.LogLevel, slog.LevelWarn))
		} else {
			a.logLevel.Set(loaded.LogLevel)
		}
		a.log = slog.New(bot.NameThreads(slog.NewTextHandler(a.secrets.Writer(command.ErrOrStderr()), &slog.HandlerOptions{Level: &a.logLevel})))
		defer a.close()
		if err := run(a, command); err != nil {
			return errors.New(a.secrets.Scrub(err.Error()))
		}
		return nil
	}
}

func (a *app) close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

// steps runs each in turn, up to the first that fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) sqlitePath() string { return filepath.Join(a.config.DataDir, "countersign.db") }

func (a *app) openStore() (err error) {
	if a.store != nil {
		return nil
	}
	var store store
	if a.config.Store != "" {
		store, err = redis.Open(a.ctx, a.config.Store, a.log)
	} else {
		store, err = sqlite.Open(a.ctx, a.sqlitePath())
	}
	if err != nil {
		return err
	}
	a.store = store
	a.closers = append(a.closers, func() {
		if err := store.Close(); err != nil {
			a.log.Error("cannot close the store", "error", err)
		}
	})
	return nil
}

// openExistingStore is for reports. An empty one from the wrong folder would read as "nothing happened".
func (a *app) openExistingStore() error {
	if _, err := os.Stat(a.sqlitePath()); a.config.Store == "" && errors.Is(err, os.ErrNotExist) {
		return errors.New("there is no store at " + a.sqlitePath() + "; run this where the bot runs, or name its file with --config")
	}
	return a.openStore()
}

// openPlatforms signs in to the configured chat platforms, without listening to them yet.
func (a *app) openPlatforms() error {
	if c := a.config.Slack; c.Configured() {
		platform, err := slack.New(a.ctx, slack.Options{
			BotToken: c.BotToken, AppToken: c.AppToken, SigningSecret: c.SigningSecret, APIURL: c.APIURL, Log: a.log,
		})
		if err != nil {
			return err
		}
		a.platforms, a.closers = append(a.platforms, platform), append(a.closers, platform.Close)
	}
	if c := a.config.Discord; c.Configured() {
		platform, err := discord.New(a.ctx, discord.Options{Token: c.Token, Guilds: c.Guilds, APIURL: c.APIURL, Shared: a.store, Log: a.log})
		if err != nil {
			return err
		}
		a.platforms = append(a.platforms, platform)
	}
	return nil
}

// newBot makes the bot that this command runs.
func (a *app) newBot(options bot.Options) *bot.Bot {
	a.bot.Store(bot.New(options))
	return a.bot.Load()
}

func (a *app) botOptions() bot.Options {
	return bot.Options{
		Store: a.store, Platforms: a.platforms, Tools: a.tools, Settings: a.settings, Secrets: a.secrets, Log: a.log,
		Workers: a.config.Workers, Retention: a.config.Retention.Threads,
	}
}
