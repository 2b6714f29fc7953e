package doctor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
)

type examinedTools struct {
	findings []Finding
	// catalog is nil if it could not be made.
	catalog *agent.Catalog
	// unknown names the servers whose tools may not all be in it.
	unknown []string
}

func (e examination) checkTools(ctx context.Context, chats func() examinedChats) (tools examinedTools) {
	var logged warnings
	catalog, err := e.parts.Catalog(ctx, e.config, slog.New(&logged), func() []bot.Platform {
		return slices.DeleteFunc(slices.Collect(maps.Values(chats().platforms)), func(p bot.Platform) bool { return p == nil })
	})
	if err != nil {
		return examinedTools{findings: []Finding{check("tools").fail(err.Error(), "Correct that first: no tool can be listed until then.")}}
	}
	tools = examinedTools{findings: CheckServers(e.config, catalog), catalog: catalog}
	for _, text := range logged.list() {
		if strings.Contains(text, "left out") {
			tools.findings = append(tools.findings, check("mcp").warn(text, "Correct those tools in their server, or update it."))
		}
	}
	for _, server := range catalog.Servers {
		lacksPlatform := server.Name == agent.BuiltinServer && len(Having(chats().findings, Failed)) > 0
		if server.Status != agent.ServerUp || awaitsSignIn(server) || lacksPlatform {
			tools.unknown = append(tools.unknown, server.Name)
		}
	}
	return tools
}

func awaitsSignIn(server agent.Server) bool { return server.Personal && len(server.Tools) == 0 }

// CheckServers says how each MCP server stands in a catalog.
func CheckServers(c *config.Config, catalog *agent.Catalog) (findings []Finding) {
	for _, written := range c.Servers {
		serverCheck, server := check("mcp "+written.Name), catalog.Server(written.Name)
		switch {
		case server.Status != agent.ServerUp:
			findings = append(findings, serverCheck.fail(cmp.Or(server.Problem, "it has not answered in time"), serverFix(written)))
		case awaitsSignIn(server):
			findings = append(findings, serverCheck.skip("its tools are listed once someone has signed in"))
		case len(server.Tools)+len(server.Prompts) == 0:
			findings = append(findings, serverCheck.warn("it offers no tools", "Check its arguments, and what its credentials may use."))
		default:
			findings = append(findings, serverCheck.ok("%s", counted(len(server.Tools), "tool")))
		}
	}
	return findings
}

// packageOf names what brings the launchers that servers are commonly started with.
var packageOf = map[string]string{"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker"}

func serverFix(server config.Server) string {
	if server.Command == "" {
		return "Start the server, or correct its url and headers."
	}
	if _, err := exec.LookPath(server.Command); err == nil {
		return "Run its command yourself to see why it fails, and check its args and env. A first download may just need longer."
	}
	name := filepath.Base(server.Command)
	if strings.Contains(name, " ") {
		return "Put only the program in command, and the rest in args."
	}
	return fmt.Sprintf("Install %s, or give the full path of %s as command.", cmp.Or(packageOf[name], name), name)
}

func ruleCheck(rule policy.Rule) check { return check(fmt.Sprintf("rule, line %d", rule.Line)) }

func checkToolNames(c *config.Config, tools examinedTools) (findings []Finding) {
	for _, rule := range c.Policy.Rules {
		effect := "that server's consequential calls are blocked"
		if rule.Action == policy.Allow {
			effect = "it allows nothing"
		}
		findings = append(findings, tools.checkPattern(ruleCheck(rule), rule.Tool, effect)...)
	}
	if len(c.Policy.Rules) > 0 && len(findings) == 0 {
		findings = append(findings, check("rules").ok("each matches a tool"))
	}
	for _, command := range c.Commands {
		findings = append(findings, tools.checkPattern("commands", command.Tool, "the command cannot run")...)
	}
	return findings
}

// checkPattern finds nothing wrong with a pattern that matches a tool.
func (tools examinedTools) checkPattern(c check, pattern, effect string) []Finding {
	switch {
	case tools.catalog != nil && slices.ContainsFunc(tools.catalog.Tools, func(tool *agent.Tool) bool { return tool.ID.Matches(pattern) }):
		return nil
	case tools.catalog == nil || policy.CheckToolPattern(pattern, tools.unknown) == nil:
		return []Finding{c.skip("the tools that " + pattern + " may match could not be listed")}
	}
	return []Finding{c.fail(pattern+" matches no tool, so "+effect,
		"Correct the name. The nearest are "+some(nearestTools(pattern, tools.catalog))+`; "countersign tools" lists all.`)}
}

// nearestTools ranks by shared pairs of letters, which survives swapped letters and swapped words.
func nearestTools(pattern string, catalog *agent.Catalog) (ids []string) {
	likeness := map[string]float64{}
	for _, tool := range catalog.Tools {
		id := string(tool.ID)
		for i := range len(id) - 1 {
			if strings.Contains(pattern, id[i:i+2]) {
				likeness[id] += 1 / float64(len(id)+len(pattern))
			}
		}
		ids = append(ids, id)
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(likeness[b], likeness[a]) })
	return ids[:min(len(ids), 3)]
}
