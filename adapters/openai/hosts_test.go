package openai

import (
	"testing"

	"github.com/tidwall/gjson"

	mt "github.com/countersign/countersign/adapters/models/modeltest"
)

// These bodies are only built, never sent.
func TestTheFirstRequestSuitsAKnownHost(t *testing.T) {
	const limits = "{max_tokens,max_completion_tokens,max_output_tokens}"
	for _, c := range []struct{ baseURL, model, path, want string }{
		{"", "gpt-5-mini", limits, `{"max_completion_tokens":50}`},
		{"", "gpt-5.4", limits, `{"max_output_tokens":50}`},
		{"", "gpt-6-astra", "store", "false"},
		{"https://shop.openai.azure.com/openai/v1", "gpt-6.1-sol", "store", "false"},
		{"https://shop.openai.azure.com/openai/v1", "production", limits, `{"max_completion_tokens":50}`},
		{"https://openrouter.ai/api/v1", "anthropic/claude-sonnet-5", "cache_control.type", `"ephemeral"`},
		{"https://openrouter.ai/api/v1", "openai/gpt-6-astra", "[cache_control,store]", "[]"},
		{"https://gateway.test/v1", "gpt-5.6", "reasoning_effort", `"none"`},
		{"https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3-pro", "@keys", `["model","stream","stream_options","max_tokens","tool_choice","tools","messages"]`},
		{"https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3-pro", "messages.5.tool_calls.#.extra_content.google.thought_signature", `["skip_thought_signature_validator"]`},
		{"https://api.deepseek.com", "deepseek-v4-pro", "messages.#.reasoning_content", `["",""]`},
		{"https://api.groq.com/openai/v1", "qwen", "messages.#.reasoning_content", "[]"},
		{"https://api.mistral.ai/v1", "mistral-large", "messages.8.role", `"assistant"`},
		{"http://localhost:11434/v1", "qwen3", "[tool_choice,max_tokens,tools.#.function.name]", `[50,["refund"]]`},
		{"http://localhost:8000/v1", "vllm", "[tool_choice.function.name,max_tokens]", `["refund",50]`},
	} {
		model, err := New(Options{BaseURL: c.baseURL, Model: c.model, MaxOutputTokens: 50})
		if err != nil {
			t.Fatal(err)
		}
		x := model.begin(mt.Awkward())
		x.request.MustCall = "refund"
		encode := x.encodeChat
		if x.active.overResponses() {
			encode = x.encodeResponses
		}
		mt.Equal(t, c.model+" at "+c.baseURL, gjson.GetBytes(encode(), c.path).Raw, c.want)
	}
}
