package openai

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/agent"
)

type failureKind int

const (
	unreachable failureKind = iota
	stalled
	cutOff
	rateLimited
	unavailable

	overflow
	badKey
	forbidden
	unknownModel
	wrongURL
	noQuota
	needsResponses
	noTools
	refused
	filtered
	outputLimit
	tooLarge
)

func (k failureKind) transient() bool { return k <= unavailable }

// noticeTexts never quote the provider, whose words may hold a key, an address or a bill.
var noticeTexts = map[failureKind]string{
	unreachable:    "I could not reach the model. If this lasts, the operator should check model.base_url (OPENAI_BASE_URL).",
	stalled:        "The model went silent, so I have no complete answer. Please try again.",
	cutOff:         "The model's answer was cut off before it was complete. Please try again.",
	rateLimited:    "The model's provider is limiting requests. Please try again in a while.",
	unavailable:    "The model's provider is having trouble. Please try again in a while.",
	badKey:         "The model's provider did not accept the API key. The operator should check model.api_key (OPENAI_API_KEY).",
	forbidden:      "The provider denied access to the model {model}. The operator should check what the API key may use.",
	unknownModel:   "The provider has no model named {model} for this key. The operator should check model.name (OPENAI_MODEL).",
	wrongURL:       "No model answers at the configured address. The operator should check model.base_url (OPENAI_BASE_URL), which usually ends in /v1.",
	noQuota:        "The account with the model's provider is out of credit or over its spending limit. The operator needs to raise it.",
	needsResponses: "The model {model} cannot use tools over Chat Completions as configured. The operator should set model.reasoning_effort to none, or choose another model.",
	noTools:        "The model {model} is not set up to use tools. The operator should turn on tool calling in the model server, or choose another model.",
	refused:        "The model's provider refused the request. The operator can find its reason in the log.",
	filtered:       "The provider's content filter stopped this answer.",
	outputLimit:    "The model reached its output limit before it had an answer or a complete tool call. Ask for less at once, or have the operator raise model.max_output_tokens.",
	tooLarge:       "The model's answer grew too large, so I stopped it.",
}

// failure is why one attempt gave no reply.
type failure struct {
	kind failureKind
	// detail is for the log.
	detail     string
	retryAfter time.Duration
}

func (f *failure) Error() string {
	const maxLength = 500
	return strings.ToValidUTF8(f.detail[:min(len(f.detail), maxLength)], "")
}

func (f *failure) mentions(phrases ...string) bool {
	detail := strings.ToLower(f.detail)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(detail, phrase) })
}

func (f *failure) forPeople(model string) error {
	if f.kind == overflow {
		return fmt.Errorf("%w: %w", agent.ErrContextOverflow, f)
	}
	return &agent.Notice{Text: strings.ReplaceAll(noticeTexts[f.kind], "{model}", model), Err: f}
}

// asFailure gives any error of an attempt a kind, and a detail that is safe to log.
func (e *endpoint) asFailure(err error) *failure {
	failed, ok := errors.AsType[*failure](err)
	if !ok {
		failed = &failure{kind: cutOff, detail: err.Error()}
		if request, ok := errors.AsType[*url.Error](err); ok {
			// The URL is left out because its query may hold a key.
			failed = &failure{kind: unreachable, detail: request.Err.Error()}
		}
	}
	return &failure{failed.kind, e.scrubber.Scrub(failed.detail), failed.retryAfter}
}

// providerFailure reads an error document. Within a stream the status is 200 and the header nil.
func providerFailure(status int, header http.Header, document string) *failure {
	problem := gjson.Parse(document)
	if problem.IsArray() { // Gemini
		problem = problem.Get("0")
	}
	if wrapped := problem.Get("error"); wrapped.IsObject() {
		problem = wrapped
	}
	code := problem.Get("code")
	if status == http.StatusOK && code.Int() >= 400 && code.Int() < 600 {
		status = int(code.Int())
	}
	// A validation error echoes the input, people's text included, so only its reasons are taken.
	const reasons = "[message.detail.#.loc,message.detail.#.msg,detail.#.loc,detail.#.msg]"
	message := cmp.Or(problem.Get("message").Str, problem.Get("error").Str, problem.Get("detail").Str)
	if message == "" {
		message = strings.Trim(problem.Get(reasons).Raw, "[]")
	}
	// OpenRouter keeps the upstream provider's own words apart.
	upstream := gjson.Get(problem.Get("metadata.raw").Str, "error.message").Str
	words := strings.Fields(fmt.Sprintf("HTTP %d %s %s %s %s", status, problem.Get("type").Str, code.Str, message, upstream))

	f := &failure{detail: strings.Join(words, " "), retryAfter: retryAfter(header, problem)}
	f.kind = f.classify(status)
	return f
}

func (f *failure) classify(status int) failureKind {
	switch {
	case f.mentions("insufficient_quota", "credit_balance_exhausted", "credit balance is too low", "_spend_limit_exceeded",
		"organization_usage_limit_exceeded"), status == http.StatusPaymentRequired && f.retryAfter == 0:
		return noQuota
	case status == http.StatusTooManyRequests, status == http.StatusPaymentRequired:
		return rateLimited
	case status == http.StatusRequestEntityTooLarge, f.mentions("context_length_exceeded", "exceed_context_size_error",
		"maximum context length", "prompt is too long", "input token count", "exceeds the context window"):
		return overflow
	case status == http.StatusUnauthorized, f.mentions("invalid_api_key", "api key not valid", "valid api key"):
		return badKey
	case f.mentions("content_filter"):
		return filtered
	case f.mentions("v1/responses", "responses api"):
		return needsResponses
	case f.mentions("does not support tools", "enable-auto-tool-choice", "support tool use"):
		return noTools
	case f.mentions("model_not_found", "deploymentnotfound", "invalid model", "not a valid model", "model not exist"),
		status == http.StatusNotFound && f.mentions("model"):
		return unknownModel
	case status == http.StatusForbidden:
		return forbidden
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status/100 == 3:
		return wrongURL
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return unavailable
	case status == http.StatusOK && !f.mentions("invalid_request"):
		return unavailable
	}
	return refused
}

func retryAfter(header http.Header, problem gjson.Result) time.Duration {
	// The cap only keeps the arithmetic from overflowing.
	scaled := func(count float64, unit time.Duration) time.Duration {
		return time.Duration(min(count, 1e9) * float64(unit))
	}
	if millis, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && millis >= 0 {
		return scaled(millis, time.Millisecond)
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return scaled(seconds, time.Second)
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	delay, _ := time.ParseDuration(problem.Get("details.#(retryDelay).retryDelay").Str) // Gemini; zero if absent
	return max(delay, 0)
}
