package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/bot"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the bot on Slack and Discord", Args: cobra.NoArgs,
		RunE: withApp(func(a *app, _ *cobra.Command) error {
			a.logLevel.Set(a.config.LogLevel)
			err := steps(a.compileSettings, a.config.CheckPlatforms, a.openModels, a.openStore, a.startServers, a.openPlatforms)
			if err != nil {
				return err
			}
			observer, metrics, err := a.openTelemetry()
			if err != nil {
				return err
			}
			options := a.botOptions()
			host, _ := os.Hostname() // the number alone will do
			options.Observer, options.Replica = observer, fmt.Sprintf("%s/%d", host, os.Getpid())
			b := a.newBot(options)
			if err := steps(a.offerBuiltins, func() error { return a.listen(a.routes(b, metrics(b))) }); err != nil {
				return err
			}
			defer a.reloadOnHangUp()()
			go a.announceReady(b)
			defer context.AfterFunc(a.ctx, func() { a.log.Info("shutting down; running work may finish first") })()
			return b.Run(a.ctx)
		}),
	}
}

// routes serves the health checks and metrics, and Slack's events if they come over HTTP.
func (a *app) routes(b *bot.Bot, metrics http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := b.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	for _, platform := range a.platforms {
		if s, ok := platform.(*slack.Platform); ok && a.config.Slack.AppToken == "" {
			mux.Handle("POST /slack/events", s.Handler())
		}
	}
	return mux
}

// listen adds the sign-in pages, and serves.
func (a *app) listen(mux *http.ServeMux) error {
	mux.Handle("/oauth/", a.servers.Handler())
	listener, err := new(net.ListenConfig).Listen(a.ctx, "tcp", a.config.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with listen: or COUNTERSIGN_LISTEN", err)
	}
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	a.closers = append(a.closers, func() { _ = server.Close() })
	a.listening.Store(new(listener.Addr().String()))
	a.log.Info("listening", "address", listener.Addr())
	return nil
}

func (a *app) announceReady(b *bot.Bot) {
	for a.ctx.Err() == nil && b.Ready() != nil {
		time.Sleep(10 * time.Millisecond)
	}
	if a.awaitServers() == nil {
		a.log.Info("ready", "tools", len(a.tools.Catalog().Tools))
	}
}
