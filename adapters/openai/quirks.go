package openai

import (
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

// quirks are the ways in which a request departs from the plainest form. Some are known from the
// host or the model's name. Gateways and deployment names hide both, so they are also learnt from
// refusals, at the price of one request each.
type quirks uint32

const (
	completionTokens quirks = 1 << iota
	cappedTools
	toolsWithoutReasoning
	withoutTemperature
	withoutStreamOptions
	assistantAfterTool
	cacheControl
	// withoutImages is never remembered, since one broken image is refused in the same words.
	withoutImages
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

// String describes a single quirk for the log.
func (q quirks) String() string {
	return map[quirks]string{
		completionTokens:      "max_completion_tokens replaces max_tokens",
		cappedTools:           "at most 128 tools are offered",
		toolsWithoutReasoning: "reasoning is turned off when tools are offered",
		withoutTemperature:    "model.temperature is left out",
		withoutStreamOptions:  "token usage is not asked for",
		assistantAfterTool:    "an assistant message separates tool results from user messages",
		cacheControl:          "caching is asked for",
		withoutImages:         "images are left out",
	}[q]
}

const geminiHost = "generativelanguage.googleapis.com"

var (
	openAIHost          = regexp.MustCompile(`(^|\.)(api\.openai\.com|azure\.com|azure\.us)$`)
	toolsNeedEffortNone = regexp.MustCompile(`^gpt-(5\.6|6-sol|6-luna)`)
)

func knownQuirks(host, model string) (known quirks) {
	if openAIHost.MatchString(host) {
		known |= completionTokens | cappedTools
	}
	if toolsNeedEffortNone.MatchString(model) {
		known |= toolsWithoutReasoning
	}
	if host == "api.mistral.ai" {
		known |= assistantAfterTool
	}
	if host == "openrouter.ai" && strings.HasPrefix(model, "anthropic/") {
		known |= cacheControl
	}
	return known
}

// remedy finds a quirk, not yet active, that may get round a refusal. Zero means none.
func (m *Model) remedy(failed *failure, request agent.Request, active quirks) quirks {
	hasImages := slices.ContainsFunc(request.Messages, func(m agent.Message) bool { return len(m.Images) > 0 })
	// Servers with no vision answer 400, 404 or 500.
	if hasImages && !active.has(withoutImages) && failed.kind != overflow && failed.mentions("image", "vision", "multimodal") {
		return withoutImages
	}
	if failed.kind != refused && failed.kind != needsResponses {
		return 0
	}
	for _, candidate := range []struct {
		quirk   quirks
		applies bool
	}{
		{completionTokens, m.options.MaxOutputTokens > 0 && failed.mentions("max_completion_tokens")},
		{withoutTemperature, m.options.Temperature != nil && failed.mentions("temperature")},
		{withoutStreamOptions, failed.mentions("stream_options")},
		{assistantAfterTool, failed.mentions("after role 'tool'")},
		{toolsWithoutReasoning, m.options.ReasoningEffort == "" && len(request.Tools) > 0 && failed.mentions("reasoning_effort")},
		{cappedTools, len(request.Tools) > maxTools && failed.kind == refused && failed.mentions("tools", "functions", "128")},
	} {
		if candidate.applies && !active.has(candidate.quirk) {
			return candidate.quirk
		}
	}
	return 0
}
