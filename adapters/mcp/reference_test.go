package mcp

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/internal/testtools"
)

// serveEverything runs the reference server in one of its HTTP modes, and returns its address.
func serveEverything(t *testing.T, mode string) string {
	program := testtools.NPMBin(t, "mcp-server-everything")
	cmd := exec.Command("node", "--require", "./testdata/loopback.cjs", program, mode)
	cmd.Env = childEnvironment(os.Environ(), map[string]string{"PORT": "0"})
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			return "http://127.0.0.1:" + port
		}
	}
	t.Fatal("the server never listened")
	return ""
}

func TestTheEverythingServerOnEachTransport(t *testing.T) {
	for name, config := range map[string]func(*testing.T) ServerConfig{
		"stdio": func(t *testing.T) ServerConfig {
			return ServerConfig{Command: testtools.NPMBin(t, "mcp-server-everything")}
		},
		"http": func(t *testing.T) ServerConfig {
			return ServerConfig{URL: serveEverything(t, "streamableHttp") + "/mcp"}
		},
		"sse": func(t *testing.T) ServerConfig { return ServerConfig{URL: serveEverything(t, "sse") + "/sse"} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := connected(t, config(t))
			if names := r.toolNames(); len(strings.Fields(names)) != 16 || strings.Contains(names, "simulate-research-query") {
				t.Errorf("the tools are %s", names)
			}
			for _, call := range []struct {
				tool, arguments, want string
				files                 int
			}{
				{"echo", `{"message":"a <b> ü"}`, "a <b> ü", 0},
				{"get-tiny-image", "", `[file "image.png", image/png`, 1},
				{"get-resource-links", `{"count":2}`, "[link ", 0},
				{"get-resource-reference", `{"resourceType":"Text"}`, "[resource demo://", 0},
				{"get-resource-reference", `{"resourceType":"Blob"}`, "[file ", 1},
				{"get-structured-content", `{"location":"Chicago"}`, "temperature", 0},
			} {
				if result := r.mustRun(call.tool, call.arguments); !strings.Contains(result.Text, call.want) || len(result.Files) != call.files {
					t.Errorf("%s gave %q and %d files", call.tool, result.Text, len(result.Files))
				}
			}
			if result, err := r.run(t.Context(), "get-sum", `{"a":"x"}`); err != nil || !result.IsError {
				t.Errorf("bad arguments gave %+v, %v", result, err)
			}
		})
	}
}

func TestAChildSeesItsOwnSecretsAndNoneOfOurs(t *testing.T) {
	t.Setenv("SLACK_BOT_TOKEN", "a-secret-of-the-bot")
	r := connected(t, ServerConfig{Command: testtools.NPMBin(t, "mcp-server-everything"), Env: map[string]string{"SHOP_KEY": "its-own-key"}})
	if environment := r.mustRun("get-env", "").Text; strings.Contains(environment, "a-secret-of-the-bot") || !strings.Contains(environment, "its-own-key") {
		t.Error("the child's environment is not the one configured") // which is not to be printed
	}
}

func TestTheFilesystemServer(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	r := connected(t, ServerConfig{Command: testtools.NPMBin(t, "mcp-server-filesystem"), Args: []string{"."}, Dir: folder})
	if catalog := r.registry.Catalog(); len(catalog.Tools) != 14 || catalog.Tool("s__write_file").ReadOnly || !catalog.Tool("s__read_text_file").ReadOnly {
		t.Errorf("the tools are %s", r.toolNames())
	}
	path := agent.QuoteJSON(filepath.Join(folder, "note.png"))
	r.mustRun("write_file", fmt.Sprintf(`{"path":%s,"content":"hello"}`, path))
	if got := r.mustRun("read_text_file", fmt.Sprintf(`{"path":%s}`, path)).Text; got != "hello" {
		t.Errorf("read %q", got)
	}
	if result := r.mustRun("read_media_file", fmt.Sprintf(`{"path":%s}`, path)); strings.Contains(result.Text, "aGVsbG8") || string(result.Files[0].Data) != "hello" {
		t.Errorf("read %+v", result)
	}
}

func TestTheMemoryServer(t *testing.T) {
	t.Parallel()
	r := connected(t, ServerConfig{
		Command: testtools.NPMBin(t, "mcp-server-memory"),
		Env:     map[string]string{"MEMORY_FILE_PATH": filepath.Join(t.TempDir(), "memory.jsonl")},
	})
	r.mustRun("create_entities", `{"entities":[{"name":"order 1002","entityType":"order","observations":[]}]}`)
	if graph := r.mustRun("read_graph", "").Text; !strings.Contains(graph, "order 1002") {
		t.Errorf("the graph is %s", graph)
	}
}
