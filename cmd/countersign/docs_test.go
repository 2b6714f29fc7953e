package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/testtools"
)

// A block that is YAML for something else says so after its fence, as in "yaml eval".
func TestEveryConfigurationInTheDocsLoads(t *testing.T) {
	for page, examples := range testtools.DocExamples(t) {
		for _, example := range examples {
			if example.Kind != "yaml" {
				continue
			}
			if err := loadExample(t, example.Text); err != nil {
				t.Errorf("%s: %v, in:\n%s", page, err, example.Text)
			}
		}
	}
}

func loadExample(t *testing.T, text string) error {
	dir := t.TempDir()
	if !strings.Contains(text, "mcpServers:") {
		text += "\nmcpServers: {shop: {command: shop}, files: {command: files}}"
	}
	for name, content := range map[string]string{config.DefaultPath: text, "claude_desktop_config.json": `{"mcpServers":{"notes":{"command":"notes"}}}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	loaded, err := config.Load(filepath.Join(dir, config.DefaultPath), true, func(name string) (string, bool) {
		value := "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0LXNlY3JldA=="
		if strings.HasPrefix(name, "REDIS") {
			value = "redis://localhost"
		} else if strings.HasSuffix(name, "URL") {
			value = "http://localhost"
		}
		return value, strings.Contains(text, "{"+name)
	})
	if err != nil {
		return err
	}
	return (&app{config: loaded}).compileSettings()
}
