package setup

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/doctor"
)

// clientFile is another program's list of MCP servers.
type clientFile struct{ client, path string }

func findClientFiles(project string) []clientFile {
	files := []clientFile{
		{"Cursor", filepath.Join(project, ".cursor", "mcp.json")},
		{"VS Code", filepath.Join(project, ".vscode", "mcp.json")},
		{"this project", filepath.Join(project, ".mcp.json")},
	}
	if settings, err := os.UserConfigDir(); err == nil {
		files = append(files,
			clientFile{"Claude Desktop", filepath.Join(settings, "Claude", "claude_desktop_config.json")},
			clientFile{"VS Code", filepath.Join(settings, "Code", "User", "mcp.json")})
	}
	if home, err := os.UserHomeDir(); err == nil {
		files = append(files, clientFile{"Cursor", filepath.Join(home, ".cursor", "mcp.json")})
	}
	return slices.DeleteFunc(files, func(file clientFile) bool {
		_, err := os.Stat(file.path)
		return err != nil
	})
}

func (s *session) setUpTools() error {
	found, choice := findClientFiles(filepath.Dir(s.Path)), s.MCPConfig
	var c *config.Config
	err := s.insist(choice != "", func() (err error) {
		choice, err = s.askClientFile(found)
		return err
	}, func() (err error) {
		if s.mcpConfig, err = s.fromConfigFolder(choice); err == nil {
			c, err = s.load(s.configText())
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.previewTools(c)
}

// askClientFile imports nothing by default: the file's commands would run, for everyone in the chat.
func (s *session) askClientFile(found []clientFile) (string, error) {
	s.say("\nTools come from MCP servers. Everyone who may talk to the bot can ask for them.")
	question := "Path of an MCP config to import, or Enter for none"
	for i, file := range found {
		s.say("  %d  %s: %s", i+1, file.client, file.path)
		question = "Import which? A number, a path, or Enter for none"
	}
	answer, err := s.ask(question, "")
	if n, _ := strconv.Atoi(answer); 1 <= n && n <= len(found) {
		return found[n-1].path, err
	}
	return strings.Trim(answer, `"'`), err // a file that is dropped on a terminal comes in quotes
}

// fromConfigFolder respells a path that was typed in the working folder. One within the project stays
// relative, so that the project can move.
func (s *session) fromConfigFolder(path string) (string, error) {
	if path == "" || strings.HasPrefix(path, "~") {
		return path, nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	project, err := filepath.Abs(filepath.Dir(s.Path))
	if relative, outside := filepath.Rel(project, path); outside == nil && filepath.IsLocal(relative) {
		path = relative
	}
	return path, err
}

func (s *session) previewTools(c *config.Config) error {
	ctx, cancel := context.WithTimeout(s.ctx, checkTimeout)
	defer cancel()
	rules, err := s.Parts.Policy(c)
	if err != nil {
		return err
	}
	platforms := make([]bot.Platform, len(s.platforms))
	for i, name := range s.platforms {
		if platforms[i], err = s.Parts.Platform(ctx, c, name); err != nil {
			return err
		}
	}
	if len(c.Servers) > 0 {
		s.say("Connecting to its servers...")
	}
	catalog, err := s.Parts.Catalog(ctx, c, slog.New(slog.DiscardHandler), func() []bot.Platform { return platforms })
	if err != nil {
		return err
	}
	// A server that is down stops nothing: the bot connects to it once it is back.
	servers := doctor.CheckServers(c, catalog)
	s.show(servers...)
	if len(doctor.Having(servers, doctor.Failed)) > 0 {
		s.say("The bot runs without such a server, and keeps trying it. To drop one, add to %s:\n  mcpServers: {NAME: {disabled: true}}", s.Path)
	}
	s.listTools("These wait for a click", policy.Ask, rules, catalog)
	s.listTools("These are read-only, and run at once", policy.Allow, rules, catalog)
	return nil
}

func (s *session) listTools(heading string, action policy.Action, rules *policy.Policy, catalog *agent.Catalog) {
	const shown = 12
	var ids []string
	for _, tool := range catalog.Tools {
		if outlook, _ := rules.Outlook(catalog, tool); outlook == action {
			ids = append(ids, string(tool.ID))
		}
	}
	if len(ids) > shown {
		ids = append(ids[:shown], "and "+strconv.Itoa(len(ids)-shown)+` more, which "countersign tools" lists`)
	}
	if len(ids) > 0 {
		s.say("\n%s:\n  %s", heading, strings.Join(ids, "\n  "))
	}
}
