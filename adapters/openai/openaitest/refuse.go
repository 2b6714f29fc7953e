package openaitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

const maxTools = 128

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// check refuses what at least one major provider refuses.
func (r *Request) check(options Options) error {
	switch {
	case r.Model == "":
		return errors.New("you must provide a model parameter")
	case len(r.Messages) == 0:
		return errors.New("'messages' is empty")
	case r.Tools != nil && len(r.Tools) == 0:
		return errors.New("'tools' is an empty array")
	case len(r.Tools) > maxTools && !options.AnyNumberOfTools:
		return fmt.Errorf("'tools': array too long, the maximum length is %d", maxTools)
	}
	return errors.Join(checkHistory(r.Messages), checkTools(r.Tools))
}

func checkHistory(messages []Message) error {
	var unanswered []string
	for i, message := range messages {
		if err := checkMessage(i, message); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		if message.Role == "tool" {
			at := slices.Index(unanswered, message.CallID)
			if at < 0 {
				return fmt.Errorf("messages[%d]: %q answers no open tool call", i, message.CallID)
			}
			unanswered = slices.Delete(unanswered, at, at+1)
			continue
		}
		if len(unanswered) > 0 {
			break
		}
		for _, call := range message.Calls {
			if call.ID == "" || slices.Contains(unanswered, call.ID) {
				return fmt.Errorf("messages[%d]: the tool call id %q is empty or repeated", i, call.ID)
			}
			unanswered = append(unanswered, call.ID)
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("tool calls must be followed by their results; these have none: %v", unanswered)
	}
	return nil
}

func checkMessage(position int, message Message) error {
	switch {
	case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, message.Role):
		return fmt.Errorf("unknown role %q", message.Role)
	case message.Role == "system" && position > 0:
		return errors.New("a system message must come first")
	case message.Role != "user" && len(message.Images) > 0:
		return errors.New("only user messages take parts other than text")
	case message.Text == "" && len(message.Images) == 0 && len(message.Calls) == 0:
		return errors.New("content is required")
	}
	for _, call := range message.Calls {
		if !toolName.MatchString(call.Name) {
			return fmt.Errorf("the name %q does not match %s", call.Name, toolName)
		}
		if !json.Valid([]byte(call.Arguments)) || !gjson.Parse(call.Arguments).IsObject() {
			return fmt.Errorf("the arguments of %s are not a JSON object", call.Name)
		}
	}
	return nil
}

func checkTools(tools []Tool) error {
	seen := make(map[string]bool, len(tools))
	for _, tool := range tools {
		if !toolName.MatchString(tool.Name) || seen[tool.Name] {
			return fmt.Errorf("the name %q is repeated or does not match %s", tool.Name, toolName)
		}
		seen[tool.Name] = true
		if err := checkRootSchema(gjson.ParseBytes(tool.Parameters)); err != nil {
			return fmt.Errorf("invalid schema for function %q: %w", tool.Name, err)
		}
	}
	return nil
}

func checkRootSchema(schema gjson.Result) error {
	if !schema.Exists() {
		return nil
	}
	if schema.Get("type").Str != "object" || !schema.Get("properties").IsObject() {
		return errors.New(`the root needs "type": "object" and "properties"`)
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if schema.Get(keyword).Exists() {
			return fmt.Errorf("the root may not have %q", keyword)
		}
	}
	return checkArrays(schema)
}

func checkArrays(schema gjson.Result) error {
	isArray := slices.ContainsFunc(schema.Get("type").Array(), func(t gjson.Result) bool { return t.Str == "array" })
	if isArray && !schema.Get("items").IsObject() {
		return errors.New("an array schema is missing items")
	}
	var err error
	schema.ForEach(func(keyword, value gjson.Result) bool {
		switch keyword.Str {
		case "items", "additionalProperties":
			err = checkArrays(value)
		case "properties", "anyOf", "oneOf", "allOf", "$defs":
			value.ForEach(func(_, inner gjson.Result) bool {
				err = checkArrays(inner)
				return err == nil
			})
		}
		return err == nil
	})
	return err
}
