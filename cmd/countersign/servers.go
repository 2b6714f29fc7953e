package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/adapters/mcp"
	"github.com/countersign/countersign/adapters/outreach"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
)

// startServers starts the MCP servers, which connect in the background.
func (a *app) startServers() error {
	if usesSignIn(a.config) {
		if err := a.openStore(); err != nil {
			return err
		}
	}
	servers, err := a.serverConfigs(a.config)
	if err != nil {
		return err
	}
	a.servers = mcp.Start(a.tools, servers, mcp.Options{
		Log: a.log, Secrets: a.secrets, Store: a.store, Key: a.secretKey, PublicURL: a.publicURL, OnSignedIn: a.onSignedIn,
	})
	a.closers = append(a.closers, a.servers.Close)
	return nil
}

func (a *app) serverConfigs(c *config.Config) (servers []mcp.ServerConfig, err error) {
	for _, s := range c.Servers {
		server := mcp.ServerConfig{
			Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir, URL: s.URL, Headers: s.Headers,
			Transport: mcp.Transport(s.Type), TrustHints: s.TrustHints, Timeout: s.Timeout,
			AllowTools: s.AllowTools, DenyTools: s.DenyTools, MaxConcurrent: s.MaxConcurrent, Auth: mcp.Auth(s.Auth), OAuth: mcp.OAuth(s.OAuth),
			Limits: mcp.Limits{MemoryBytes: int64(s.Limits.MemoryMB) << 20, CPUTime: s.Limits.CPUTime, OpenFiles: s.Limits.OpenFiles},
		}
		if err := server.Validate(); err != nil {
			return nil, fmt.Errorf("%s: mcpServers.%s: %w", c.Path, s.Name, err)
		}
		servers = append(servers, server)
	}
	if usesSignIn(c) {
		_, err = a.secretKey()
	}
	return servers, err
}

// offerBuiltins follows compileSettings, openStore and openPlatforms.
func (a *app) offerBuiltins() error {
	options := outreach.Options{
		Platforms: a.platforms, Shared: a.store, Accounts: a.settings.Policy.Accounts,
		Contacts: map[string]outreach.Contact{}, SMTP: outreach.SMTP(a.config.SMTP),
	}
	for name, contact := range a.config.Contacts {
		options.Contacts[name] = outreach.Contact(contact)
	}
	if err := options.Validate(); err != nil {
		return fmt.Errorf("%s: %w", a.config.Path, err)
	}
	builtin := outreach.New(options)
	// A schedule needs a platform on which the bot can post by itself, later.
	if slices.ContainsFunc(a.platforms, func(p bot.Platform) bool { _, ok := p.(bot.AddressBook); return ok }) {
		builtin.Tools = append(builtin.Tools, cmp.Or(a.bot.Load(), bot.New(a.botOptions())).ScheduleTool())
	}
	return a.tools.Set(builtin)
}

// awaitServers waits until each server has connected or failed once, or for half a minute.
func (a *app) awaitServers() error {
	ctx, cancel := context.WithTimeout(a.ctx, 30*time.Second)
	defer cancel()
	for catalog := a.tools.Catalog(); catalog.Any(agent.ServerConnecting) && ctx.Err() == nil; catalog = a.tools.Catalog() {
		select {
		case <-catalog.Replaced():
		case <-ctx.Done():
		}
	}
	return a.ctx.Err()
}
