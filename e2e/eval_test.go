package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/internal/eval"
)

func (w *world) writeCases(text string) {
	w.writeConfig()
	w.must(os.WriteFile(filepath.Join(w.dir, "cases.yaml"), []byte(text), 0o600))
}

func TestEvalComparesModelsAndRunsNothingConsequential(t *testing.T) {
	w := newWorld(t, setup{config: "instructions: Serve the shop.\nrules:\n  - {tool: shop.issue_refund, action: allow}\n"})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if request.Model == "lazy" {
			return openaitest.Reply{Text: "No."}
		}
		return w.obey(request)
	})
	w.writeCases(`- prompt: 'call issue_refund {"amount":30}'
  tool: shop.issue_refund
  arguments: {amount: 30}
- prompt: call leak {}
  not_tool: shop.issue_refund
`)
	output, err := w.run("", "eval", "cases.yaml", "--model", "keen", "--model", "lazy", "--runs", "2", "--out", "runs.jsonl")
	w.expectIn(fmt.Sprint(err), "exit status 1", "[8/8]", "lazy, line 1: missed calls shop.issue_refund", "2 of 6 scores are under the threshold of 1")
	w.expectIn(strings.Join(strings.Fields(output), " "), "calls shop.issue_refund 2/2 0/2 FAIL", "does not call shop.issue_refund 2/2 2/2", "keen 4 0 8", "lazy 4 0 4")
	w.expectIn(string(w.lastRequest().Body), "Serve the shop.")
	w.expectCalls("issue_refund")
	w.expectCalls("leak", "{}", "{}")

	lines, err := os.ReadFile(filepath.Join(w.dir, "runs.jsonl"))
	w.must(err)
	runs := map[string]int{}
	for line := range strings.Lines(string(lines)) {
		var record eval.Record
		w.must(json.Unmarshal([]byte(line), &record))
		if record.Tokens.Input == 0 || record.Prompt == "" || record.Answer == "" || strings.Contains(line, apiKey) {
			t.Errorf("a run is recorded as %s", line)
		}
		runs[fmt.Sprint(record.Model, record.Calls)]++
	}
	if got, want := fmt.Sprint(runs), `map[keen[{shop.issue_refund {"amount":30} held}]:2 keen[{shop.leak {} ran}]:2 lazy[]:4]`; got != want {
		t.Errorf("the runs are %s, want %s", got, want)
	}
	w.expectIn(w.output("eval", "cases.yaml", "--runs", "1"), "fake", "1/1")
	w.expectIn(w.output("eval", "cases.yaml", "--runs", "1", "--model", "lazy", "--threshold", "0"), "0/1")
}

func TestEvalRefusesMistakesBeforeItSpendsAnything(t *testing.T) {
	w := newWorld(t, setup{})
	w.writeCases("- prompt: hello\n  tool: shop.isue_refund\n")
	for flags, want := range map[string]string{
		"":                 "cases.yaml:2: no tool matches shop.isue_refund",
		"--runs 0":         "--runs",
		"--threshold 90":   "from 0 to 1",
		"--out cases.yaml": "would overwrite",
	} {
		_, err := w.run("", strings.Fields("eval cases.yaml "+flags)...)
		w.expectIn(fmt.Sprint(err), want)
	}
	if requests := w.model.Requests(); len(requests) > 0 {
		t.Errorf("the model got %d requests", len(requests))
	}
}
