// Package doctor finds out why the bot would not work, and says how to fix it. It sends no chat
// message and runs no tool.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
)

// Parts opens the parts of a configuration just as serve does, each apart from the others. It is
// safe for concurrent use, and its owner closes what it has opened.
type Parts interface {
	Policy(c *config.Config) (*policy.Policy, error)
	// TryStore opens the store, writes something that expires, and closes it.
	TryStore(ctx context.Context, c *config.Config, log *slog.Logger) error
	// Model opens one endpoint, with no fallback that would hide its failures.
	Model(ctx context.Context, c *config.Config, endpoint config.Endpoint) (agent.Model, error)
	// Platform signs in to one configured platform, without listening to it.
	Platform(ctx context.Context, c *config.Config, name string) (bot.Platform, error)
	// Catalog waits for the MCP servers, and adds the built-in tools once it has the platforms.
	Catalog(ctx context.Context, c *config.Config, log *slog.Logger, platforms func() []bot.Platform) (*agent.Catalog, error)
}

// Unloadable reports on a configuration that config.Load refused.
func Unloadable(err error) []Finding {
	return append(configMistakes(err), check("all else").skip("the configuration must load first"))
}

// examination is one run of the checks.
type examination struct {
	config  *config.Config
	parts   Parts
	timeout time.Duration
}

// Examine runs every check, each for at most timeout. The order of the findings is always the same.
func Examine(ctx context.Context, c *config.Config, parts Parts, timeout time.Duration) []Finding {
	e := examination{c, parts, timeout}
	rules, configFindings := e.checkConfig()
	store := start(ctx, e, e.checkStore)
	models := start(ctx, e, e.checkModels)
	chats := start(ctx, e, e.checkChats)
	tools := start(ctx, e, func(ctx context.Context) examinedTools { return e.checkTools(ctx, chats) })

	var ruleFindings []Finding
	if rules == nil {
		ruleFindings = []Finding{check("rules").skip("the configuration has mistakes")}
	} else {
		signedIn := chats().platforms
		people := start(ctx, e, func(ctx context.Context) []Finding { return e.checkPeopleAndPlaces(ctx, rules, signedIn) })
		ruleFindings = append(checkToolNames(c, tools()), people()...)
	}
	return slices.Concat(configFindings, store(), models(), chats().findings, tools().findings, ruleFindings)
}

// start runs a check in the background, and returns what waits for its result.
func start[T any](ctx context.Context, e examination, run func(context.Context) T) func() T {
	result := sync.OnceValue(func() T {
		ctx, cancel := context.WithTimeoutCause(ctx, e.timeout, fmt.Errorf("no answer within %s: %w", e.timeout, context.DeadlineExceeded))
		defer cancel()
		return run(ctx)
	})
	go result()
	return result
}

// isUnreachable tells a failure of the network, or a timeout, from a refusal.
func isUnreachable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network
}

const configCheck check = "config"

func (e examination) checkConfig() (rules *policy.Policy, findings []Finding) {
	rules, err := e.parts.Policy(e.config)
	if err != nil {
		rules, findings = nil, configMistakes(err)
	} else if _, err := os.Stat(e.config.Path); err != nil {
		findings = append(findings, configCheck.ok("there is no %s, so only variables apply", e.config.Path))
	} else {
		findings = append(findings, configCheck.ok("%s is valid", e.config.Path))
	}
	dotenv := filepath.Join(filepath.Dir(e.config.Path), ".env")
	if info, err := os.Stat(dotenv); err == nil && !info.IsDir() && info.Mode()&0o004 != 0 && runtime.GOOS != "windows" {
		findings = append(findings, configCheck.warn("every user of this machine may read "+dotenv, "Run: chmod 600 "+dotenv))
	}
	return rules, findings
}

func configMistakes(err error) (findings []Finding) {
	problems, ok := errors.AsType[config.Problems](err)
	if !ok {
		return []Finding{configCheck.fail(err.Error(), `Correct the file, or write a new one with "countersign init".`)}
	}
	for _, problem := range problems {
		findings = append(findings, configCheck.fail(problem.String(), "Correct "+problem.Source+"."))
	}
	return findings
}
