package config

import (
	"maps"
	"regexp"
	"slices"
)

// Agent is a specialist. An empty field changes nothing.
type Agent struct {
	// Description tells the other specialists when to hand over.
	Description  string `yaml:"description"`
	Instructions string `yaml:"instructions"`
	// Model is another name at the same endpoint.
	Model string `yaml:"model"`
	// Tools are globs over tool ids. Nil means all tools, and an empty list none.
	Tools []string `yaml:"tools"`
}

// ToolSearch says when the model searches for tools instead of getting them all.
type ToolSearch struct {
	// AboveBytes is the size of all tool definitions together. Zero is never.
	AboveBytes int      `yaml:"above_bytes"`
	Pinned     []string `yaml:"pinned"`
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)

const plainNameHint = "must be up to 32 lower-case letters, digits, - and _"

func (d *decoder) settleAgents(c *Config) {
	names := slices.Sorted(maps.Keys(c.Agents))
	for _, name := range names {
		if !plainName.MatchString(name) {
			d.fail(child("agents", name), "its name "+plainNameHint)
		}
	}
	check := func(key, name string) {
		if name != "" && !slices.Contains(names, name) {
			d.fail(key, "must be a name under agents")
		}
	}
	check("first_agent", c.FirstAgent)
	for id, channel := range c.Channels {
		check(child("channels", id)+".first_agent", channel.FirstAgent)
	}
}
