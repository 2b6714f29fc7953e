package openai

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/countersign/countersign/adapters/models/wire"
)

// quirks are the ways in which a request departs from the plainest form. Some are known from the
// host or the model's name. Gateways and deployment names hide both, so they are also learnt from
// refusals, at the price of one request each.
type quirks uint32

const (
	responses quirks = 1 << iota
	chatOnly
	completionTokens
	cappedTools
	toolsWithoutReasoning
	withoutTemperature
	withoutStreamOptions
	withoutEncryptedReasoning
	assistantAfterTool
	mergedUsers
	cacheControl
	signedCalls
	reasoningEverywhere
	onlyForcedTool
	withoutToolChoice
	withoutImages
	withoutEarlierReasoning

	// forgotten are not kept from a refusal. One broken image is refused in the same words as any
	// image, reasoning belongs to one thread, and the Responses API has to answer first.
	forgotten = withoutImages | withoutEarlierReasoning | responses
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

func (q quirks) overResponses() bool { return q.has(responses) && !q.has(chatOnly) }

const (
	geminiHost = "generativelanguage.googleapis.com"
	ollamaPort = "11434"
)

var (
	openAIHost          = regexp.MustCompile(`(^|\.)(api\.openai\.com|azure\.com|azure\.us)$`)
	toolsNeedEffortNone = regexp.MustCompile(`^gpt-(5\.6|6-sol|6-luna)`)
	// From gpt-5.4 on, only the Responses API has tools together with reasoning.
	toolsNeedResponses = regexp.MustCompile(`^gpt-(5\.[4-9]|[6-9])`)
)

func knownQuirks(base *url.URL, model string, api wire.API) (known quirks) {
	host := base.Hostname()
	for quirk, applies := range map[quirks]bool{
		responses:                      api == wire.Responses || (openAIHost.MatchString(host) && toolsNeedResponses.MatchString(model)),
		chatOnly:                       api == wire.Chat,
		completionTokens | cappedTools: openAIHost.MatchString(host),
		toolsWithoutReasoning:          toolsNeedEffortNone.MatchString(model),
		assistantAfterTool:             host == "api.mistral.ai",
		cacheControl:                   host == "openrouter.ai" && strings.HasPrefix(model, "anthropic/"),
		signedCalls:                    host == geminiHost,
		reasoningEverywhere:            host == "api.deepseek.com",
		withoutToolChoice:              host == "ollama.com" || base.Port() == ollamaPort,
	} {
		if applies {
			known |= quirk
		}
	}
	return known
}

type remedy struct {
	quirk   quirks
	applies bool
	change  string
}

// Adapt implements wire.Exchange.
func (x *exchange) Adapt(failed *wire.Failure) string {
	for _, remedy := range x.remedies(failed) {
		if remedy.applies && !x.active.has(remedy.quirk) {
			if remedy.quirk == responses {
				x.referral = failed
			}
			x.active |= remedy.quirk
			x.quirks.Or(uint32(remedy.quirk &^ forgotten))
			return remedy.change
		}
	}
	return ""
}

func (x *exchange) remedies(failed *wire.Failure) []remedy {
	request, options := x.request, x.endpoint.Options
	refusedFor := func(phrases ...string) bool {
		return (failed.Kind == wire.Refused || failed.Kind == wire.NeedsResponses) && failed.Mentions(phrases...)
	}
	choiceRefused := request.MustCall != "" && failed.Kind != wire.NotCalled && failed.Mentions("tool_choice", "tool choice")
	either := []remedy{
		{withoutImages, wire.RefusedImages(failed, request), "images are left out"},
		{withoutTemperature, options.Temperature != nil && refusedFor("temperature"), "model.temperature is left out"},
		// Some servers ignore a tool_choice with a name, and still honour "required".
		{onlyForcedTool, failed.Kind == wire.NotCalled || (choiceRefused && x.forcesByName()), "a forced tool is the only one offered"},
		{withoutToolChoice, choiceRefused, "a forced call is asked for in words"},
		{cappedTools, len(request.Tools) > wire.MaxTools && failed.Kind == wire.Refused && failed.Mentions("tools", "functions", "128"), "at most 128 tools are offered"},
	}
	if x.active.overResponses() {
		return append(either,
			remedy{withoutEncryptedReasoning, refusedFor("encrypted content is not supported"), "reasoning is not asked for"},
			remedy{withoutEarlierReasoning, failed.Mentions("invalid_encrypted_content", "'reasoning'", "item with id"), "earlier reasoning is left out"},
		)
	}
	return append(either,
		remedy{responses, failed.Kind == wire.NeedsResponses && !x.active.has(chatOnly), "the Responses API is used"},
		remedy{completionTokens, x.endpoint.OutputLimit(request) > 0 && refusedFor("max_completion_tokens"), "max_completion_tokens replaces max_tokens"},
		remedy{withoutStreamOptions, refusedFor("stream_options"), "token usage is not asked for"},
		remedy{assistantAfterTool, refusedFor("after role 'tool'"), "an assistant message separates tool results from user messages"},
		// llama.cpp answers 500 for what a chat template refuses.
		remedy{mergedUsers, failed.Mentions("must alternate", "successive user"), "user messages in a row are joined"},
		remedy{signedCalls, refusedFor("thought_signature", "thought signature"), "calls without a signature get a placeholder"},
		remedy{reasoningEverywhere, refusedFor("reasoning_content") && failed.Mentions("passed back", "missing"), "messages without reasoning get an empty one"},
		remedy{toolsWithoutReasoning, options.ReasoningEffort == "" && len(request.Tools) > 0 && refusedFor("reasoning_effort"), "reasoning is turned off when tools are offered"},
	)
}
