package wire

import (
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/countersign/countersign/agent"
)

// MaxTools is the most that OpenAI takes in one request.
const MaxTools = 128

// Tool is a tool in the form that every provider takes. It must not refer to its
// agent.Tool, or the cache would keep that alive.
type Tool struct {
	id     agent.ToolID
	server string
	// label is the name and description as JSON members. schema is empty if the tool is beyond repair.
	label, schema string
	reportedExtra atomic.Bool
}

// ToolCache repairs each tool once, and forgets it when the catalog has.
type ToolCache struct {
	Log *slog.Logger
	// Narrow asks for the smaller schema language of Gemini.
	Narrow  bool
	entries sync.Map // weak.Pointer[agent.Tool] to *portableTool
}

// Offer returns the usable tools, in their order.
func (c *ToolCache) Offer(tools []*agent.Tool, capped bool) []*Tool {
	offered := make([]*Tool, 0, len(tools))
	for _, tool := range tools {
		if portable := c.get(tool); portable.schema != "" {
			offered = append(offered, portable)
		}
	}
	if capped && len(offered) > MaxTools {
		return c.dropExtra(offered)
	}
	return offered
}

func (c *ToolCache) get(tool *agent.Tool) *Tool {
	key := weak.Make(tool)
	if entry, ok := c.entries.Load(key); ok {
		return entry.(*Tool)
	}
	portable := &Tool{id: tool.ID, server: tool.Server}
	err := portable.encode(tool, c.Narrow)
	entry, raced := c.entries.LoadOrStore(key, portable)
	if !raced {
		runtime.AddCleanup(tool, func(key weak.Pointer[agent.Tool]) { c.entries.Delete(key) }, key)
		if err != nil {
			c.Log.Warn("a tool is not offered to the model", "tool", tool.ID, "error", err)
		}
	}
	return entry.(*Tool)
}

func (t *Tool) encode(tool *agent.Tool, narrow bool) (err error) {
	if ReplayableName(tool.ModelName) != tool.ModelName {
		return fmt.Errorf("providers refuse the name %q", tool.ModelName)
	}
	label := JSON(`"name":`).Quoted(tool.ModelName)
	if tool.Description != "" {
		label = label.Raw(`,"description":`).Quoted(tool.Description)
	}
	t.label = string(label)
	t.schema, err = portableSchema(string(tool.Schema), narrow)
	return err
}

// Tool adds a tool's name, description and schema to the open object.
func (j JSON) Tool(tool *Tool, schemaKey string) JSON {
	return j.Comma().Raw(tool.label).Raw(`,"`).Raw(schemaKey).Raw(`":`).Raw(tool.schema)
}

// dropExtra takes from the servers with the most tools, so that a large one hides no small one.
func (c *ToolCache) dropExtra(tools []*Tool) []*Tool {
	ranks := make([]int, len(tools))
	perServer, perRank := map[string]int{}, make([]int, len(tools))
	for i, tool := range tools {
		ranks[i] = perServer[tool.server]
		perServer[tool.server]++
		perRank[ranks[i]]++
	}
	lastRank, room := 0, MaxTools
	for ; perRank[lastRank] <= room; lastRank++ {
		room -= perRank[lastRank]
	}

	kept := tools[:0]
	var unreported []agent.ToolID
	for i, tool := range tools {
		switch {
		case ranks[i] < lastRank:
			kept = append(kept, tool)
		case ranks[i] == lastRank && room > 0:
			kept = append(kept, tool)
			room--
		case !tool.reportedExtra.Swap(true):
			unreported = append(unreported, tool.id)
		}
	}
	if len(unreported) > 0 {
		c.Log.Warn("the model takes at most 128 tools, so these are not offered", "tools", unreported)
	}
	return kept
}
