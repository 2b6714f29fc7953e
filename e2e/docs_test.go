package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/internal/rig"
	"github.com/countersign/countersign/internal/testtools"
)

// Each "$ " line of a console block is run with the page's latest YAML block as its configuration, and
// must print the lines under it. Package main loads every YAML block.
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

var shellCommand = regexp.MustCompile(`(?m)^ *(countersign [^#\n]*)`)

// Each Countersign command in an sh block is run as it is written, in a folder that has what it names.
func TestShellCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	examples, lines := testtools.DocExamples(t), map[string]bool{}
	for _, blocks := range examples {
		for _, block := range blocks {
			for _, match := range shellCommand.FindAllStringSubmatch(block.Text, -1) {
				lines[strings.TrimSpace(match[1])] = lines[strings.TrimSpace(match[1])] || block.Kind == "sh"
			}
		}
	}
	for line, inShellBlock := range lines {
		// Plain init is a dialogue, which its own test holds.
		if inShellBlock && line != "countersign init" {
			t.Run(line, func(t *testing.T) { newWorld(t, setup{}).runShellExample(line, examples["eval.md"][0].Text) })
		}
	}
}

func (w *world) runShellExample(line, evalCases string) {
	write := func(name, text string) {
		w.must(os.MkdirAll(filepath.Dir(filepath.Join(w.dir, name)), 0o700))
		w.must(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
	}
	w.tools.SetTools(append(w.shopTools(), mcptest.Tool{Name: "get_order", ReadOnly: true})...)
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		switch text := said(request); {
		case request.Last().Role == "tool" || text == "Good morning" || len(request.Tools) == 0:
			return openaitest.Reply{Text: "A-17 is fine."}
		case strings.HasPrefix(text, "Refund"):
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "shop__issue_refund", Arguments: `{"order":"A-17","amount":30}`}}}
		case strings.HasPrefix(text, "Where"):
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "shop__get_order", Arguments: "{}"}}}
		}
		return openaitest.Reply{Calls: []openaitest.Call{{Name: request.ToolNames()[0], Arguments: "{}"}}}
	})
	write("cases.yaml", evalCases)
	write(".vscode/mcp.json", `{"servers":{"shop":{"url":"`+w.tools.URL+`"}}}`)
	if !strings.Contains(line, " init ") {
		w.writeConfig()
		_, err := w.run("Good morning\n", "chat")
		w.must(err)
	}
	if strings.Contains(line, " restore ") {
		w.output("threads", "backup", "FILE")
		w.env = append(w.env, "COUNTERSIGN_DATA_DIR=empty")
	}
	process, err := rig.Start(w.ctx, w.dir, w.env, append([]string{binary}, strings.Fields(line)[1:]...)...)
	w.must(err)
	// A command either ends by itself, or says that it is serving.
	if _, err := process.WaitOutput(w.ctx, `msg=ready|is at http`); err == nil {
		process.Kill()
	} else if err := process.Stop(syscall.Signal(0)); err != nil {
		w.Errorf("%v\n%s", err, process.Output())
	}
}
