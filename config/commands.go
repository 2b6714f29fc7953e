package config

import (
	"encoding/json"
	"regexp"
	"strings"
	"time"
)

// Command sends "!name", or a message that matches Pattern, straight to a tool.
type Command struct {
	Name    string `yaml:"name"`
	Help    string `yaml:"help"`
	Pattern string `yaml:"pattern"`
	Tool    string `yaml:"tool"`
	// Args is empty if the model is to choose the arguments.
	Args JSONObject `yaml:"args"`
}

// JSONObject is the JSON text of a YAML mapping, in which no variable is expanded.
type JSONObject string

// Schedule runs a prompt in a channel, as a person.
type Schedule struct {
	Cron    string `yaml:"cron"`
	Prompt  string `yaml:"prompt"`
	Channel string `yaml:"channel"`
	As      string `yaml:"as"`
	// TimeZone defaults to that person's.
	TimeZone string `yaml:"time_zone"`
}

func (d *decoder) settleCommands(c *Config) {
	for i := range c.Commands {
		command, key := &c.Commands[i], item("commands", i)
		command.Name = strings.TrimPrefix(command.Name, "!")
		_, err := regexp.Compile(command.Pattern)
		switch {
		case command.Name == "" && command.Pattern == "":
			d.fail(key, "needs a name, a pattern or both")
		case command.Name != "" && !plainName.MatchString(command.Name):
			d.fail(key+".name", plainNameHint)
		case err != nil:
			d.fail(key+".pattern", "%v", err)
		case !strings.Contains(command.Tool, ".") || strings.Contains(command.Tool, "*"):
			d.fail(key+".tool", "must name one tool, as server.tool")
		}
	}
	for i, schedule := range c.Schedules {
		key := item("schedules", i)
		_, err := time.LoadLocation(schedule.TimeZone)
		switch platform, _, _ := strings.Cut(schedule.Channel, ":"); {
		case strings.TrimSpace(schedule.Prompt) == "":
			d.fail(key, "needs a prompt")
		case !chatID.MatchString(schedule.Channel):
			d.fail(key+".channel", "must be "+chatIDHint)
		case !chatID.MatchString(schedule.As) || !strings.HasPrefix(schedule.As, platform+":"):
			d.fail(key+".as", "must be the account whose rights it uses, on the channel's platform, such as slack:U024BE7LH")
		case err != nil:
			d.fail(key+".time_zone", "must be a name such as Europe/Lisbon")
		}
	}
}

// jsonOf keeps the order of keys and the digits of numbers, which decoding into a map would lose.
func (d *decoder) jsonOf(node rawNode, key string, depth int) string {
	const maxDepth = 16
	if node.Node = d.follow(node.Node); node.Node == nil || depth > maxDepth {
		d.fail(key, "is nested too deeply")
		return "null"
	}
	var parts []string
	switch node.Tag {
	case "!!map":
		for _, e := range d.entries(node.Node, key) {
			parts = append(parts, quoteJSON(e.name)+":"+d.jsonOf(rawNode{e.value}, key, depth+1))
			if e.name == "" {
				d.fail(key, `has a {{placeholder}} outside quotes; write it as "{{text}}"`)
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	case "!!seq":
		for _, element := range node.Content {
			parts = append(parts, d.jsonOf(rawNode{element}, key, depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case "!!null":
		return "null"
	case "!!bool", "!!int", "!!float":
		if text := strings.ToLower(node.Value); json.Valid([]byte(text)) {
			return text
		}
	}
	return quoteJSON(node.Value)
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
