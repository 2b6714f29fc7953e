package mcp

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestACallToADyingChildIsUnknownAndTheNextWaitsForItsSuccessor(t *testing.T) {
	t.Parallel()
	r := connected(t, play("modern"))
	first := r.mustRun("pids", "").Text
	r.expectUnknown("hang_up", "", "closed its output")
	if r.mustRun("pids", "").Text == first {
		t.Error("the same process answered")
	}
}

func TestAnEndlessMessageEndsTheChild(t *testing.T) {
	t.Parallel()
	r := connected(t, play("modern"))
	r.expectUnknown("flood", "", "over the limit of 32 MiB")
	r.mustRun("echo", "")
}

func TestACallTimesOutEvenIfTheChildHasStoppedReading(t *testing.T) {
	t.Parallel()
	config := play("deaf")
	config.Timeout = 200 * time.Millisecond
	connected(t, config).expectUnknown("echo", `{"a":"`+strings.Repeat("x", 500_000)+`"}`, "no answer within")
}

func TestAChildInheritsOnlyHarmlessVariables(t *testing.T) {
	got := childEnvironment([]string{"Path=/bin", "OPENAI_API_KEY=k", "LC_ALL=C", "https_proxy=p", "NODE_OPTIONS=o"}, map[string]string{"MINE": "m"})
	if !slices.Equal(got, []string{"Path=/bin", "LC_ALL=C", "https_proxy=p", "MINE=m"}) || childEnvironment(nil, nil) == nil {
		t.Errorf("got %q", got)
	}
}

func TestAKeyOfSeveralLinesIsMaskedInAChildsStderr(t *testing.T) {
	t.Parallel()
	config := play("late", filepath.Join(t.TempDir(), "missing"))
	config.Env["KEY"] = "-----BEGIN KEY-----\r\nfirst-half\r\nsecond-half\r\n"
	r := newRig(t, quick, config)
	if said := r.settled("late").Problem + r.logText(); strings.Contains(said, "-half") || !strings.Contains(said, "the key was [secret]") {
		t.Error(said)
	}
}
