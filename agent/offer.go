package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent/toolsearch"
)

// Setup is the agent as the operator configured it.
type Setup struct {
	Model        Model
	Instructions string
	// Specialists can hand a thread to each other. A thread starts with FirstSpecialist, if that is set.
	Specialists     map[string]Profile
	FirstSpecialist string
	// SearchAbove is the size in bytes of tool definitions above which the model searches for tools,
	// except for those that match Pinned. 0 is never.
	SearchAbove int
	Pinned      []string
}

// Profile is what a channel or a specialist does differently. An empty field changes nothing.
type Profile struct {
	// Description tells other specialists when to hand over.
	Description string
	// Instructions follow the general ones.
	Instructions string
	Model        Model
	// Tools, unless nil, are patterns for the only tools that may be used.
	Tools []string
}

// Permits reports whether the tool may be used under this profile.
func (p Profile) Permits(tool *Tool) bool {
	return p.Tools == nil || slices.ContainsFunc(p.Tools, tool.ID.Matches)
}

// Offer is what the model is given in one channel, as one specialist. It never changes.
type Offer struct {
	Model Model
	// Permitted are the tools that may be used: those that both the channel and the specialist permit.
	Permitted []*Tool

	instructions string
	specialist   string
	others       []string
	// shown are the definitions that go into each request.
	shown []*Tool
	// index is nil unless tools are behind a search.
	index *toolsearch.Index
}

// maxShownTools keeps under what providers accept, with room for the harness's own tools.
const maxShownTools = 120

// Offer works out a channel's offer. An unknown specialist means the first one.
func (s *Setup) Offer(catalog *Catalog, channel Profile, specialist string) *Offer {
	if _, known := s.Specialists[specialist]; !known {
		specialist = s.FirstSpecialist
	}
	profile := s.Specialists[specialist]
	offer := &Offer{Model: cmp.Or(profile.Model, channel.Model, s.Model), specialist: specialist, instructions: houseRules}
	for _, more := range []string{s.Instructions, channel.Instructions, profile.Instructions} {
		if more != "" {
			offer.instructions += "\n\n" + more
		}
	}
	size := 0
	for _, tool := range catalog.Tools {
		if channel.Permits(tool) && profile.Permits(tool) {
			offer.Permitted = append(offer.Permitted, tool)
			size += len(tool.ModelName) + len(tool.Description) + len(tool.Schema)
		}
	}
	offer.shown = slices.Clone(offer.Permitted)
	if s.SearchAbove > 0 && size > s.SearchAbove || len(offer.Permitted) > maxShownTools {
		offer.hideBehindSearch(s.Pinned)
	}
	offer.others = slices.DeleteFunc(slices.Sorted(maps.Keys(s.Specialists)), func(name string) bool { return name == specialist })
	if len(offer.others) > 0 {
		offer.shown = append(offer.shown, handOffTool(offer.others, s.Specialists))
	}
	return offer
}

func (o *Offer) hideBehindSearch(pinned []string) {
	o.shown = slices.DeleteFunc(o.shown, func(tool *Tool) bool { return !slices.ContainsFunc(pinned, tool.ID.Matches) })

	entries := make([]toolsearch.Tool, len(o.Permitted))
	for i, tool := range o.Permitted {
		entries[i] = toolsearch.Tool{Name: tool.ModelName, Server: tool.Server, Description: tool.Description, Schema: tool.Schema}
	}
	o.index = toolsearch.New(entries)
	search := ownTool(searchTools, "Get the parameters of tools, by their names below or else by keywords.\n"+o.index.Listing(),
		`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`)
	o.shown = append(o.shown, search, callTool)
}

// Find looks a permitted tool up by its ModelName. Behind a search, the listing leaves out the
// server, so a bare name will do if only one tool has it.
func (o *Offer) Find(name string) (found *Tool) {
	if i, ok := slices.BinarySearchFunc(o.Permitted, name, func(tool *Tool, name string) int { return cmp.Compare(tool.ModelName, name) }); ok {
		return o.Permitted[i]
	}
	for _, tool := range o.Permitted {
		if o.index != nil && tool.Name == name {
			if found != nil {
				return nil
			}
			found = tool
		}
	}
	return found
}

// Hint reminds a model that got a tool's arguments wrong of a definition that it may not have seen.
func (o *Offer) Hint(tool *Tool) string {
	if o.index == nil {
		return ""
	}
	return "\n" + o.index.Answer(tool.ModelName)
}

func handOffTool(names []string, specialists map[string]Profile) *Tool {
	var description strings.Builder
	description.WriteString("Hand this thread to the specialist who fits it better:")
	for _, name := range names {
		fmt.Fprintf(&description, "\n%s: %s", name, specialists[name].Description)
	}
	choices, _ := json.Marshal(names) // strings always encode
	return ownTool(handOff, description.String(), fmt.Sprintf(`{"type":"object","properties":{"to":{"type":"string","enum":%s}},"required":["to"]}`, choices))
}
