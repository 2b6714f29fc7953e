package openai

import (
	"regexp"
	"strings"

	"github.com/countersign/countersign/adapters/models/wire"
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

	// These hold for one request: one broken image, or one stubborn reply, looks just the same.
	withoutImages
	withoutToolChoice
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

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

// Adapt implements wire.Exchange.
func (x *chatExchange) Adapt(failed *wire.Failure) string {
	refusedFor := func(phrases ...string) bool {
		return (failed.Kind == wire.Refused || failed.Kind == wire.NeedsResponses) && failed.Mentions(phrases...)
	}
	options, tools := &x.endpoint.Options, len(x.request.Tools)
	for _, remedy := range []struct {
		quirk   quirks
		applies bool
		change  string
	}{
		{withoutImages, wire.RefusedImages(failed, x.request), "images are left out"},
		{withoutToolChoice, x.request.MustCall != "" && (failed.Kind == wire.NotCalled || refusedFor("tool_choice")), "a forced call is asked for in words"},
		{completionTokens, x.endpoint.OutputLimit(x.request) > 0 && refusedFor("max_completion_tokens"), "max_completion_tokens replaces max_tokens"},
		{withoutTemperature, options.Temperature != nil && refusedFor("temperature"), "model.temperature is left out"},
		{withoutStreamOptions, refusedFor("stream_options"), "token usage is not asked for"},
		{assistantAfterTool, refusedFor("after role 'tool'"), "an assistant message separates tool results from user messages"},
		{toolsWithoutReasoning, options.ReasoningEffort == "" && tools > 0 && refusedFor("reasoning_effort"), "reasoning is off when tools are offered"},
		{cappedTools, tools > wire.MaxTools && failed.Kind == wire.Refused && failed.Mentions("tools", "functions", "128"), "at most 128 tools are offered"},
	} {
		if remedy.applies && !x.active.has(remedy.quirk) {
			x.active |= remedy.quirk
			x.quirks.Or(uint32(remedy.quirk &^ (withoutImages | withoutToolChoice)))
			return remedy.change
		}
	}
	return ""
}
