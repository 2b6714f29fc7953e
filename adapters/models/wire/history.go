package wire

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

// Providers refuse empty content, so these stand in for it.
const (
	NoUserText      = "(empty message)"
	NoAssistantText = "(no answer)"
	NoToolText      = "(no output)"
)

// IsBlank reports whether a provider would take text for empty.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// OrPlaceholder replaces blank text.
func OrPlaceholder(text, placeholder string) string {
	if IsBlank(text) {
		return placeholder
	}
	return text
}

// ResultText is a tool's result for a format that has no flag for a failure.
func ResultText(result agent.Message) string {
	text := OrPlaceholder(result.Text, NoToolText)
	if result.IsError && !strings.HasPrefix(text, "Error") {
		return "Error: " + text
	}
	return text
}

var refusedInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// ReplayableName keeps a name that the model made up from failing every later request.
func ReplayableName(name string) string {
	const maxLength = 64
	name = refusedInNames.ReplaceAllLiteralString(cmp.Or(name, "unnamed"), "_")
	return name[:min(len(name), maxLength)]
}

// ReplayableArguments does the same for arguments.
func ReplayableArguments(arguments string) string {
	if IsObject(arguments) {
		return arguments
	}
	return "{}"
}

// AskForCall is how a call is forced where the API cannot force it: the tool is the only one on
// offer, and a last message asks for it.
func AskForCall(request agent.Request) agent.Request {
	if request.MustCall == "" {
		return request
	}
	request.Tools = slices.DeleteFunc(slices.Clone(request.Tools), func(t *agent.Tool) bool { return t.ModelName != request.MustCall })
	request.Messages = append(slices.Clip(request.Messages), agent.Message{
		Role: agent.RoleUser, FromHarness: true, Text: "[Call the tool " + request.MustCall + " now. Do not answer in words.]",
	})
	return request
}

// RefusedImages reports whether leaving the images out may get round a failure. Servers with no
// vision answer 400, 404 or 500.
func RefusedImages(failed *Failure, request agent.Request) bool {
	return failed.Kind != Overflow && failed.Kind != NotCalled && failed.Mentions("image", "vision", "multimodal") &&
		slices.ContainsFunc(request.Messages, func(m agent.Message) bool { return len(m.Images) > 0 })
}

// WithoutImages puts a note in the place of images.
func WithoutImages(messages []agent.Message) []agent.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		if message := &messages[i]; len(message.Images) > 0 {
			message.Text += "\n(An image was attached, but the model could not take it.)"
			message.Images = nil
		}
	}
	return messages
}

// MergeUsers joins user messages that follow each other, which some chat templates refuse.
func MergeUsers(messages []agent.Message) []agent.Message {
	merged := make([]agent.Message, 0, len(messages))
	for i, message := range messages {
		if i == 0 || message.Role != agent.RoleUser || messages[i-1].Role != agent.RoleUser {
			merged = append(merged, message)
			continue
		}
		last := &merged[len(merged)-1]
		last.Text += "\n\n" + message.Text
		last.Images = slices.Concat(last.Images, message.Images)
	}
	return merged
}
