package config

import (
	"os"
	"regexp"
	"testing"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheExamplesInTheDocsLoad(t *testing.T) {
	for _, name := range []string{"configuration.md", "models.md"} {
		examples := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllStringSubmatch(readDoc(t, name), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no examples", name)
		}
		for _, example := range examples {
			variables := env{}
			for _, use := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(example[1], -1) {
				variables[use[1]] = "value"
			}
			mustLoad(t, files{DefaultPath: example[1], "claude_desktop_config.json": `{"mcpServers": {"a": {"command": "a"}}}`}, variables)
		}
	}
}
