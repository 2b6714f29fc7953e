package main

import (
	"os"
	"os/signal"
	"reflect"
	"syscall"

	"github.com/countersign/countersign/config"
)

// reloadOnHangUp applies the configuration again at each SIGHUP, until the returned func is called.
func (a *app) reloadOnHangUp() (stop func()) {
	hangUps, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		defer close(done)
		for range hangUps {
			if err := a.reload(); err != nil {
				a.log.Error("the configuration was not reloaded, so the old one still runs", "error", err)
			} else {
				a.log.Info("reloaded the configuration")
			}
		}
	}()
	return func() {
		signal.Ignore(syscall.SIGHUP)
		signal.Stop(hangUps)
		close(hangUps)
		<-done
	}
}

// reload changes nothing until all of the new configuration has been checked.
func (a *app) reload() error {
	// A file that has gone missing must not read as one with no rules.
	loaded, err := config.Load(a.config.Path, true, os.LookupEnv)
	if err != nil {
		return err
	}
	a.secrets.Add(loaded.Secrets()...)
	next := &app{ctx: a.ctx, config: loaded, secrets: a.secrets, log: a.log, store: a.store, platforms: a.platforms, tools: a.tools}
	next.bot.Store(a.bot.Load())
	if err := steps(next.compileSettings, next.openModels); err != nil {
		return err
	}
	servers, err := a.serverConfigs(loaded)
	if err == nil {
		err = next.offerBuiltins()
	}
	if err != nil {
		return err
	}
	// A new server has no tools until it has connected, so they never meet the old rules.
	a.servers.Reload(servers)
	a.bot.Load().Reconfigure(next.settings)
	a.logLevel.Set(loaded.LogLevel)
	if !reflect.DeepEqual(fixedAtStart(a.config), fixedAtStart(loaded)) {
		a.log.Warn("changes to store, data_dir, listen, public_url, secret_key, workers, retention, slack and discord need a restart")
	}
	return nil
}

func fixedAtStart(c *config.Config) config.Config {
	return config.Config{
		Store: c.Store, DataDir: c.DataDir, Listen: c.Listen, PublicURL: c.PublicURL, SecretKey: c.SecretKey,
		Workers: c.Workers, Retention: c.Retention, Slack: c.Slack, Discord: c.Discord,
	}
}
