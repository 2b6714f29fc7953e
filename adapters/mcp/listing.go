package mcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/agent"
)

// anonymous is who lists a server without a token.
const anonymous agent.PersonID = ""

// listing is what a server with AuthUser offers to anyone. Each person may be shown only a part, so
// it is the union. It is kept in the store, for other replicas and for the next start.
type listing struct {
	service *service
	// fallback is offered while no tool is known.
	fallback *tool

	mu    sync.Mutex
	known knownOffer
}

type knownOffer struct {
	Tools   map[string]sighting[storedTool]       `json:"tools"`
	Prompts map[string]sighting[agent.PromptSpec] `json:"prompts"`
}

// storedTool holds its schema as text, so that not a byte of it changes.
type storedTool struct {
	Description string `json:"description"`
	Schema      string `json:"schema"`
	ReadOnly    bool   `json:"read_only"`
}

// sighting lasts until the person who made it no longer sees the item.
type sighting[T any] struct {
	Item T              `json:"item"`
	By   agent.PersonID `json:"by"`
}

func merge[T any](known map[string]sighting[T], by agent.PersonID, seen map[string]T) map[string]sighting[T] {
	merged := map[string]sighting[T]{}
	for name, earlier := range known {
		if earlier.By != by {
			merged[name] = earlier
		}
	}
	for name, item := range seen {
		if other, ok := merged[name]; !ok || by != anonymous && !reflect.DeepEqual(other.Item, item) {
			merged[name] = sighting[T]{item, by}
		}
	}
	return merged
}

// noteName has the settings that shape a listing, so that it is made anew when they change.
func (l *listing) noteName() string {
	c := l.service.config
	return fmt.Sprintf("listing %t %q %q", c.TrustHints, c.AllowTools, c.DenyTools)
}

// recall reports whether the store could be read.
func (l *listing) recall(ctx context.Context) bool {
	stored, err := oauth.Recall[knownOffer](ctx, l.service.protected, l.noteName())
	l.known = *cmp.Or(stored, &l.known)
	l.warn(ctx, err)
	return err == nil
}

func (l *listing) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		l.service.log.Warn("Cannot share an MCP server's tools through the store", "error", err)
	}
}

// learn takes in what one person was shown, which also proves that the server is up.
func (l *listing) learn(ctx context.Context, by agent.PersonID, offered toolList) {
	tools, prompts := map[string]storedTool{}, map[string]agent.PromptSpec{}
	for _, spec := range offered.specs {
		tools[spec.Name] = storedTool{spec.Description, string(spec.Schema), spec.ReadOnly}
	}
	for _, spec := range offered.prompts {
		prompts[spec.Name] = spec
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	recalled, earlier := l.recall(ctx), l.known
	l.known = knownOffer{merge(earlier.Tools, by, tools), merge(earlier.Prompts, by, prompts)}
	// An empty listing is not written, lest it overtake another replica's first real one.
	if recalled && len(earlier.Tools)+len(tools) > 0 && !reflect.DeepEqual(l.known, earlier) {
		l.warn(ctx, oauth.Remember(ctx, l.service.protected, l.noteName(), l.known))
	}
	l.publish(state{status: agent.ServerUp})
}

func (l *listing) markDown(ctx context.Context, problem string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recall(ctx)
	l.publish(state{status: agent.ServerDown, problem: problem})
}

func (l *listing) publish(next state) {
	for _, name := range slices.Sorted(maps.Keys(l.known.Tools)) {
		stored := l.known.Tools[name].Item
		next.tools.add(&tool{ToolSpec: agent.ToolSpec{Name: name, Description: stored.Description, Schema: []byte(stored.Schema), ReadOnly: stored.ReadOnly}})
	}
	if len(next.tools.specs) == 0 {
		next.tools.add(l.fallback)
	}
	for _, name := range slices.Sorted(maps.Keys(l.known.Prompts)) {
		next.tools.prompts = append(next.tools.prompts, l.known.Prompts[name].Item)
	}
	l.service.publish(next)
}
