package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/rig"
	"github.com/countersign/countersign/internal/testtools"
)

// Each "$ " line of a console block is run with the page's latest YAML block as its configuration, and
// must print the lines under it. Package main checks the examples that cannot run here.
func TestCommandsInTheDocsPrintWhatTheDocsSay(t *testing.T) {
	t.Parallel()
	for page, blocks := range testtools.DocExamples(t) {
		if !slices.ContainsFunc(blocks, func(block testtools.Example) bool { return block.Kind == "console" }) {
			continue
		}
		t.Run(page, func(t *testing.T) {
			w := newWorld(t, setup{})
			w.env = append(w.env, "SHOP_URL="+w.tools.URL, "PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
			w.writeConfig()
			_, err := w.run("hello\n", "chat") // so that there is a store with something in it
			w.must(err)
			for _, block := range blocks {
				switch block.Kind {
				case "yaml":
					w.config = block.Text
				case "console":
					w.writeConfig()
					w.runExamples(block.Text)
				}
			}
		})
	}
}

func (w *world) runExamples(block string) {
	for example := range strings.SplitSeq(strings.TrimPrefix(block, "$ "), "\n$ ") {
		line, expected, _ := strings.Cut(strings.TrimSpace(example), "\n")
		command := exec.CommandContext(w.ctx, "sh", "-c", line)
		command.Dir, command.Env = w.dir, rig.CleanEnv(w.env...)
		output, err := command.CombinedOutput()
		if err != nil {
			w.Errorf("%s: %v\n%s", line, err, output)
		}
		w.expectIn(string(output), strings.Split(expected, "\n")...)
	}
}
