package anthropictest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Request is a Messages request as it arrived.
type Request struct {
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`

	Model      string
	Stream     bool
	MaxTokens  int `json:"max_tokens"`
	System     []Block
	Messages   []Turn
	Tools      []Tool
	ToolChoice struct{ Type, Name string } `json:"tool_choice"`
	Thinking   struct {
		Type   string
		Budget int `json:"budget_tokens"`
	}
}

// Turn is one entry of a request's messages.
type Turn struct {
	Role    string
	Content []Block
}

// Block is a content block, in a request or a Reply.
type Block struct {
	Type string

	Text                      string
	Thinking, Signature, Data string
	ID, Name                  string
	Input                     json.RawMessage
	ToolUseID                 string `json:"tool_use_id"`
	IsError                   bool   `json:"is_error"`
	Content                   []Block

	CacheControl *struct{ Type string } `json:"cache_control"`
}

// Tool is a tool on offer.
type Tool struct {
	Name         string
	InputSchema  json.RawMessage        `json:"input_schema"`
	CacheControl *struct{ Type string } `json:"cache_control"`
}

var (
	identifier = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	breakpoint = regexp.MustCompile(`,"cache_control":\{[^}]*\}`)
)

func (r *Request) check() error {
	switch forced := r.ToolChoice.Type == "tool"; {
	case r.Header.Get("Anthropic-Version") == "" || r.Header.Get("Content-Type") != "application/json":
		return errors.New("the headers anthropic-version and content-type are required")
	case r.Model == "" || r.MaxTokens < 1 || len(r.Messages) == 0 || !r.Stream:
		return errors.New("model, max_tokens, messages and stream are required")
	case gjson.GetBytes(r.Body, "temperature").Exists():
		return errors.New("temperature: Extra inputs are not permitted")
	case len(breakpoint.FindAll(r.Body, -1)) > 4:
		return errors.New("a maximum of 4 blocks with cache_control may be provided")
	case r.Thinking.Type == "enabled" && (r.Thinking.Budget < 1024 || r.Thinking.Budget >= r.MaxTokens):
		return errors.New("budget_tokens must be at least 1024 and less than max_tokens")
	case forced && r.Thinking.Type == "enabled":
		return errors.New("thinking may not be enabled when tool_choice forces tool use")
	case forced && !slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == r.ToolChoice.Name }):
		return errors.New("the chosen tool is not among the tools")
	}
	for _, tool := range r.Tools {
		schema := gjson.ParseBytes(tool.InputSchema)
		if !identifier.MatchString(tool.Name) || schema.Get("type").Str != "object" || schema.Get("[oneOf,anyOf,allOf]").Raw != "[]" {
			return fmt.Errorf("tools: %q has a bad name or input_schema", tool.Name)
		}
	}
	return r.checkTurns()
}

func (r *Request) checkTurns() error {
	var open []string
	for i, turn := range r.Messages {
		if len(turn.Content) == 0 || turn.Role != [...]string{"user", "assistant"}[i%2] {
			return fmt.Errorf("messages.%d: roles must alternate, and each needs content", i)
		}
		for _, block := range turn.Content {
			if err := r.checkBlock(i, block); err != nil {
				return fmt.Errorf("messages.%d: %w", i, err)
			}
			switch at := slices.Index(open, block.ToolUseID); {
			case block.Type == "tool_use":
				open = append(open, block.ID)
			case block.Type == "tool_result" && at < 0:
				return fmt.Errorf("messages.%d: unexpected tool_use_id", i)
			case block.Type == "tool_result":
				open = slices.Delete(open, at, at+1)
			case turn.Role == "user" && len(open) > 0:
				return fmt.Errorf("messages.%d: tool_use ids were found without tool_result blocks immediately after", i)
			}
		}
	}
	last := len(r.Messages) - 1
	if len(open) > 0 || r.Messages[last].Role != "user" {
		return errors.New("the conversation must end with a user message that answers every tool_use")
	}
	if r.Thinking.Type == "enabled" && r.Messages[last].Content[0].Type == "tool_result" &&
		!strings.HasSuffix(r.Messages[last-1].Content[0].Type, "thinking") {
		return errors.New("when `thinking` is enabled, a final `assistant` message must start with a thinking block")
	}
	return nil
}

func (r *Request) checkBlock(turn int, block Block) error {
	switch {
	case block.Type == "text" && strings.TrimSpace(block.Text) == "":
		return errors.New("text content blocks must contain non-whitespace text")
	case block.Type == "tool_use" && (!identifier.MatchString(block.ID) || !identifier.MatchString(block.Name) || !gjson.ParseBytes(block.Input).IsObject()):
		return errors.New("tool_use has a bad id, name or input")
	case block.Type == "thinking" && block.Signature != r.sign(turn, block.Thinking):
		return errors.New("invalid `signature` in `thinking` block")
	}
	return nil
}

// sign binds thinking to the model and to the turns before it, wherever their breakpoints are.
func (r *Request) sign(turn int, thinking string) string {
	hash := sha256.New()
	fmt.Fprint(hash, r.Model, thinking)
	for _, earlier := range gjson.GetBytes(r.Body, "messages").Array()[:turn] {
		fmt.Fprint(hash, breakpoint.ReplaceAllString(earlier.Get("@ugly").Raw, ""))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
