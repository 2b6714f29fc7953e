package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChatWorksWithPipedInput(t *testing.T) {
	w := newWorld(t, setup{})
	w.writeConfig()
	output, err := w.run(strings.Join([]string{
		"hello \x1b[2J", `call read_note {"n":1}`,
		`call write_note {"text":"first"}`, "n",
		`call write_note {"text":"second"}`, "yes please", "e", "third", "y",
		`call write_note {"text":"left open"}`, "/quit", "never read",
	}, "\r\n"), "chat")
	w.must(err)
	w.expectIn(output, "  You said: hello [2J. The end.", `· shop.read_note {"n":1}`, `· → read_note did {"n":1}`,
		"┃ #1 Approve shop.write_note?", "┃   text: first", "Denied by", "You said: yes please", `write_note did {"text":"third"}`, "Withdrawn by")
	w.expectCalls("write_note", `{"text":"third"}`)
	if strings.Contains(output, "never read") || strings.Contains(output, "\x1b") {
		t.Errorf("the output is\n%s", output)
	}
}

func TestDemoNeedsNothing(t *testing.T) {
	w := newWorld(t, setup{})
	w.env = []string{"COUNTERSIGN_DATA_DIR=" + w.dir}
	output, err := w.run("what happened on GitHub this week?\nrefund $40 on order 1002\ny\ntell the owner that the shop is open\ny\n", "demo")
	w.must(err)
	w.expectIn(output, "rule-based", "· demo.get_github_activity", "Approve demo.issue_refund?", "amount: 40", "Done.")
	outbox, err := os.ReadFile(filepath.Join(w.dir, "demo", "outbox.jsonl"))
	w.must(err)
	w.expectIn(string(outbox), "the shop is open")
}

func TestDemoUsesTheConfiguredModel(t *testing.T) {
	w := newWorld(t, setup{})
	output, err := w.run("hello\n", "demo")
	w.must(err)
	if w.expectIn(output, "You said: hello"); strings.Contains(output, "rule-based") {
		t.Errorf("the output is\n%s", output)
	}
}
