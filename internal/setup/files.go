package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/adapters/discord"
	"github.com/countersign/countersign/adapters/slack"
)

const schemaName = "countersign.schema.json"

const examples = `
# mcpServers:
#   shop: {url: "https://shop.example.com/mcp"}

# With no rule, a read-only tool runs and every other tool waits for a click.
# rules:
#   - {tool: shop.issue_refund, when: args.amount <= 100, action: allow, per_day: 5}
#   - {tool: shop.issue_refund, when: args.amount > 100, action: ask, approvers: ["slack:U024BE7LH"]}
`

// configText holds no secret, so that the file can be shared.
func (s *session) configText() string {
	var text strings.Builder
	text.WriteString("# yaml-language-server: $schema=" + schemaName + "\n")
	text.WriteString("# Tokens and addresses are in .env. After a change, run \"countersign doctor\".\n")
	text.WriteString("model:\n  name: ${OPENAI_MODEL}\n")
	if slices.Contains(s.platforms, slack.Name) {
		text.WriteString("slack:\n  bot_token: ${SLACK_BOT_TOKEN}\n")
	}
	if slices.Contains(s.platforms, discord.Name) {
		text.WriteString("discord:\n  token: ${DISCORD_BOT_TOKEN}\n")
	}
	if s.mcpConfig != "" {
		// YAML's double quotes have all of Go's escapes.
		text.WriteString("mcp_config: " + strconv.Quote(strings.ReplaceAll(s.mcpConfig, "${", "$${")) + "\n")
	}
	return text.String() + "\n# instructions: You help the support team.\n" + examples
}

func (s *session) writeFiles() error {
	if err := s.keep("REDIS_URL"); err != nil {
		return err
	}
	if err := s.writeSchema(); err != nil && !errors.Is(err, errKept) {
		return err
	}
	if err := replaceFile(s.Path, []byte(s.configText()), 0o644); err != nil {
		return err
	}
	s.say("\nWrote %s. Your tokens are in %s: keep that out of version control.", s.Path, s.dotenvPath())
	return nil
}

func (s *session) writeSchema() error {
	path := filepath.Join(filepath.Dir(s.Path), schemaName)
	if old, err := os.ReadFile(path); err == nil && !bytes.Equal(old, s.Schema) {
		if err := s.mayReplace(path + " is not this version's"); err != nil {
			return err
		}
	}
	return replaceFile(path, s.Schema, 0o644)
}

// replaceFile leaves the old content or the new, whenever the process dies. A link stays a link.
func replaceFile(path string, data []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	written, err := writeBeside(path, data, mode)
	if err != nil {
		return err
	}
	defer os.Remove(written)
	return os.Rename(written, path)
}

// writeBeside makes a file with a new name in the folder of path.
func writeBeside(path string, data []byte, mode fs.FileMode) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".countersign-init-*")
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", path, err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
