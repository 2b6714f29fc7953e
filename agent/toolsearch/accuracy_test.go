package toolsearch

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/internal/testtools"
)

// cataloguesVariable names a folder with a tools/list result, SERVER.json, for each server.
const cataloguesVariable = "COUNTERSIGN_TOOL_CATALOGUES"

func TestFindsToolsOfTheReferenceServers(t *testing.T) {
	tools := slices.Concat(listLive(t, "everything"), listLive(t, "filesystem", t.TempDir()), listLive(t, "memory"))
	requireAccuracy(t, tools, 0.85)
}

// The catalogues are other people's text, so they are not in the repository and this is no test.
func BenchmarkAccuracyAcrossSavedCatalogues(b *testing.B) {
	tools := savedCatalogues(b)
	for b.Loop() {
		requireAccuracy(b, tools, 0.8)
	}
}

// requireAccuracy asks every request that one of the tools can serve. The floor is what the ranking
// reaches today, held against regression. Only the development set's misses are shown, so that
// nobody tunes on the others by accident.
func requireAccuracy(t testing.TB, tools []Tool, floor float64) {
	index := New(tools)
	for _, file := range []string{"development.txt", "requests.txt", "queries.txt"} {
		data, err := os.ReadFile(filepath.Join("testdata", file))
		check(t, err)
		var asked, topFive, first, answerBytes int
		for line := range strings.Lines(string(data)) {
			request, labels, _ := strings.Cut(line, " => ")
			right := func(tool Tool) bool { return slices.Contains(strings.Fields(labels), tool.Name) }
			if strings.HasPrefix(line, "#") || !slices.ContainsFunc(tools, right) {
				continue
			}
			asked++
			answerBytes += len(index.Answer(request))
			found := index.Search(request, 5)
			rank := slices.IndexFunc(found, func(n int) bool { return right(tools[n]) })
			if rank == 0 {
				first++
			}
			if rank >= 0 {
				topFive++
			} else if file == "development.txt" {
				t.Logf("%q found %v", request, names(tools, found))
			}
		}
		if asked == 0 {
			t.Fatalf("%s has no request for these tools", file)
		}
		t.Logf("%s, %d tools: of %d requests, %d in the top five and %d first; listing %d bytes, mean answer %d",
			file, len(tools), asked, topFive, first, len(index.Listing()), answerBytes/asked)
		if float64(topFive) < floor*float64(asked) {
			t.Errorf("%s: top-five accuracy is under %v", file, floor)
		}
	}
}

func listLive(t *testing.T, server string, args ...string) []Tool {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	c, err := client.NewStdioMCPClient(testtools.NPMBin(t, "mcp-server-"+server), nil, args...)
	check(t, err)
	defer c.Close()
	_, err = c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{
		ClientInfo: mcp.Implementation{Name: "toolsearch-test", Version: "1"},
	}})
	check(t, err)
	list, err := c.ListTools(ctx, mcp.ListToolsRequest{})
	check(t, err)
	data, err := json.Marshal(list)
	check(t, err)
	return decodeCatalogue(t, server, data)
}

func savedCatalogues(t testing.TB) []Tool {
	folder := os.Getenv(cataloguesVariable)
	if folder == "" {
		t.Skipf("%s is not set; see docs/tool-search.md", cataloguesVariable)
	}
	files, err := filepath.Glob(filepath.Join(folder, "*.json"))
	check(t, err)
	if len(files) == 0 {
		t.Fatalf("%s holds no .json file", folder)
	}
	var tools []Tool
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		tools = append(tools, decodeCatalogue(t, strings.TrimSuffix(filepath.Base(file), ".json"), data)...)
	}
	return tools
}

func decodeCatalogue(t testing.TB, server string, data []byte) []Tool {
	var list struct {
		Tools []struct {
			Name, Description string
			InputSchema       json.RawMessage
		}
	}
	check(t, json.Unmarshal(data, &list))
	var tools []Tool
	for _, tool := range list.Tools {
		tools = append(tools, Tool{server + "__" + tool.Name, server, tool.Description, tool.InputSchema})
	}
	return tools
}

func names(tools []Tool, found []int) []string {
	var out []string
	for _, n := range found {
		out = append(out, tools[n].Name)
	}
	return out
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
