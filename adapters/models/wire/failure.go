package wire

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

// Kind is what went wrong with a request.
type Kind int

// The kinds up to Unavailable may pass by themselves.
const (
	Unreachable Kind = iota
	Stalled
	CutOff
	RateLimited
	Unavailable

	Overflow
	BadKey
	Forbidden
	UnknownModel
	WrongURL
	NoQuota
	NeedsResponses
	NoTools
	Refused
	Filtered
	OutputLimit
	TooLarge
	// NotCalled is a reply without the call that Request.MustCall demands.
	NotCalled
)

func (k Kind) transient() bool { return k <= Unavailable }

// noticeTexts never quote the provider, whose words may hold a key, an address or a bill.
var noticeTexts = map[Kind]string{
	Unreachable:    "I could not reach the model. If this lasts, the operator should check model.base_url (OPENAI_BASE_URL).",
	Stalled:        "The model went silent, so I have no complete answer. Please try again.",
	CutOff:         "The model's answer was cut off before it was complete. Please try again.",
	RateLimited:    "The model's provider is limiting requests. Please try again in a while.",
	Unavailable:    "The model's provider is having trouble. Please try again in a while.",
	BadKey:         "The model's provider did not accept the API key. The operator should check model.api_key (OPENAI_API_KEY or ANTHROPIC_API_KEY).",
	Forbidden:      "The provider denied access to the model {model}. The operator should check what the API key may use.",
	UnknownModel:   "The provider has no model named {model} for this key. The operator should check model.name (OPENAI_MODEL).",
	WrongURL:       "No model answers at the configured address. The operator should check model.base_url (OPENAI_BASE_URL), which usually ends in /v1.",
	NoQuota:        "The account with the model's provider is out of credit or over its spending limit. The operator needs to raise it.",
	NeedsResponses: "The model {model} needs the Responses API to use tools as configured. The operator should check model.api, set model.reasoning_effort to none, or choose another model.",
	NoTools:        "The model {model} is not set up to use tools. The operator should turn on tool calling in the model server, or choose another model.",
	Refused:        "The model's provider refused the request. The operator can find its reason in the log.",
	Filtered:       "The provider's content filter stopped this answer.",
	OutputLimit:    "The model reached its output limit before it had an answer or a complete tool call. Ask for less at once, or have the operator raise model.max_output_tokens.",
	TooLarge:       "The model's answer grew too large, so I stopped it.",
	NotCalled:      "The model did not use the tool that this request needs, so nothing was done. Please try again.",
}

// Failure is why one attempt gave no reply.
type Failure struct {
	Kind Kind
	// Detail is for the log.
	Detail     string
	retryAfter time.Duration
}

func (f *Failure) Error() string {
	const maxLength = 500
	return strings.ToValidUTF8(f.Detail[:min(len(f.Detail), maxLength)], "")
}

// Mentions reports whether the provider used any of these lower-case phrases.
func (f *Failure) Mentions(phrases ...string) bool {
	Detail := strings.ToLower(f.Detail)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(Detail, phrase) })
}

// IsOutage reports whether err says that a model cannot answer anyone just now.
func IsOutage(err error) bool {
	failed, ok := errors.AsType[*Failure](err)
	return ok && (failed.Kind.transient() || failed.Kind == NoQuota)
}

// ForPeople is the error that agent.Model promises.
func (f *Failure) ForPeople(model string) error {
	if f.Kind == Overflow {
		return fmt.Errorf("%w: %w", agent.ErrContextOverflow, f)
	}
	return &agent.Notice{Text: strings.ReplaceAll(noticeTexts[f.Kind], "{model}", model), Err: f}
}

// asFailure gives any error of an attempt a kind, and a detail that is safe to log.
func (e *Endpoint) asFailure(err error) *Failure {
	failed, ok := errors.AsType[*Failure](err)
	if !ok {
		failed = &Failure{Kind: CutOff, Detail: err.Error()}
		if request, ok := errors.AsType[*url.Error](err); ok {
			// The URL is left out because its query may hold a key.
			failed = &Failure{Kind: Unreachable, Detail: request.Err.Error()}
		}
	}
	return &Failure{failed.Kind, e.scrubber.Scrub(failed.Detail), failed.retryAfter}
}

// ProviderFailure reads an error document. Within a stream the status is 200 and the header nil.
func ProviderFailure(status int, header http.Header, document string) *Failure {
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

	f := &Failure{Detail: strings.Join(words, " "), retryAfter: retryAfter(header, problem)}
	f.Kind = f.classify(status)
	return f
}

func (f *Failure) classify(status int) Kind {
	switch {
	case f.Mentions("insufficient_quota", "credit_balance_exhausted", "credit balance is too low", "_spend_limit_exceeded",
		"organization_usage_limit_exceeded", "billing_error", "api usage limits"), status == http.StatusPaymentRequired && f.retryAfter == 0:
		return NoQuota
	case status == http.StatusTooManyRequests, status == http.StatusPaymentRequired, f.Mentions("rate_limit_e"):
		return RateLimited
	case status == http.StatusRequestEntityTooLarge, f.Mentions("context_length_exceeded", "exceed_context_size_error",
		"maximum context length", "prompt is too long", "input token count", "exceeds the context window", "exceed context limit"):
		return Overflow
	case status == http.StatusUnauthorized, f.Mentions("invalid_api_key", "api key not valid", "valid api key"):
		return BadKey
	case f.Mentions("content_filter"):
		return Filtered
	// A server that lacks the Responses API repeats its path in a 404.
	case f.Mentions("v1/responses", "responses api") && (status != http.StatusNotFound || f.Mentions("model")):
		return NeedsResponses
	case f.Mentions("does not support tools", "enable-auto-tool-choice", "support tool use"):
		return NoTools
	case f.Mentions("model_not_found", "deploymentnotfound", "invalid model", "not a valid model", "model not exist"),
		status == http.StatusNotFound && f.Mentions("model"):
		return UnknownModel
	case status == http.StatusForbidden:
		return Forbidden
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status/100 == 3:
		return WrongURL
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return Unavailable
	case status == http.StatusOK && !f.Mentions("invalid_request"):
		return Unavailable
	}
	return Refused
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
