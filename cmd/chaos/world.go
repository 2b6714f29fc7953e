//go:build linux

package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/cmd/chaos/check"
	"github.com/countersign/countersign/cmd/chaos/link"
	"github.com/countersign/countersign/internal/rig"
)

// secret is the shop's key. It is spelt so that no encoding on the way changes it.
const secret = "chaosShopKey7f3a9c1e5b" //nolint:gosec // opens nothing

// slackSpeed brings Slack's late retries, after one minute and after five, inside the run.
const slackSpeed = 12

const configFormat = `
limits: {turns_per_minute: 0}
mcpServers:
  shop: {url: %q, headers: {Authorization: "Bearer ${SHOP_KEY}"}}
  local: {command: %q, args: [%q, %q]}
groups:
  finance: [%q, %q]
rules:
  - {tool: shop.refund, when: args.amount <= %[7]d, action: allow}
  - {tool: shop.refund, when: args.amount > %[7]d, action: ask, approvers: [finance]}
  - {tool: shop.refund, when: args.amount > %[8]d, action: ask, approvers: [finance], quorum: 2}
`

// world is everything around the bot. All of it is on loopback.
type world struct {
	options
	dir string

	platforms []*platform
	slack     *rig.Slack
	discord   *rig.Discord
	model     model
	shop      shop
	tools     *mcptest.Server
	fleet     fleet

	modelLink, toolLink *link.Link
	httpLinks           []*link.Link
	// outages are the store's faults that every replica feels, and linkFaults those of the way to it.
	outages, linkFaults []fault
	closers             []func()
}

// platform is a fake with people on it.
type platform struct {
	rig.Chat
	link                       *link.Link
	channels, staff, approvers []string
	finance                    string
}

func (w *world) open(ctx context.Context) (err error) {
	env := []string{"OPENAI_API_KEY=sk-chaos-model", "OPENAI_MODEL=fake", "COUNTERSIGN_LISTEN=127.0.0.1:0", "SHOP_KEY=" + secret}
	for _, name := range []string{"slack", "discord"} {
		platformEnv, err := w.addPlatform(ctx, name)
		if err != nil {
			return err
		}
		env = append(env, platformEnv...)
	}
	w.slack, w.discord = w.platforms[0].Chat.(*rig.Slack), w.platforms[1].Chat.(*rig.Discord)

	provider := openaitest.Start(w.model.reply, openaitest.Options{})
	w.shop.hostile = hostileText(w.platforms)
	w.tools = mcptest.Start(w.shop.tools()...)
	w.closers = append(w.closers, provider.Close, w.tools.Close)
	var modelURL, toolURL string
	if w.modelLink, modelURL, err = w.linkToURL(ctx, provider.URL); err != nil {
		return err
	}
	if w.toolLink, toolURL, err = w.linkToURL(ctx, w.tools.URL); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	config := fmt.Sprintf(configFormat, toolURL, self, stdioCommand, w.dir, w.platforms[0].finance, w.platforms[1].finance, check.FreeAmount, check.SingleAmount)
	if err := os.WriteFile(filepath.Join(w.dir, "countersign.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	storeURLs, err := w.openStore(ctx)
	if err != nil {
		return err
	}
	for i, storeURL := range storeURLs {
		w.fleet.replicas = append(w.fleet.replicas, &replica{
			name: fmt.Sprint("replica", i), binary: w.binary, dir: w.dir,
			env: slices.Concat(env, []string{"OPENAI_BASE_URL=" + modelURL, "REDIS_URL=" + storeURL}),
		})
	}
	w.closers = append(w.closers, w.fleet.kill)
	return nil
}

func (w *world) addPlatform(ctx context.Context, name string) (env []string, err error) {
	chat, err := rig.NewChat(name, rig.ChatOptions{Speed: slackSpeed})
	if err != nil {
		return nil, err
	}
	w.closers = append(w.closers, chat.Close)
	p := &platform{Chat: chat}
	for i := range 4 {
		p.channels = append(p.channels, chat.AddChannel(fmt.Sprint("support", i)))
		p.staff = append(p.staff, chat.AddPerson(fmt.Sprint("Clerk", i)))
		p.approvers = append(p.approvers, chat.AddPerson(fmt.Sprint("Signer", i)))
	}
	p.finance = chat.AddGroup(p.approvers...)
	w.platforms = append(w.platforms, p)
	for _, setting := range chat.Env() {
		if prefix, address, ok := strings.Cut(setting, "_API_URL="); ok {
			if p.link, address, err = w.linkToURL(ctx, address); err != nil {
				return nil, err
			}
			setting = prefix + "_API_URL=" + address
		}
		env = append(env, setting)
	}
	return env, nil
}

func (w *world) linkTo(ctx context.Context, target string) (*link.Link, error) {
	l, err := link.Open(ctx, target, secret)
	if err == nil {
		w.closers = append(w.closers, l.Close)
	}
	return l, err
}

// linkToURL also gives the URL as it is reached through the link.
func (w *world) linkToURL(ctx context.Context, address string) (*link.Link, string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	l, err := w.linkTo(ctx, parsed.Host)
	if err != nil {
		return nil, "", err
	}
	w.httpLinks, parsed.Host = append(w.httpLinks, l), l.Addr
	return l, parsed.String(), nil
}

// note adds to a log in the run's folder, which is kept if the run fails.
func note(dir, name, text string) {
	file, err := os.OpenFile(filepath.Join(dir, name+".log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return
	}
	defer file.Close()
	fmt.Fprintln(file, time.Now().Format("15:04:05.000"), text)
}

func (w *world) close() {
	for _, closer := range slices.Backward(w.closers) {
		closer()
	}
}
